"""The counters that schedules and random draws are functions of."""

from typing import Any

import tensorflow as tf

from tfagents_lite.core import seeds
from tfagents_lite.core.budget import Budget
from tfagents_lite.core.tensors import counter

_MOST_PURPOSES = 64


class Clock:
    """Counts environment steps, summed over all environments, and updates."""

    def __init__(self, seed: int, steps: int | None = None):
        self._seed = seed
        self.step = counter()
        self.updates = counter()
        self.budget = Budget(self.step, steps)
        self.draw: tf.Tensor | None = None  # while tracing: tells apart the draws of one step
        # A variable, so that all seeds compile to one program.
        self._keys = counter([_MOST_PURPOSES])
        self._purposes: list[tuple[str, str]] = []

    def reseed(self, seed: int) -> None:
        """Give the graphs that are already traced another seed's randomness."""
        self._seed = seed
        keys = [seeds.derive(seed, *purpose) for purpose in self._purposes]
        with tf.init_scope():
            self._keys.assign(keys + [0] * (_MOST_PURPOSES - len(keys)))

    def step_seed(self, purpose: str) -> tf.Tensor:
        """A stateless seed that is new at each step."""
        seed = seeds.at(self._key("step", purpose), self.step)
        return seed if self.draw is None else seeds.fork(seed, self.draw)

    def update_seed(self, purpose: str) -> tf.Tensor:
        """A stateless seed that is new at each update."""
        return seeds.at(self._key("update", purpose), self.updates)

    def schedule(self, start: float, end: float, steps: int | None, share: Any = None) -> tf.Tensor:
        """Move in a line from `start` to `end` over the first `steps`, and stay there.

        Where `steps` is None, `share` of the way is gone. By default that is the budget's.
        """
        if steps is not None:
            share = tf.cast(self.step, tf.float32) * (1.0 / steps) if steps else 1.0
        share = self.budget.used if share is None else share
        return end + (start - end) * tf.maximum(1.0 - share, 0.0)

    def parts(self) -> dict[str, Any]:
        return {"step": self.step, "updates": self.updates, "budget": self.budget}

    def _key(self, period: str, purpose: str) -> Any:
        if (period, purpose) not in self._purposes:
            if len(self._purposes) == _MOST_PURPOSES:
                return seeds.derive(self._seed, period, purpose)
            self._purposes.append((period, purpose))
            self.reseed(self._seed)
        return tf.gather(self._keys, self._purposes.index((period, purpose)))
