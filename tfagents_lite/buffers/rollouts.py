"""The latest steps of all environments, for on-policy learning."""

from typing import Any

import tensorflow as tf

from tfagents_lite.buffers.table import Table, mark_truncated, read
from tfagents_lite.core.tensors import counter
from tfagents_lite.core.transition import Transition


class RolloutBuffer:
    """Fills with `steps` steps of each environment, and is then taken whole."""

    def __init__(self, example: Transition, num_envs: int, steps: int):
        self._shape = (steps, num_envs)
        self._table = Table(example, steps * num_envs, remedy="rollout_steps or num_envs")
        self._filled = counter()

    def add(self, transition: Transition) -> None:
        self._table.write(self._rows(self._filled), transition)
        self._filled.assign_add(self._shape[1])

    def ready(self) -> tf.Tensor:
        return self._filled >= self._shape[0] * self._shape[1]

    def take(self) -> Transition:
        """Every field as [steps, num_envs, ...]."""
        self._filled.assign(0)
        return tf.nest.map_structure(
            lambda column: tf.reshape(column, (*self._shape, *column.shape[1:])),
            read(self._table.columns),
        )

    def truncate_episodes(self) -> None:
        if self._filled > 0:
            firsts = (tf.maximum(self._filled - n * self._shape[1], 0) for n in (1, 2))
            mark_truncated(self._table.columns, *map(self._rows, firsts))

    def parts(self) -> dict[str, Any]:
        return {"table": self._table, "filled": self._filled}

    def _rows(self, first: tf.Tensor) -> tf.Tensor:
        return first + tf.range(self._shape[1], dtype=tf.int64)
