"""From raw observations to what a network can take."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from gymnasium.spaces import Box, Discrete, MultiDiscrete

from tfagents_lite.networks.base import SpacesLayer
from tfagents_lite.networks.normalizers import RunningMoments
from tfagents_lite.spaces import Observation, Spaces, is_image

_CLIP = 10.0  # standard deviations


@keras.saving.register_keras_serializable("tfagents_lite")
class ObservationEncoder(SpacesLayer):
    """Gives one float32 tensor for each array of the observation.

    Discrete and MultiDiscrete become one-hot, pixels are divided by 255, and with `normalize`
    any other Box is standardised by the statistics that `update` has gathered.
    """

    def __init__(self, spaces: Spaces, normalize: bool = True):
        super().__init__(spaces, normalize=normalize)
        self._statistics = {}
        for name, (_, space) in spaces.leaves.items():
            if normalize and isinstance(space, Box) and not is_image(space):
                dtype = "float32" if np.can_cast(space.dtype, np.float32) else "float64"
                shift, scale = (
                    self.add_weight(space.shape, start, dtype, trainable=False, autocast=False)
                    for start in ("zeros", "ones")
                )
                self._statistics[name] = (shift, scale, RunningMoments(space.shape))

    @property
    def feature_shapes(self) -> list[tuple[int, ...]]:
        """The shapes of the outputs, less the batch axis."""

        def shape(space: Any) -> tuple[int, ...]:
            if isinstance(space, Discrete | MultiDiscrete):
                return (int(space.n if isinstance(space, Discrete) else space.nvec.sum()),)
            return space.shape or (1,)

        return [shape(space) for _, space in self.spaces.leaves.values()]

    def call(self, observation: Observation) -> list[tf.Tensor]:
        return [self._encode(name, observation[name]) for name in self.spaces.leaves]

    def update(self, observation: Observation, counted: tf.Tensor) -> None:
        """Add the `counted` rows of a batch of observations to the running statistics."""
        for name, (shift, scale, moments) in self._statistics.items():
            mean, inverse_deviation = moments.update(observation[name], counted)
            shift.assign(tf.cast(mean, shift.dtype))
            scale.assign(tf.cast(inverse_deviation, scale.dtype))

    def parts(self) -> dict[str, Any]:
        return {
            str(index): {"shift": shift, "scale": scale, "moments": moments}
            for index, (shift, scale, moments) in enumerate(self._statistics.values())
        }

    def _encode(self, name: str, value: tf.Tensor) -> tf.Tensor:
        space = self.spaces.leaves[name].space
        if isinstance(space, Discrete):
            return tf.one_hot(tf.cast(value, tf.int64) - int(space.start), int(space.n))
        if isinstance(space, MultiDiscrete):
            indices = tf.reshape(tf.cast(value, tf.int64) - space.start, [-1, space.nvec.size])
            columns = zip(tf.unstack(indices, axis=1), space.nvec.ravel().tolist(), strict=True)
            return tf.concat([tf.one_hot(column, n) for column, n in columns], axis=1)
        if name in self._statistics:
            shift, scale, _ = self._statistics[name]
            value = (tf.cast(value, shift.dtype) - shift.value) * scale.value
            value = tf.clip_by_value(value, -_CLIP, _CLIP)
        value = tf.cast(value, tf.float32)
        if is_image(space):
            return value * (1 / 255)
        return value if space.shape else value[:, None]
