"""Rows of nested tensors, held in variables."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lite.core.memory import require_memory
from tfagents_lite.core.state import Arrays
from tfagents_lite.core.transition import Transition


class Table:
    """One variable for each leaf of `example`, which may hold tensors or `tf.TensorSpec`s.

    `remedy` says which setting to lower if the rows do not fit in memory.
    """

    def __init__(self, example: Any, rows: int, remedy: str):
        forms = [(leaf.shape[1:], leaf.dtype) for leaf in tf.nest.flatten(example)]
        size = rows * sum(math.prod(shape) * dtype.size for shape, dtype in forms)
        require_memory(2 * size, remedy)  # a checkpoint is written from a copy
        columns = [
            tf.Variable(tf.zeros((rows, *shape), dtype), trainable=False) for shape, dtype in forms
        ]
        self.columns = tf.nest.pack_sequence_as(example, columns)
        self._rows, self._named = rows, dict(zip(_paths(example, "columns"), columns, strict=True))

    def write(self, rows: tf.Tensor, values: Any) -> None:
        def scatter(column: tf.Variable, value: tf.Tensor) -> None:
            column.scatter_update(tf.IndexedSlices(value, rows))

        tf.nest.map_structure(scatter, self.columns, values)

    def snapshot(self, rows: int | None = None) -> Arrays:
        """The first `rows` rows, or all. Slicing would copy the whole variable first."""
        wanted = tf.range(self._rows if rows is None else rows)
        return {name: np.asarray(read(column, wanted)) for name, column in self._named.items()}

    def restore(self, arrays: Arrays) -> None:
        """A column that is newer than the checkpoint keeps its zeros."""
        for number, (name, column) in enumerate(self._named.items()):
            stored = arrays.get(name, arrays.get(str(number), ()))  # format 1 numbered them
            if len(stored):
                column.scatter_update(tf.IndexedSlices(stored, tf.range(len(stored))))


def _paths(nested: Any, path: str) -> list[str]:
    """In the order of `tf.nest.flatten`."""
    if not tf.nest.is_nested(nested):
        return [path]
    if isinstance(nested, Mapping):
        entries = sorted(nested.items())
    else:
        entries = list(zip(getattr(nested, "_fields", range(len(nested))), nested, strict=True))
    return [each for key, entry in entries for each in _paths(entry, f"{path}/{key}")]


def read(columns: Any, rows: tf.Tensor) -> Any:
    """Some rows of some of a table's columns."""
    return tf.nest.map_structure(lambda column: tf.gather(column, rows), columns)


def mark_truncated(columns: Transition, newest: tf.Tensor, previous: tf.Tensor) -> None:
    """End each episode at its newest row, or at the previous one where the newest is not valid."""
    rows = tf.where(read(columns.valid, newest), newest, previous)
    columns.truncated.scatter_update(tf.IndexedSlices(tf.ones_like(rows, tf.bool), rows))
