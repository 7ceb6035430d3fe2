"""An agent's optimisers and their learning-rate schedule."""

from collections.abc import Sequence
from typing import Any

from tfagents_lite import schedules
from tfagents_lite.configs.base import Config
from tfagents_lite.errors import InputError
from tfagents_lite.networks.adam import Adam
from tfagents_lite.training.clock import Clock


class Optimizers:
    """Without decay the learning rates are left alone, so Keras callbacks may set them."""

    def __init__(self, config: Config, clock: Clock):
        self._config, self._clock = config, clock
        self._made: list[tuple[Adam, float]] = []

    def make(self, variables: Sequence[Any], rate: float | None) -> Adam:
        if not variables:
            raise InputError("network has no trainable weights. Unfreeze some of its layers.")
        rate = self._config.learning_rate if rate is None else rate
        rate = rate if getattr(self._config, "updates", True) else 0.0
        optimizer = Adam(rate, self._config.max_grad_norm)
        optimizer.build(variables)  # now, so that a checkpoint has slots to be restored into
        self._made.append((optimizer, rate))
        return optimizer

    def follow_schedule(self) -> None:
        config = self._config
        if duration := config.learning_rate_decay_steps:
            share = schedules.linear(self._clock.step, 1.0, config.learning_rate_decay_to, duration)
            for optimizer, rate in self._made:
                optimizer.learning_rate.assign(rate * share)
