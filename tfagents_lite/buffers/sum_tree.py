"""A sum tree: draw indices in proportion to their priorities, in logarithmic time."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lite.configs.settings import read_count
from tfagents_lite.errors import InputError

# A graph pays for each level rather than each number: a million leaves take 5 levels, not 20.
_FAN_OUT = 16


class SumTree:
    """Non-negative priorities for indices 0 to `capacity` - 1, all zero at first.

    It is in float64 and recomputes parents from their children, so its sums never drift.
    """

    def __init__(self, capacity: int):
        self.capacity = nodes = read_count("capacity", capacity, at_least=1)
        self._levels: list[tf.Variable] = []  # the leaves first
        while not self._levels or nodes > 1:
            nodes = -(-nodes // _FAN_OUT)
            zeros = tf.zeros(nodes * _FAN_OUT, tf.float64)
            self._levels.append(tf.Variable(zeros, trainable=False))

    @property
    def total(self) -> tf.Tensor:
        return tf.reduce_sum(self._levels[-1])

    def get(self, indices: Any) -> tf.Tensor:
        return tf.gather(self._levels[0], indices)

    def set(self, indices: Any, priorities: Any) -> None:
        """Set some priorities. An index that is given twice gets the larger."""
        nodes = tf.cast(indices, tf.int64)
        priorities = tf.cast(tf.convert_to_tensor(priorities, dtype_hint=tf.float64), tf.float64)
        if tf.executing_eagerly():
            if not np.all(np.isfinite(priorities) & (priorities >= 0)):
                raise InputError("Priorities must be finite and not negative.")
            if not np.all((nodes >= 0) & (nodes < self.capacity)):
                raise InputError(f"Indices must be from 0 to {self.capacity - 1}.")
        self._levels[0].scatter_update(tf.IndexedSlices(tf.zeros_like(priorities), nodes))
        self._levels[0].scatter_max(tf.IndexedSlices(priorities, nodes))
        for children, parents in zip(self._levels, self._levels[1:], strict=False):
            nodes //= _FAN_OUT
            sums = tf.reduce_sum(_children_of(children, nodes), axis=1)
            parents.scatter_update(tf.IndexedSlices(sums, nodes))

    def find(self, masses: Any) -> tf.Tensor:
        """For each mass from 0 to `total`, the index whose share of the total holds it.

        An index of priority zero is never returned while another is above zero.
        """
        masses = tf.cast(tf.convert_to_tensor(masses, dtype_hint=tf.float64), tf.float64)
        nodes = tf.zeros_like(masses, tf.int64)
        positions = tf.range(_FAN_OUT, dtype=tf.int64)
        for level in reversed(self._levels):
            shares = _children_of(level, nodes)
            before = tf.cumsum(shares, axis=1, exclusive=True)
            # The last child that has a share and starts at or below the mass: rounding at the
            # upper end then cannot lead into an empty one.
            reached = (shares > 0) & (before <= masses[:, None])
            child = tf.reduce_max(positions * tf.cast(reached, tf.int64), axis=1)
            masses -= tf.reduce_max(before * tf.cast(reached, tf.float64), axis=1)
            nodes = nodes * _FAN_OUT + child
        return nodes

    def sample(self, count: int, seed: tf.Tensor) -> tf.Tensor:
        """One index from each of `count` equal slices of the total."""
        within = tf.random.stateless_uniform([count], seed, dtype=tf.float64)
        return self.find((tf.range(count, dtype=tf.float64) + within) * (self.total / count))

    def parts(self) -> dict[str, Any]:
        return {str(depth): level for depth, level in enumerate(self._levels)}


def _children_of(level: tf.Variable, parents: tf.Tensor) -> tf.Tensor:
    return tf.gather(level, parents[:, None] * _FAN_OUT + tf.range(_FAN_OUT, dtype=tf.int64))
