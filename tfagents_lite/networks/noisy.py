"""Dense layers whose weights are noisy (Fortunato et al., 2018)."""

import contextlib
import contextvars
import math
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from tfagents_lite.core import seeds

_FIRST_SPREAD = 0.5  # over the root of the number of inputs

_seeds: contextvars.ContextVar[Iterator[tf.Tensor] | None]
_seeds = contextvars.ContextVar("noise", default=None)


@contextlib.contextmanager
def noise_from(seed: tf.Tensor | None) -> Iterator[None]:
    """Only in here do the layers add noise, so that a policy acts and is exported without it."""
    token = _seeds.set(None if seed is None else (seeds.fork(seed, n) for n in range(2**31)))
    try:
        yield
    finally:
        _seeds.reset(token)


@keras.saving.register_keras_serializable("tfagents_lite")
class NoisyDense(keras.layers.Dense):
    """Each weight has a learned spread. Its noise is its input's draw times its unit's."""

    def build(self, input_shape: Any) -> None:
        super().build(input_shape)
        first = keras.initializers.Constant(_FIRST_SPREAD / math.sqrt(input_shape[-1]))
        self.kernel_spread = self.add_weight(self.kernel.shape, first, name="kernel_spread")
        self.bias_spread = self.add_weight(self.bias.shape, first, name="bias_spread")

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if (source := _seeds.get()) is None:
            return super().call(inputs)
        sizes = list(self.kernel.shape)
        draws = tf.random.stateless_normal([sum(sizes)], next(source))
        of_inputs, of_units = tf.split(tf.sign(draws) * tf.sqrt(tf.abs(draws)), sizes)
        kernel = self.kernel + self.kernel_spread * (of_inputs[:, None] * of_units)
        return self.activation(inputs @ kernel + (self.bias + self.bias_spread * of_units))
