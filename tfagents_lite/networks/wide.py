"""A dense layer that learns quickly from thousands of inputs."""

from typing import Any

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable("tfagents_lite")
class WideDense(keras.layers.Dense):
    """Finds its input's gradient without transposing the kernel, which oneDNN does on one core."""

    def call(self, inputs: tf.Tensor, training: bool | None = None) -> tf.Tensor:
        if not training:  # so an export keeps the operations that other runtimes know
            return super().call(inputs)
        product = _product(inputs, tf.convert_to_tensor(self.kernel))
        return self.activation(tf.nn.bias_add(product, self.bias))


@tf.custom_gradient
def _product(inputs: tf.Tensor, kernel: tf.Tensor) -> Any:
    def gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        of_inputs = tf.transpose(tf.matmul(kernel, upstream, transpose_b=True))
        return of_inputs, tf.matmul(inputs, upstream, transpose_a=True)

    return inputs @ kernel, gradients
