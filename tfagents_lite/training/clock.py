"""The counters that schedules and random draws are functions of."""

from typing import Any

import tensorflow as tf

from tfagents_lite import seeds
from tfagents_lite.graphs import counter


class Clock:
    """Counts environment steps, summed over all environments, and updates."""

    def __init__(self, seed: int):
        self._seed = seed
        self.stream: tf.Variable | None = None  # set before tracing, to reseed a compiled loop
        self.step = counter()
        self.updates = counter()

    def step_seed(self, purpose: str) -> tf.Tensor:
        """A stateless seed that is new at each step."""
        return seeds.at(self._key("step", purpose), self.step)

    def update_seed(self, purpose: str) -> tf.Tensor:
        """A stateless seed that is new at each update."""
        return seeds.at(self._key("update", purpose), self.updates)

    def parts(self) -> dict[str, Any]:
        return {"step": self.step, "updates": self.updates}

    def _key(self, *purpose: str) -> Any:
        key = seeds.derive(self._seed, *purpose)
        return key if self.stream is None else tf.bitwise.bitwise_xor(self.stream, key)
