"""A log of decisions: what was seen, what was done, and what came of it."""

import logging
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from tfagents_lite.core.kinds import brief
from tfagents_lite.core.spaces import Spaces
from tfagents_lite.core.state import Arrays
from tfagents_lite.core.tables import listed
from tfagents_lite.data.archives import File, write_archive
from tfagents_lite.data.episodes import episodes_of
from tfagents_lite.data.inference import Reading
from tfagents_lite.data.roles import Roles, missing_column, roles_of
from tfagents_lite.data.sources import open_source
from tfagents_lite.data.tables import Table
from tfagents_lite.errors import InputError

Names = str | Sequence[str] | None

_log = logging.getLogger(__name__)


class Dataset:
    """Logged steps, to learn from or to estimate a policy's value by. It needs no environment.

    Args:
        source: A CSV, Parquet or .npz file; a run or an agent, for its replay; a Minari data set
            or its id; a DataFrame; a dict of arrays; a `tf.data.Dataset`; or what `record` returns.
        observation: Its columns. By default, all that have no other role.
        action: This and the next seven name the columns that do not have their usual names.
        probability: With which the logging policy took the logged action.
        episode: Without it, and without `terminated`, each row is a single decision.
        categories: Columns whose numbers stand for categories. Text always does.
        spaces: In place of those that the source holds or that its values suggest.

    Attributes:
        columns: An array for each, with the rows of an episode together and in order.
    """

    def __init__(
        self,
        source: Any,
        *,
        observation: Names = None,
        action: Names = None,
        reward: str | None = None,
        probability: str | None = None,
        episode: str | None = None,
        step: str | None = None,
        terminated: str | None = None,
        truncated: str | None = None,
        action_mask: Names = None,
        categories: Names = None,
        spaces: Spaces | None = None,
    ):
        given = {"observation": observation, "action": action, "reward": reward, "step": step}
        given |= {"probability": probability, "episode": episode, "categories": categories}
        given |= {"terminated": terminated, "truncated": truncated, "action_mask": action_mask}
        self._named = {
            role: names if isinstance(names, str) else list(map(str, np.ravel(names)))
            for role, names in given.items()
            if names is not None
        }
        if not isinstance(spaces, Spaces | None):
            raise InputError(f"spaces must be a tfl.Spaces, got {brief(spaces)}.")
        self._name = name_of_source(source)
        table, known = open_source(source)
        roles = roles_of(table, self._named)
        reading = Reading(table, roles, spaces or known)
        self.spaces: Spaces = reading.spaces
        columns = reading.columns | _outcomes(table, roles, self.spaces)
        episodes, order = episodes_of(table, roles, columns)
        self._rows, self._header = table.rows, table.header
        if order is not None:
            self._rows, reading.columns = table.rows.in_order(order), {}
            columns = {name: columns.pop(name)[order] for name in list(columns)}
        self.columns: Arrays = episodes | columns
        _log.info(
            "Read %s from %s (%s).%s",
            self._size(),
            table.rows.source,
            _uses(table, roles | {"observation": reading.observed}),
            table.omissions,
        )
        _log.info("Observations: %s. Actions: %s.", *_shown(self.spaces))

    @classmethod
    def load(cls, source: Any, **arguments: Any) -> Self:
        """As the constructor. A `Dataset` is returned as it is."""
        if not isinstance(source, cls):
            return cls(source, **arguments)
        if arguments:
            raise InputError("This Dataset has been read. Name its columns where you load it.")
        return source

    @property
    def steps(self) -> int:
        return len(next(iter(self.columns.values())))

    @property
    def episodes(self) -> int:
        return int(self.columns["episode"][-1]) + 1 if "episode" in self.columns else self.steps

    def save(self, file: File) -> None:
        """Write an .npz of the columns and the spaces, which is quick to read again."""
        write_archive(file, self.columns, self.spaces)

    def as_dataset(self) -> tf.data.Dataset:
        """A `tf.data.Dataset` with a dict of the columns for each step."""
        return tf.data.Dataset.from_tensor_slices(self.columns)

    def __len__(self) -> int:
        return self.steps

    def __repr__(self) -> str:
        observations, actions = _shown(self.spaces)
        return f"Dataset({self._size()}; observations: {observations}; actions: {actions})"

    def _size(self) -> str:
        if "episode" not in self.columns:
            return f"{self.steps:,} single decisions"
        return f"{self.steps:,} rows in {self.episodes:,} episodes"


def name_of_source(source: Any) -> str:
    """What a run stores in place of it: a path, an id, or a kind of object in angle brackets."""
    if isinstance(source, Dataset):
        return source._name
    if not isinstance(source, str | os.PathLike):
        return f"<{type(source).__name__}>"
    return os.path.abspath(source) if os.path.exists(source) else os.fspath(source)


def column(data: Dataset, role: str) -> np.ndarray:
    """One that a log may lack."""
    if role not in data.columns:
        raise missing_column(data._rows.source, role, data._header)
    return data.columns[role]


def _outcomes(table: Table, roles: Roles, spaces: Spaces) -> Arrays:
    found = {}
    for role in ("reward", "probability"):
        for place, values in zip(roles[role], table.numbers(roles[role], np.float32), strict=True):
            if values.size != len(values):
                raise InputError(f"In {table.rows.source}, {role} must be one number a row.")
            found[role] = values = values.ravel().astype(np.float32, copy=False)
            table.require(np.isfinite(values), place, values, "a number")
    if (chances := found.get("probability")) is not None:
        is_density = len(spaces.choices) < spaces.action_size
        good = (chances > 0) & (is_density | (chances <= 1 + 1e-6))
        table.require(good, roles["probability"][0], chances, "above 0 and at most 1")
    return found


def _uses(table: Table, roles: Roles) -> str:
    used = roles | {"step": roles["step"] if roles["episode"] else []}
    used["not used"] = sorted(set(range(len(table.header))).difference(*used.values()))
    names = {role: [table.header[i] or f"column {i + 1}" for i in x] for role, x in used.items()}
    return "; ".join(f"{role}: {listed(names[role])}" for role in names if names[role])


def _shown(spaces: Spaces) -> tuple[str, str]:
    def entry(space: Any) -> str:
        is_number = getattr(space, "shape", None) == () and space.dtype.kind == "f"
        return "number" if is_number and not space.is_bounded("below") else brief(space)

    entries = [f"{name} {entry(leaf.space)}" for name, leaf in spaces.leaves.items()]
    return listed(entries), brief(spaces.action)
