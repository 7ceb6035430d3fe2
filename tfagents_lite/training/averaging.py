"""A policy whose weights are the mean of those that training has passed through."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf


class WeightAverage:
    """Keeps `weights` at their mean over about the last `share` of all updates.

    Whatever evaluates, exports or stores them thus sees the mean. Training is traced inside
    `exploring` and `learning`, where they take their latest values. The mean is Shamir and
    Zhang's (2013), whose window grows with the run, so it needs no schedule.
    """

    def __init__(self, weights: Sequence[Any], share: float, updates: tf.Variable):
        self._share, self._updates = share, updates
        self._weights = [w for w in weights if share and w.value.dtype.is_floating]
        # The latest less the mean, so that weights which come from elsewhere need none of this.
        self._leads = [tf.Variable(tf.zeros_like(w.value), trainable=False) for w in self._weights]

    @contextlib.contextmanager
    def exploring(self) -> Iterator[None]:
        moved = self._move_to_latest()
        yield
        for weight, _, mean in moved:
            weight.assign(mean)

    @contextlib.contextmanager
    def learning(self) -> Iterator[None]:
        moved = self._move_to_latest()
        yield
        for weight, lead, mean in moved:
            window = 1 + self._share * tf.cast(self._updates, mean.dtype)
            latest = weight.read_value()
            mean += (latest - mean) / window
            weight.assign(mean)
            lead.assign(latest - mean)

    def restart(self) -> None:
        """Training goes on from the weights as they are."""
        for lead in self._leads:
            lead.assign(tf.zeros_like(lead))

    def parts(self) -> dict[str, Any]:
        return {"leads": self._leads}

    def _move_to_latest(self) -> list[tuple[tf.Variable, tf.Variable, tf.Tensor]]:
        """Return each weight that is not frozen, with its lead and its mean."""
        pairs = zip(self._weights, self._leads, strict=True)
        moved = [(w.value, lead, w.value.read_value()) for w, lead in pairs if w.trainable]
        for weight, lead, mean in moved:
            weight.assign(mean + lead)
        return moved
