"""Find the policy that a folder stands for."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tfagents_lite.agents.loading import stored
from tfagents_lite.errors import InputError
from tfagents_lite.export.saved_model import SavedPolicy, describe_policy, is_policy, open_policy
from tfagents_lite.storage import checkpoints, run_folder

_log = logging.getLogger(__name__)


def opened(folder: Path) -> contextlib.closing[Any]:
    return contextlib.closing(stored.load(folder, device="cpu"))


def find_policy(folder: Path) -> SavedPolicy:
    with stored_policy(folder, "Playing") as exported:
        return open_policy(exported)


@contextlib.contextmanager
def stored_policy(folder: Path, doing: str) -> Iterator[Path]:
    """The folder of a SavedModel: this one, or a run's best, last or checkpointed policy."""
    names = {"": None, run_folder.BEST_POLICY: "best evaluated", run_folder.POLICY: "last"}
    for name, which in names.items():
        if is_policy(folder / name) and not (name == run_folder.POLICY and is_overtaken(folder)):
            if which:
                _log.info("%s the %s policy, %s", doing, which, folder / name)
            yield folder / name
            return
    if not (folder / run_folder.CONFIG).exists():
        raise InputError(f"{folder} is neither a run nor an exported policy. Check the path.")
    with opened(folder) as agent, tempfile.TemporaryDirectory() as scratch:
        _log.info("%s the checkpoint at step %s of %s", doing, f"{agent.steps:,}", folder)
        yield agent.export(Path(scratch, "policy"))


def is_overtaken(run: Path) -> bool:
    """Whether the run has gone on since it exported its last policy."""
    newest = max(checkpoints.listed(run / run_folder.CHECKPOINTS), default=0)
    return describe_policy(run / run_folder.POLICY).get("exported_at_step", newest) < newest
