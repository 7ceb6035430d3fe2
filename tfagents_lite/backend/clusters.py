"""Join a Ray cluster, or start one that only this machine can reach."""

import contextlib
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

from tfagents_lite.errors import InputError, first_line, missing_extra, needing_internals

LOCAL = "local"
_PRIVATE = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # whatever its name, this keeps Ray on loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_worker_niceness": "0",  # at Ray's own 15, any other work on the machine starves them
}
_CONNECT_SECONDS = 5


def connect(address: str) -> Any:
    """The ray module, connected to "local", "auto" or HOST:PORT. An open connection is kept."""
    with mock.patch.dict(os.environ, _PRIVATE if address == LOCAL else {}):
        ray = _import_ray()
    if ray.is_initialized():
        return ray
    if address not in (LOCAL, "auto"):
        _require_listening(address)
    options = {"include_dashboard": False} if address == LOCAL else {}
    on_termination = signal.getsignal(signal.SIGTERM)
    with privately() if address == LOCAL else contextlib.nullcontext():
        try:
            ray.init(address, logging_level=logging.ERROR, **options)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise InputError(f"Ray cannot be used at {address}: {first_line(error)}.") from None
    if on_termination is not None and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, on_termination)  # Ray has put its own in
    return ray


@contextlib.contextmanager
def privately() -> Iterator[None]:
    """Nodes that are started in here listen on loopback alone, and call nobody."""
    _import_ray()

    def skip(node: Any, **_: Any) -> None:
        node._webui_url = ""

    # With the dashboard and usage reports off, Ray would still start the dashboard's process,
    # and that would ask the clouds' metadata addresses which of them it is in.
    with mock.patch.dict(os.environ, _PRIVATE), contextlib.ExitStack() as patches:
        with needing_internals("Starting a local cluster", "ray"):
            patches.enter_context(
                mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
            )
            patches.enter_context(mock.patch("ray._private.node.Node.start_api_server", skip))
        yield


def _import_ray() -> Any:
    try:
        import ray
    except ImportError:
        raise missing_extra("Ray", "ray") from None
    return ray


def _require_listening(address: str) -> None:
    """Ray would go on trying a wrong address for many minutes."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise InputError(f"ray must be local, auto or a head node's HOST:PORT, got {address!r}.")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"No Ray cluster answers at {address}: {first_line(error)}. Start one, or use local."
        ) from None
