"""Hold back Ctrl-C and SIGTERM until training reaches a point where it can save."""

import contextlib
import signal
import threading
from collections.abc import Iterator


class StopRequest:
    """Notes the first signal. A further Ctrl-C raises KeyboardInterrupt, for a step that hangs.

    A further SIGTERM does not, since a scheduler and a sweep may each send one.
    """

    def __init__(self) -> None:
        self.made = False
        self._at_once = False

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        with contextlib.ExitStack() as handlers:
            if threading.current_thread() is threading.main_thread():  # no other may set them
                for number in (signal.SIGINT, signal.SIGTERM):
                    previous = signal.signal(number, self._receive)
                    handlers.callback(signal.signal, number, previous or signal.SIG_DFL)
            yield

    @contextlib.contextmanager
    def abandoning(self) -> Iterator[None]:
        """Let a signal end this block early. It is for work that changes no training state."""
        self._at_once = True
        try:
            yield
        except KeyboardInterrupt:
            self.made = True
        finally:
            self._at_once = False

    def _receive(self, number: int, frame: object) -> None:
        repeated, self.made = self.made, True
        if (repeated and number == signal.SIGINT) or (self._at_once and not repeated):
            raise KeyboardInterrupt


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Let a first signal interrupt only after this block."""
    request = StopRequest()
    with request.listening():
        yield
    if request.made:
        raise KeyboardInterrupt
