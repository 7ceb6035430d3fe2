"""Rows of nested tensors, held in variables."""

import contextlib
import math
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import tensorflow as tf

from tfagents_lite.errors import InputError
from tfagents_lite.state import Arrays
from tfagents_lite.transition import Transition


class Table:
    """One variable for each leaf of `example`, which may hold tensors or `tf.TensorSpec`s.

    `mend` says which setting to lower if the rows do not fit in memory.
    """

    def __init__(self, example: Any, rows: int, mend: str):
        forms = [(leaf.shape[1:], leaf.dtype) for leaf in tf.nest.flatten(example)]
        require_memory(rows * sum(math.prod(shape) * dtype.size for shape, dtype in forms), mend)
        self._columns = [
            tf.Variable(tf.zeros((rows, *shape), dtype), trainable=False) for shape, dtype in forms
        ]
        self.columns = tf.nest.pack_sequence_as(example, self._columns)

    def write(self, rows: tf.Tensor, values: Any) -> None:
        def scatter(column: tf.Variable, value: tf.Tensor) -> None:
            column.scatter_update(tf.IndexedSlices(value, rows))

        tf.nest.map_structure(scatter, self.columns, values)

    def snapshot(self, rows: int | None = None) -> Arrays:
        """The first `rows` rows, or all."""
        return {str(i): column.numpy()[:rows] for i, column in enumerate(self._columns)}

    def restore(self, arrays: Arrays) -> None:
        for index, column in enumerate(self._columns):
            stored = arrays[str(index)]
            whole = np.zeros(column.shape, stored.dtype)
            whole[: len(stored)] = stored
            column.assign(whole)


def read(columns: Any, rows: tf.Tensor) -> Any:
    """Some rows of some of a table's columns."""
    return tf.nest.map_structure(lambda column: tf.gather(column, rows), columns)


def mark_truncated(columns: Transition, rows: tf.Tensor) -> None:
    columns.truncated.scatter_update(tf.IndexedSlices(tf.ones_like(rows, tf.bool), rows))


def require_memory(needed: int, mend: str) -> None:
    limit = psutil.virtual_memory().total
    with contextlib.suppress(OSError, ValueError):  # a container may have less than its machine
        limit = min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    usable = 0.8 * limit
    if needed > usable:
        raise InputError(
            f"The buffer needs {needed / 2**30:,.1f} GiB, and this machine can spare "
            f"{usable / 2**30:,.1f} GiB. Lower {mend}."
        )
