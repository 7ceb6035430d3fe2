"""What a planner had learned by some hours of its run."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf

from tfagents_lite.agents.agent import load
from tfagents_lite.core.state import Arrays
from tfagents_lite.errors import InputError
from tfagents_lite.export.saved_model import SavedPolicy, open_policy


class Snapshots:
    """Zeta, and the critics' and networks' weights, as they were at some hours of the run."""

    def __init__(self) -> None:
        self._taken: dict[int, list[np.ndarray]] = {}

    @property
    def hours(self) -> list[int]:
        return list(self._taken)

    def take(self, hour: int, variables: list[tf.Variable]) -> None:
        self._taken[hour] = [variable.numpy() for variable in variables]

    def at(self, hour: int) -> list[np.ndarray]:
        if hour not in self._taken:
            raise InputError(f"There is no snapshot at hour {hour}. Choose from {self.hours}.")
        return self._taken[hour]

    def snapshot(self) -> Arrays:
        columns = zip(*self._taken.values(), strict=True)
        return {"hours": np.array(self.hours)} | {
            str(i): np.array(c) for i, c in enumerate(columns)
        }

    def restore(self, arrays: Arrays) -> None:
        columns = [arrays[str(i)] for i in range(len(arrays) - 1)]
        self._taken = {
            hour: [c[row] for c in columns] for row, hour in enumerate(arrays["hours"].tolist())
        }


def policy_at(run: Path, hour: int) -> SavedPolicy:
    with (
        contextlib.closing(load(run, device="cpu")) as agent,
        tempfile.TemporaryDirectory() as scratch,
    ):
        if not hasattr(agent, "use_snapshot"):
            raise InputError(f"{run} has no snapshots: its agent takes none. Drop snapshot.")
        agent.use_snapshot(hour)
        return open_policy(agent.export(Path(scratch, "policy")))
