"""XLA's foreign function interface, as TensorFlow's `xla/ffi/api/c_api.h` lays it out."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_void_p, sizeof
from pathlib import Path
from typing import Any

import tensorflow as tf

# Those of TensorFlow 2.18 to 2.22, which agree in all that is used here.
_VERSIONS = ((0, 1), (0, 2), (0, 4))
_GET_API = "_ZN3xla3ffi12GetXlaFfiApiEv"  # its name in C is missing on macOS, and before 2.20


def _structure(**fields: Any) -> Any:
    """Each of the interface's structures begins with its size and a chain of extensions."""
    members = [("size", c_size_t), ("extension", c_void_p), *fields.items()]
    return type("Structure", (ctypes.Structure,), {"_fields_": members})


Function = ctypes.CFUNCTYPE(c_void_p, c_void_p)
Future = _structure(future=c_void_p)
_Version = _structure(major=c_int, minor=c_int)
_Api = _structure(
    version=_Version,
    before=c_void_p * 4,
    register=Function,
    between=c_void_p * 9,
    create_future=ctypes.PYFUNCTYPE(c_void_p, c_void_p),  # too brief to give up the GIL for
    complete_future=Function,
)
_Registration = _structure(
    name=c_char_p,
    name_length=c_size_t,
    platform=c_char_p,
    platform_length=c_size_t,
    earlier_stages=c_void_p * 3,
    execute=Function,
    later=c_void_p * 2,  # zeros: any later stage, and the traits
)
_Buffer = _structure(dtype=c_int, data=c_void_p)
_Buffers = _structure(count=c_int64, kinds=c_void_p, at=POINTER(POINTER(_Buffer)))
Frame = _structure(
    api=POINTER(_Api),
    context=c_void_p,
    stage=c_int,
    given=_Buffers,
    results=_Buffers,
    attributes=c_void_p * 6,
    future=c_void_p,
)


@functools.cache
def api() -> Any:
    """The table of its functions, or None if it is not there or not of a known version."""
    for name in ("framework", "cc"):
        for file in Path(tf.sysconfig.get_lib()).glob(f"libtensorflow_{name}.*"):
            if get_api := getattr(ctypes.CDLL(str(file)), _GET_API, None):
                get_api.restype = POINTER(_Api)
                found = get_api().contents
                whole = found.size >= _Api.between.offset and found.version.size == sizeof(_Version)
                known = whole and (found.version.major, found.version.minor) in _VERSIONS
                return found if known else None
    return None


def has_futures() -> bool:
    """Before TensorFlow 2.20 the table does not vouch for them, and their place in it varies."""
    return api().size >= sizeof(_Api)


def register(name: bytes, handler: Any) -> bool:
    names = (name, len(name), b"Host", len(b"Host"))
    registration = _Registration(sizeof(_Registration), None, *names, execute=handler)
    return not api().register(ctypes.byref(registration))


def tell_version(frame: Any) -> None:
    """Answer a frame with an extension, by which XLA asks what a handler was written for."""
    metadata = c_size_t.from_address(frame.extension + 3 * sizeof(c_void_p)).value
    ctypes.memmove(metadata + sizeof(c_size_t), ctypes.byref(api().version), sizeof(_Version))
