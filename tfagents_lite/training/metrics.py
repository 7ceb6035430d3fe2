"""ScalarReturns of what updates report, kept inside the graph."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lite.core.state import Arrays
from tfagents_lite.errors import TrainingError


class UpdateMetrics:
    """A sum and a count for each name. They are stored by name, so names may come and go."""

    def __init__(self) -> None:
        self.names: tuple[str, ...] = ()
        self._totals = tf.Variable(np.zeros((0, 2)), trainable=False)

    def declare(self, names: Sequence[str]) -> None:
        """Graphs that were traced under other names are of no more use."""
        if tuple(names) != self.names:
            kept, self.names = self.snapshot(), tuple(names)
            self._totals = tf.Variable(np.zeros((len(names), 2)), trainable=False)
            self.restore(kept)

    def add(self, values: Mapping[str, Any]) -> None:
        """Of any of the names."""
        sums = [tf.cast(values.get(name, 0.0), tf.float64) for name in self.names]
        counts = np.float64([name in values for name in self.names])
        self._totals.assign_add(tf.stack([sums, counts], axis=1))

    def finite(self) -> tf.Tensor:
        return tf.math.is_finite(tf.reduce_sum(self._totals))

    def raise_fault(self, where: str) -> None:
        for name, (total, _) in self.snapshot().items():
            if not math.isfinite(total):
                raise TrainingError(
                    f"The {name} became NaN or infinite {where}. Try a lower learning_rate, or "
                    "normalize_rewards."
                )

    def take_means(self) -> dict[str, float]:
        """The means since the last call; NaN for one that no update gave."""
        totals = self.snapshot()
        self.restore({})
        return {name: float(x / n) if n else math.nan for name, (x, n) in totals.items()}

    def snapshot(self) -> Arrays:
        return dict(zip(self.names, self._totals.numpy(), strict=True))

    def restore(self, arrays: Arrays) -> None:
        self._totals.assign(np.reshape([arrays.get(n, np.zeros(2)) for n in self.names], (-1, 2)))
