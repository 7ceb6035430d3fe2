"""Keep threads that only ever take turns on one core.

Linux wakes a thread on an idle core if there is one, which takes several times as long as a small
environment's step. On a shared core, it lets the woken thread cut in while the other still holds
Python's lock, which nearly triples the switches. Its batch policy does not. Threads and processes
inherit their maker's cores and policy, so this is done only briefly.
"""

import contextlib
import ctypes
import os

SUPPORTED = hasattr(os, "sched_setaffinity")


class SharedCore:
    """The core that this thread is on now."""

    def __init__(self) -> None:
        self._allowed, self._core = os.sched_getaffinity(0), {ctypes.CDLL(None).sched_getcpu()}
        self._threads: set[int] = set()
        self._usual_policy = os.sched_getscheduler(0) == os.SCHED_OTHER  # the user's own stays
        self.take_in(0)

    def take_in(self, thread: int) -> None:
        if thread not in self._threads:
            self._threads.add(thread)
            _allow(thread, self._core)
            if self._usual_policy:
                _schedule(thread, os.SCHED_BATCH)

    def release(self) -> None:
        for thread in self._threads:
            _allow(thread, self._allowed)
            if self._usual_policy:
                _schedule(thread, os.SCHED_OTHER)


def _allow(thread: int, cores: set[int]) -> None:
    with contextlib.suppress(OSError):  # it has ended, or a sandbox forbids this
        os.sched_setaffinity(thread, cores)


def _schedule(thread: int, policy: int) -> None:
    with contextlib.suppress(OSError):
        os.sched_setscheduler(thread, policy, os.sched_param(0))
