"""A convolution for small grids that XLA can differentiate quickly."""

import keras
import tensorflow as tf


@keras.saving.register_keras_serializable("tfagents_lite")
class PatchConv2D(keras.layers.Conv2D):
    """In training, a product of each patch with the kernel.

    Inside a loop, XLA computes a convolution's gradient a number at a time, ten times as slowly.
    """

    def convolution_op(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        # An export, of any batch size, keeps the operation that other runtimes know.
        if inputs.shape[0] is None or self.strides != (1, 1):
            return super().convolution_op(inputs, kernel)
        rows, columns, _, filters = kernel.shape
        if self.padding == "same":
            inputs = tf.pad(
                inputs, [(0, 0), *(((n - 1) // 2, n // 2) for n in (rows, columns)), (0, 0)]
            )
        height, width = inputs.shape[1] - rows + 1, inputs.shape[2] - columns + 1
        shifts = [(i, j) for i in range(rows) for j in range(columns)]
        patches = tf.concat([inputs[:, i : i + height, j : j + width] for i, j in shifts], axis=3)
        products = tf.reshape(patches, (-1, patches.shape[3])) @ tf.reshape(kernel, (-1, filters))
        return tf.reshape(products, (-1, height, width, filters))
