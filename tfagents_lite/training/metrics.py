"""Means of what updates report, kept inside the graph."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfagents_lite.errors import InputError, TrainingError


class UpdateMetrics:
    def __init__(self, names: Sequence[str]):
        self.names = tuple(names)
        self._sums = tf.Variable(tf.zeros(len(names) + 1, tf.float64), trainable=False)

    def add(self, values: Mapping[str, Any]) -> None:
        if set(values) != set(self.names):
            raise InputError(
                f"train_step returned {sorted(values)}, but metric_names is {list(self.names)}. "
                "Make the two agree."
            )
        row = [tf.cast(values[name], tf.float64) for name in self.names]
        self._sums.assign_add(tf.stack([*row, tf.constant(1.0, tf.float64)]))  # last: the count

    def finite(self) -> tf.Tensor:
        return tf.math.is_finite(tf.reduce_sum(self._sums))

    def raise_fault(self, where: str) -> None:
        for name, total in zip(self.names, self._sums.numpy(), strict=False):
            if not math.isfinite(total):
                raise TrainingError(
                    f"The {name} became NaN or infinite {where}. Try a lower learning_rate, or "
                    "normalize_rewards."
                )

    def take_means(self) -> dict[str, float]:
        """The means since the last call; NaN if there was no update."""
        *sums, count = self._sums.numpy().tolist()
        self._sums.assign(tf.zeros_like(self._sums))
        return {n: s / count if count else math.nan for n, s in zip(self.names, sums, strict=True)}

    def parts(self) -> dict[str, Any]:
        return {"sums": self._sums}
