"""Call Python from inside an XLA program, through XLA's foreign function interface.

`tf.numpy_function` cannot be compiled, and the uncompiled graph around it costs ten times what a
small environment's step does.
"""

import contextlib
import ctypes
import functools
import itertools
import logging
import os
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lite.backend import affinity, float_mode, interface
from tfagents_lite.core import devices

SWITCH = "TFAGENTS_LITE_XLA_CALLBACK"  # an environment variable; 0 turns the callback off
_TARGET = b"tfagents_lite_callback"
_MODULE = """
func.func public @main(%header: tensor<4xi64>, %given: tensor<{given}xui8>)
    -> tensor<{result}xui8> {{
  %result = stablehlo.custom_call @{target}(%header, %given)
    {{api_version = 4 : i32, backend_config = {{}}, has_side_effect = true}}
    : (tensor<4xi64>, tensor<{given}xui8>) -> tensor<{result}xui8>
  return %result : tensor<{result}xui8>
}}
"""
_Header = ctypes.c_int64 * 4  # the callback's number, and the start of a `_Request`
_QUICK_SECONDS = 600e-6  # from one call to the next, below which hand-overs count
_PATIENCE_SECONDS = 0.005
_FREE_CALLS = 16  # at each start, in which the system may find a better core


class Question(NamedTuple):
    """`answer` turns some bytes and a counter into bytes like `refusal`, and must not raise."""

    answer: Callable[[bytes, int], bytes]
    refusal: bytes  # stands in for it once the program is to end


class _Request(NamedTuple):
    counter: int
    question: int
    given_size: int
    given: int  # addresses
    result: int
    thread: int


_serving: dict[int, "Callback"] = {}
_numbers = itertools.count()
_this_thread = threading.local()
_log = logging.getLogger(__name__)


class Callback:
    """Lets an XLA program ask questions of Python. The first one's refusal must end it soon."""

    def __init__(self, answer: Callable[[bytes, int], bytes], refusal: bytes):
        self._questions = [Question(answer, refusal)]
        self.counter = 0  # of the latest call
        self._number, self._quick = next(_numbers), False
        # Not a constant, so that two agents compile to the same program.
        self._number_in_graph = tf.Variable(self._number, dtype=tf.int64, trainable=False)

    def __call__(self, given: tf.Tensor, counter: tf.Tensor) -> tf.Tensor:
        return self.ask(self._questions[0], given, counter)

    def ask(self, question: Question, given: tf.Tensor, counter: tf.Tensor) -> tf.Tensor:
        """In the graph: the answer, as uint8."""
        from tensorflow.compiler.tf2xla.python import xla

        if question not in self._questions:
            self._questions.append(question)
        given = tf.cast(given, tf.uint8) if given.dtype == tf.bool else given
        flat, size = tf.reshape(tf.bitcast(given, tf.uint8), [-1]), len(question.refusal)
        header = [self._number_in_graph, counter, self._questions.index(question), flat.shape[0]]
        return xla.call_module(
            [tf.stack(header), flat],
            module=_MODULE.format(target=_TARGET.decode(), given=flat.shape[0], result=size),
            Tout=[tf.uint8],
            Sout=[(size,)],
            version=9,
            platforms=["CPU"],
        )[0]

    def serve(self, program: Callable[[], object]) -> None:
        """Run the program on another thread, and answer its calls on this one.

        So environments that belong to a thread keep working, and signal handlers run.
        """
        self._request: _Request | None = None
        self._future: Any = None
        self._error: BaseException | None = None
        self._bell: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._answered: queue.SimpleQueue[bool] = queue.SimpleQueue()
        self._deciding = threading.RLock()  # completing a future may make the next call
        self._waits = self._quick or not interface.has_futures()
        _serving[self._number] = self
        with ThreadPoolExecutor(1) as runner:
            running = runner.submit(program)
            try:
                running.add_done_callback(lambda _: self._bell.put(False))
                self._answer_all()
            finally:
                self._refuse_until_done(running)
                del _serving[self._number]
        running.result()
        if self._error:
            raise self._error

    def give_up(self, request: _Request, error: BaseException) -> None:
        """On XLA's thread. Refuse, which ends the program, and keep the error for `serve`."""
        self._error, refusal = error, self._questions[request.question].refusal
        ctypes.memmove(request.result, refusal, len(refusal))

    def receive(self, request: _Request, frame: Any) -> None:
        """On XLA's thread. Wait for a quick answer, or else leave a future to be completed.

        Waiting is cheaper, but the environment may itself need this thread.
        """
        if self._waits:
            self._request = request
            self._bell.put(True)
            with contextlib.suppress(queue.Empty):
                self._answered.get(timeout=_PATIENCE_SECONDS if interface.has_futures() else None)
                return
        promise = interface.Future(ctypes.sizeof(interface.Future))
        with self._deciding:
            if self._waits and not self._request:  # it came after all
                self._answered.get()
                return
            self._future, self._float_mode = ctypes.byref(promise), float_mode.current()
            interface.api().create_future(self._future)
            frame.future, self._request = promise.future, request
        if not self._waits:
            self._bell.put(True)
        self._waits = False

    def _answer_all(self) -> None:
        calls, start, core = 0, time.perf_counter(), None
        try:
            while self._bell.get():
                calls += 1
                if calls == _FREE_CALLS and self._quick and affinity.SUPPORTED:
                    core = affinity.SharedCore()
                if core and self._request:
                    core.take_in(self._request.thread)
                self._reply(refusing=False)
        finally:
            if core:
                core.release()
        if calls > _FREE_CALLS:
            self._quick = time.perf_counter() - start < calls * _QUICK_SECONDS

    def _refuse_until_done(self, running: Future[object]) -> None:
        """After a Ctrl-C between two answers. The program would wait for ever otherwise."""
        while not running.done():
            with contextlib.suppress(KeyboardInterrupt):
                self._reply(refusing=True)
                wait([running], timeout=0.01)

    def _reply(self, *, refusing: bool) -> None:
        if self._request:
            self.counter, question, size, given, result, _ = self._request
            (answer, refusal), complete = self._questions[question], interface.api().complete_future
            reply = refusal if refusing else answer(ctypes.string_at(given, size), self.counter)
            ctypes.memmove(result, reply, len(refusal))
            with self._deciding:
                # No signal is handled between a request's end and the call that follows it.
                if not self._future:
                    self._request = None
                    self._answered.put(True)
                    return
                with float_mode.under(self._float_mode):  # the program goes on in this thread
                    future, self._future, self._request = self._future, None, None
                    complete(future)


def available() -> bool:
    """Whether programs run on the first CPU, under a TensorFlow whose interface is known here."""
    wanted = os.environ.get(SWITCH) != "0"
    return wanted and devices.chosen() == devices.FIRST_CPU and _works()


@functools.cache
def _works() -> bool:
    with contextlib.suppress(ImportError, TypeError, ValueError, tf.errors.OpError):
        if interface.api() is not None and interface.register(_TARGET, _handle) and _echoes():
            return True
    _log.warning(
        "XLA cannot call Python under TensorFlow %s, so it will compile only the updates, and "
        "small networks will train more slowly. Versions 2.18 to 2.22 can.",
        tf.__version__,
    )
    return False


def _echoes() -> bool:
    """One round trip, which shows that the counter and the bytes arrive, and that bytes return."""
    with tf.init_scope():
        callback = Callback(lambda given, counter: bytes([counter, *given[::-1]]), bytes(3))
        ask = tf.function(callback, autograph=False, jit_compile=True)
        arguments, replies = (tf.constant([1, 2], tf.uint8), tf.constant(7, tf.int64)), []
        graph = ask.get_concrete_function(*arguments)
        callback.serve(lambda: replies.extend(graph(*arguments).numpy()))
    return replies == [7, 2, 1]


@interface.Function
def _handle(address: int) -> None:
    frame = interface.Frame.from_address(address)
    if frame.extension:
        interface.tell_version(frame)
        return
    if not hasattr(_this_thread, "id"):
        # Or Python would make and drop its state for this thread at every call.
        ctypes.pythonapi.PyGILState_Ensure()
        _this_thread.id = threading.get_native_id()
    given = frame.given.at
    number, counter, question, size = _Header.from_address(given[0][0].data)
    result = frame.results.at[0][0].data
    request = _Request(counter, question, size, given[1][0].data, result, _this_thread.id)
    try:
        _serving[number].receive(request, frame)
    except BaseException as error:  # ctypes would print it, and go on with the result unwritten
        _serving[number].give_up(request, error)
