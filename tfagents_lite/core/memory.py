"""Refuse what would not fit in memory, before it is allocated."""

import contextlib
from pathlib import Path

import psutil

from tfagents_lite.errors import InputError


def require_memory(needed: int, remedy: str, what: str = "The buffer and its checkpoints") -> None:
    """`remedy` names the settings to lower."""
    limit = psutil.virtual_memory().total
    with contextlib.suppress(OSError, ValueError):  # a container may have less than its machine
        limit = min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    usable = 0.8 * limit
    if needed > usable:
        raise InputError(
            f"{what} need {needed / 2**30:,.1f} GiB, and this machine can spare "
            f"{usable / 2**30:,.1f} GiB. Lower {remedy}."
        )
