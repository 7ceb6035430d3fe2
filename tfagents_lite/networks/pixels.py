"""From uint8 images, or stacks of them, to the features of a convolutional network."""

import math
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf
from gymnasium.spaces import Box
from keras import layers

from tfagents_lite.configs.pixels import GRID_CNNS
from tfagents_lite.core.files import FORMAT_VERSION
from tfagents_lite.core.kinds import frames_first, image_size
from tfagents_lite.errors import InputError
from tfagents_lite.networks import muon
from tfagents_lite.networks.bfloat16 import MixedConv2D
from tfagents_lite.networks.patches import PatchConv2D
from tfagents_lite.networks.wide import WideDense

# (filters, kernel, stride) of each convolution, and the width of the dense layer after them
CNNS = {
    "nature": (((32, 8, 4), (64, 4, 2), (64, 3, 1)), 512),
    "two-layer": (((32, 8, 4), (64, 4, 2)), 512),
    "small": (((16, 6, 3), (32, 3, 2)), 256),
    "deep": (((16, 6, 3), (32, 3, 2), (64, 3, 2)), 256),
    "wide": (((32, 6, 3), (64, 3, 2), (64, 3, 2)), 256),
    "grid": (((16, 3, 1),), 128),
    "board": (((64, 4, 1),), 128),
}
_CENTRED_SCALE = 32
_SAMPLES_FOR_MEAN = 8  # of each batch


class PixelScaler(keras.layers.Layer):
    """Gives float32 [B, height, width, channels], with a stack's frames among the channels."""

    def __init__(self, space: Box, difference: bool, center: bool):
        super().__init__(autocast=False)
        self._shape = space.shape
        self._size, self._frames_first = image_size(space), frames_first(space)
        if difference and not self._frames_first:
            raise InputError("frame_difference needs wider frames. Raise frame_size.")
        self._colours = space.shape[3] if len(space.shape) == 4 else 1
        self._difference, self._center = difference, center
        channels = math.prod(space.shape) // math.prod(self._size) - difference * self._colours
        self.feature_shape = (*self._size, channels)
        self._centres = center and not difference  # differences have lost the background already
        if self._centres:
            self._mean = self.add_weight(self.feature_shape, "zeros", trainable=False)
            self._count = self.add_weight((), "zeros", trainable=False)
        self._scale_fused = tf.function(self._scale, autograph=False, jit_compile=True)
        self.built = True

    def call(self, images: tf.Tensor) -> tf.Tensor:
        # XLA makes one pass of what takes TensorFlow four. Exports, of any batch size, do without.
        training_batch = images.shape[0] and not tf.executing_eagerly()
        mean = tf.convert_to_tensor(self._mean.value) if self._centres else None
        return (self._scale_fused if training_batch else self._scale)(images, mean)

    def _scale(self, images: tf.Tensor, mean: tf.Tensor | None) -> tf.Tensor:
        pixels = self._channels_last(images)
        if self._difference:
            pixels = pixels[..., self._colours :] - pixels[..., : -self._colours]
        if mean is not None:
            pixels -= mean
        return pixels * (1 / (_CENTRED_SCALE if self._center else 255))

    def update(self, images: tf.Tensor) -> None:
        """Move the mean frame towards some of these, which may have any leading axes."""
        if self._centres:
            images = tf.reshape(images, (-1, *self._shape))
            count = images.shape[0]
            some = tf.gather(images, tf.range(0, count, max(count // _SAMPLES_FOR_MEAN, 1)))
            mean = tf.reduce_mean(tf.cast(some, tf.float32), axis=0, keepdims=True)
            change = self._channels_last(mean)[0] - self._mean.value
            self._mean.value.assign_add(change / self._count.value.assign_add(1))

    def _channels_last(self, images: tf.Tensor) -> tf.Tensor:
        if self._frames_first:
            images = tf.transpose(images, [0, 2, 3, 1, 4][: images.shape.rank])
        channels = math.prod(images.shape[3:])
        return tf.cast(tf.reshape(images, (-1, *self._size, channels)), tf.float32)


def cnn_for(space: Box) -> str:
    return "nature" if min(image_size(space)) >= 64 else "small"


def convolve(
    pixels: Any,
    name: str,
    seeds: Iterator[int],
    layer_norm: bool = False,
    dense: type = layers.Dense,
    *,
    bfloat16: bool = False,
    rules: int = FORMAT_VERSION,
) -> Any:
    """Apply one of `CNNS`. An image that a kernel would not fit into is padded.

    Of a picture's layers, only the dense one is normalised. With each place in the picture
    normalised by itself, as in runs of format 2 and before, learning is far slower.
    """
    (convolutions, width), is_grid = CNNS[name], name in GRID_CNNS
    convolution = PatchConv2D if is_grid else MixedConv2D if bfloat16 else layers.Conv2D
    each_place = layer_norm and (is_grid or rules < 3)

    def applied(features: Any, normalized: bool, kind: type, *shape: Any, **more: Any) -> Any:
        start = keras.initializers.VarianceScaling(1.0, "fan_in", "uniform", next(seeds))
        activation = None if normalized else "relu"
        layer = kind(*shape, activation=activation, kernel_initializer=start, **more)
        features = layer(features)
        if not is_grid:
            muon.include(layer.kernel)
        return layers.ReLU()(layers.LayerNormalization()(features)) if normalized else features

    for filters, kernel, stride in convolutions:
        padding = "valid" if min(pixels.shape[1:3]) >= kernel + stride else "same"
        shape = (filters, kernel, stride, padding)
        pixels = applied(pixels, each_place, convolution, *shape, data_format="channels_last")
    if dense is layers.Dense and not is_grid:
        dense = WideDense
    return applied(layers.Flatten("channels_last")(pixels), layer_norm, dense, width)
