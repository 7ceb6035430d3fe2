"""Keep XLA's compiled programs on disk, so that the next run of the same shape starts sooner."""

import contextlib
import hashlib
import os
import platform
import shutil
import sys
from importlib import metadata
from pathlib import Path

_FLAG = "--tf_xla_persistent_cache_directory"
_ENTRIES = "xla_compile_cache*"
_WRITTEN = ".pb"  # TensorFlow renames an entry to this, and its run fails if the file has gone
_OTHERS_WRITE = 0o022
_LARGEST = 2**28  # bytes; the oldest entries go first
_LEAST_FREE = 2**30  # an entry that cannot be written would end the run

_in_use: Path | None = None


def switch_on() -> None:
    """Call this before TensorFlow is imported. An empty TFAGENTS_LITE_CACHE turns it off."""
    global _in_use
    flags, chosen = os.environ.get("TF_XLA_FLAGS", ""), os.environ.get("TFAGENTS_LITE_CACHE")
    if chosen == "" or _FLAG in flags:
        return
    with contextlib.suppress(OSError, RuntimeError, metadata.PackageNotFoundError):
        caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        folder = Path(chosen or caches / "tfagents_lite").absolute() / _compiler()
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if (status := folder.stat()).st_uid != os.getuid() or status.st_mode & _OTHERS_WRITE:
            return  # its programs could be anybody's
        _prune(folder)
        roomy = os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > _LEAST_FREE
        if roomy and "'" not in str(folder):
            os.environ["TF_XLA_FLAGS"] = f"{flags} {_FLAG}='{folder}'".strip()
            _in_use = folder


def clear_after(error: Exception) -> None:
    """A damaged entry shows only as an error of TensorFlow's, which does not name it."""
    if _in_use and type(error).__module__.startswith("tensorflow."):
        for entry in _in_use.glob(_ENTRIES + _WRITTEN):
            entry.unlink(missing_ok=True)
        print(f"In case {_in_use} was damaged, it has been emptied. Try again.", file=sys.stderr)


def _compiler() -> str:
    """All that decides the machine code, since one home folder may serve several machines."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = {line for line in lines if line.startswith(("model name", "flags", "Features"))}
    flags = [os.environ.get(name) for name in ("XLA_FLAGS", "TF_ENABLE_ONEDNN_OPTS")]
    facts = (metadata.version("tensorflow"), platform.machine(), sorted(processor), flags)
    return "xla-" + hashlib.blake2b(repr(facts).encode(), digest_size=6).hexdigest()


def _prune(folder: Path) -> None:
    entries = {entry: entry.stat() for entry in folder.parent.glob(f"xla-*/{_ENTRIES}")}
    room = _LARGEST
    for entry in sorted(entries, key=lambda entry: -entries[entry].st_mtime):
        room -= entries[entry].st_size
        if room < 0 or (entry.suffix == _WRITTEN and not entries[entry].st_size):
            entry.unlink(missing_ok=True)
