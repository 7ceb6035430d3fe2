"""Checkpoint files: one .npz of plain arrays each, named by its step."""

import logging
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from tfagents_lite import storage
from tfagents_lite.errors import InputError, first_line
from tfagents_lite.state import Arrays

_KEPT = 2  # the newest, and one to fall back on
_NAME = re.compile(r"step-(\d+)\.npz")

_log = logging.getLogger(__name__)


def write(folder: Path, step: int, arrays: Arrays) -> None:
    folder.mkdir(exist_ok=True)
    path = folder / f"step-{step:012d}.npz"
    with storage.replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, array in {"format_version": storage.FORMAT_VERSION, **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
    found = listed(folder)
    earlier = [file for at, file in found.items() if at <= step]
    # A later one can only be a damaged one that the run has fallen back from.
    for file in set(found.values()) - set(earlier[:_KEPT]):
        file.unlink()
    for leftover in folder.glob(".*.partial"):
        leftover.unlink()


def listed(folder: Path) -> dict[int, Path]:
    """The checkpoints by step, newest first."""
    found = {int(m[1]): file for file in folder.glob("*") if (m := _NAME.fullmatch(file.name))}
    return dict(sorted(found.items(), reverse=True))


def read_newest(folder: Path) -> Arrays:
    """The newest checkpoint that is whole. The archive's checksums reveal damage."""
    for path in listed(folder).values():
        if (arrays := read(path)) is not None:
            return arrays
    raise InputError(f"{folder} holds no checkpoint that can be read. Restore it from a copy.")


def read(path: Path, *, quiet: bool = False) -> Arrays | None:
    try:
        with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
            arrays = dict(archive)
        version = int(arrays.pop("format_version"))
    except (
        zipfile.BadZipFile,
        zlib.error,
        ValueError,
        EOFError,
        KeyError,
        RuntimeError,
        OSError,
    ) as error:
        if not quiet:
            _log.warning("%s is damaged (%s); trying the one before.", path, first_line(error))
        return None
    storage.require_known_format(version, path)
    return arrays
