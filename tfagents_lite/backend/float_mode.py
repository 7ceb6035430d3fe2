"""A thread's floating-point mode, from C's `fenv.h`.

XLA's threads round subnormal numbers to zero, and Python's do not. A program that goes on in one
or the other, as timing has it, would not give the same bits twice.
"""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

_Mode = ctypes.c_int64 * 8  # more than any platform's fenv_t


@functools.cache
def _c() -> Any:
    return ctypes.PyDLL(None)  # too brief to give up the GIL for


def current() -> Any:
    _c().fegetenv(mode := _Mode())
    return mode


@contextlib.contextmanager
def under(mode: Any) -> Iterator[None]:
    own = current()
    try:
        _c().fesetenv(mode)
        yield
    finally:
        _c().fesetenv(own)
