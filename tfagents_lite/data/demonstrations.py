"""Demonstrations in memory, and as an .npz."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from tfagents_lite.core.spaces import MASK, Spaces
from tfagents_lite.core.state import Arrays
from tfagents_lite.data.archives import File, gathered, read_archive, write_archive
from tfagents_lite.errors import InputError

_BOUND_SLACK = 1e-3  # of a Box's width, for actions that were rounded when they were logged

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Demonstrations:
    """Named columns with a row for each step, in the environment's own units.

    They are `episode`, `action`, and `observation`, or for a Dict or Tuple `observation_KEY` for
    each entry, and likewise `action_KEY`. `action_mask` is optional, and so is what only a
    `Dataset` reads: `reward`, `terminated`, `truncated`, `probability` and `next_observation`.
    """

    columns: Arrays
    spaces: Spaces | None = None

    def __post_init__(self) -> None:
        stems = {
            name.partition("_")[0] if name.startswith("action_") else name
            for name in self.columns
            if name != MASK
        }
        for name in ("episode", "action"):
            if name not in stems:
                raise InputError(f"The demonstrations have no {name}, only {list(self.columns)}.")
        columns = {name: np.asarray(column) for name, column in self.columns.items()}
        counts = {name: len(np.atleast_1d(column)) for name, column in columns.items()}
        if len(set(counts.values())) > 1 or not counts["episode"] or columns["episode"].ndim != 1:
            raise InputError(f"The demonstrations need a row a step in every column: {counts}.")
        object.__setattr__(self, "columns", columns)

    @property
    def episodes(self) -> int:
        return len(np.unique(self.columns["episode"]))

    @property
    def steps(self) -> int:
        return len(self.columns["episode"])

    def save(self, file: File) -> None:
        """Write an .npz of the columns."""
        write_archive(file, self.columns, self.spaces)

    @classmethod
    def load(cls, file: File) -> "Demonstrations":
        """Read what `save` wrote, or any .npz with those columns."""
        loaded = cls(*read_archive(file))
        counts = f"{loaded.steps:,} rows in {loaded.episodes:,} episodes"
        _log.info("Read %s from %s, with the columns %s.", counts, file, ", ".join(loaded.columns))
        return loaded

    def as_dataset(self) -> Any:
        """A `tf.data.Dataset` with a dict of the columns for each step."""
        import tensorflow as tf

        return tf.data.Dataset.from_tensor_slices(self.columns)

    @classmethod
    def from_dataset(cls, dataset: Any) -> "Demonstrations":
        """From a finite dataset of such dicts, with one step or a batch of steps in each."""
        return cls(gathered(dataset))


def column_of(name: str) -> str:
    """The column that holds one of a policy's inputs."""
    own = name in ("observation", MASK) or name.startswith("observation_")
    return name if own else f"observation_{name}"


def column_spaces(spaces: Spaces) -> dict[str, Any]:
    """The space of each column that a clone learns from."""
    found = {column_of(name): space for name, (_, space) in spaces.leaves.items()}
    if spaces.mask_dtype:
        found.setdefault(MASK, Box(-np.inf, np.inf, (sum(spaces.choices),), np.float64))
    return found | {name: space for name, (_, space) in spaces.action_parts.items()}


def fits(values: np.ndarray, space: Any, strict: bool) -> np.ndarray:
    """Which numbers of [steps, size] are in a space. A float Box binds only if `strict`."""
    if isinstance(space, Box):
        good = np.isfinite(values)
        if strict or np.issubdtype(space.dtype, np.integer):
            low, high = (bound.ravel().astype(np.float64) for bound in (space.low, space.high))
            slack = _BOUND_SLACK * np.nan_to_num(high - low, posinf=0) * (space.dtype.kind == "f")
            good &= (values >= low - slack) & (values <= high + slack)
        return good & (values % 1 == 0) if np.issubdtype(space.dtype, np.integer) else good
    low, count = 0, 2
    if isinstance(space, Discrete | MultiDiscrete):
        low, count = (
            np.ravel(space.start),
            np.ravel(space.nvec if isinstance(space, MultiDiscrete) else space.n),
        )
    return (values >= low) & (values < low + count) & (values % 1 == 0)
