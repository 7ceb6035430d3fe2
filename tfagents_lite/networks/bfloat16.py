"""Multiply and convolve in bfloat16 within an update. Weights, sums and acting stay float32."""

import contextlib
import contextvars
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from tfagents_lite.backend.tf_internals import is_tracing_for_xla

NARROWEST = 128  # side of a kernel, below which the casts cost what the product saves
_is_on = contextvars.ContextVar("bfloat16", default=False)


def is_faster() -> bool:
    """Whether the processor has instructions for it, and XLA is known to use them."""
    version = tuple(map(int, tf.__version__.split(".")[:2]))
    with contextlib.suppress(OSError):
        return version >= (2, 22) and "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    return False


@contextlib.contextmanager
def products(is_on: bool) -> Iterator[None]:
    """Trace an update in here."""
    token = _is_on.set(is_on)
    try:
        yield
    finally:
        _is_on.reset(token)


@keras.saving.register_keras_serializable("tfagents_lite")
class MixedDense(keras.layers.Dense):
    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if not (_is_on.get() and is_tracing_for_xla() and inputs.shape.rank == 2):
            return super().call(inputs)
        return self.activation(_product(inputs, tf.convert_to_tensor(self.kernel)) + self.bias)


@keras.saving.register_keras_serializable("tfagents_lite")
class MixedConv2D(keras.layers.Conv2D):
    """For channels last. Its outputs stay in bfloat16 until another kind of layer takes them."""

    def __init__(self, *arguments: Any, **named: Any):
        super().__init__(*arguments, **named | {"autocast": False})

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        # Only oneDNN has such kernels. Where they are faster, TensorFlow turns it on by default.
        has_kernels = _is_on.get() and is_faster() and os.getenv("TF_ENABLE_ONEDNN_OPTS") != "0"
        if not has_kernels or is_tracing_for_xla():
            return super().call(inputs)
        inputs, kernel, bias = (tf.cast(x, tf.bfloat16) for x in (inputs, self.kernel, self.bias))
        products = tf.nn.conv2d(inputs, kernel, self.strides, self.padding.upper())
        return self.activation(tf.nn.bias_add(products, bias))


@tf.custom_gradient
def _product(inputs: tf.Tensor, kernel: tf.Tensor) -> Any:
    inputs, kernel = (tf.cast(x, tf.bfloat16) for x in (inputs, kernel))

    def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        upstream = tf.cast(upstream, tf.bfloat16)
        return (
            tf.matmul(upstream, kernel, transpose_b=True, output_type=tf.float32),
            tf.matmul(inputs, upstream, transpose_a=True, output_type=tf.float32),
        )

    return tf.matmul(inputs, kernel, output_type=tf.float32), gradients
