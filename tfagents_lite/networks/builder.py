"""Build an agent's networks from its settings, or around the user's own Keras model."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import keras
from gymnasium.spaces import Box, Dict, Tuple
from keras import layers

from tfagents_lite import seeds
from tfagents_lite.configs.base import Config
from tfagents_lite.errors import InputError, first_line
from tfagents_lite.networks import own
from tfagents_lite.networks.encoder import ObservationEncoder
from tfagents_lite.networks.pixels import cnn_for, convolve
from tfagents_lite.spaces import frames_first, is_image


class NetworkBuilder:
    """Makes models that take the encoder's output. The run's seed seeds every initialiser."""

    def __init__(self, encoder: ObservationEncoder, config: Config, model: keras.Model | None):
        if model is not None and not isinstance(model, keras.Layer):
            raise InputError(f"network must be a Keras 3 model, got {type(model).__name__}.")
        self._encoder, self._config, self._own = encoder, config, model
        self._seeds = (seeds.derive(config.seed, "weights", n) for n in itertools.count())

    def actor(self, size: int, output_gain: float = 1.0) -> keras.Model:
        """The network that chooses actions: the user's if there is one, with `size` outputs.

        A linear layer is added to the user's model unless it ends in one of that width.
        """

        def head(features: Any) -> Any:
            complete = self._own is not None and features.shape[-1] == size
            complete = complete and own.ends_linear(self._own)
            return features if complete else self._dense(features, size, gain=output_gain)

        return self._model("actor", self._own_or_hidden, head)

    def dueling(self, actions: int) -> keras.Model:
        """Action values as a state's value plus advantages of mean zero (Wang et al., 2016)."""

        def head(features: Any) -> Any:
            advantages = self._dense(features, actions)
            centred = advantages - keras.ops.mean(advantages, axis=1, keepdims=True)
            return self._dense(features, 1) + centred

        return self._model("dueling", self._own_or_hidden, head)

    def critic(self) -> keras.Model:
        """A state's value, [B, 1]."""
        return self._model("critic", self._hidden, lambda features: self._dense(features, 1))

    def twin_critics(self, action_size: int) -> keras.Model:
        """Two independent values [B, 2], of the encoder's outputs followed by an action."""
        inputs = [keras.Input(shape) for shape in (*self._encoder.feature_shapes, (action_size,))]
        values = [self._dense(self._hidden(inputs), 1) for _ in range(2)]
        return keras.Model(inputs, layers.Concatenate()(values), name="twin_critics")

    def _model(self, name: str, body: Callable[..., Any], head: Callable[..., Any]) -> keras.Model:
        inputs = [keras.Input(shape) for shape in self._encoder.feature_shapes]
        return keras.Model(inputs, head(body(inputs)), name=name)

    def _own_or_hidden(self, inputs: list[Any]) -> Any:
        return self._hidden(inputs) if self._own is None else self._apply_own(self._own, inputs)

    def _hidden(self, inputs: list[Any]) -> Any:
        """Images pass through a CNN. Hidden layers follow, unless there is nothing but those."""
        spaces, cnn, inputs = self._encoder.spaces, self._config.cnn, list(inputs)
        convolved = 0
        for position, (name, (_, space)) in enumerate(spaces.leaves.items()):
            if name in spaces.pictures or (cnn and is_image(space)):
                inputs[position] = convolve(inputs[position], cnn_for(space, cnn), self._seeds)
                convolved += 1
        if cnn and not convolved:
            raise InputError("cnn needs images: uint8 observations from 0 to 255. Drop it.")
        features = _joined(inputs)
        for units in () if convolved == len(inputs) else self._config.hidden_units:
            features = self._dense(features, units, self._config.activation)
        return features

    def _dense(
        self, features: Any, units: int, activation: str | None = None, gain: float = 1.0
    ) -> Any:
        # Uniform within 1 / sqrt(inputs), biases too: what the published recipes were tuned with.
        limit = gain / math.sqrt(features.shape[-1])
        kernel, bias = (
            keras.initializers.RandomUniform(-limit, limit, next(self._seeds)) for _ in range(2)
        )
        dense = layers.Dense(units, activation, kernel_initializer=kernel, bias_initializer=bias)
        return dense(features)

    def _apply_own(self, model: keras.Model, inputs: list[Any]) -> Any:
        spaces = self._encoder.spaces
        declared = getattr(model, "input", None)
        takes_one = isinstance(model, keras.Sequential) or isinstance(declared, keras.KerasTensor)
        joins = takes_one and isinstance(spaces.observation, Dict | Tuple) and len(inputs) > 1
        given = _joined(inputs) if joins else inputs[0] if takes_one else spaces.unflatten(inputs)
        space = spaces.observation
        if is_image(space) and getattr(model, "input_shape", (None,))[1:] == space.shape:
            given = _as_in_space(inputs[0], space)
        own.seed_initializers(model, self._seeds)
        try:
            outputs = model(given)
        except (ValueError, TypeError, RuntimeError) as error:
            shapes = keras.tree.map_structure(lambda x: str(x.shape), given)
            raise InputError(
                f"network must take encoded observations of shape {shapes}: {first_line(error)}."
            ) from error
        if not isinstance(outputs, keras.KerasTensor):
            raise InputError(f"network must return one tensor, got a {type(outputs).__name__}.")
        own.seed_dropout(model, self._seeds)
        return _joined([outputs])


def _joined(inputs: list[Any]) -> Any:
    flat = [x if len(x.shape) == 2 else layers.Flatten()(x) for x in inputs]
    return flat[0] if len(flat) == 1 else layers.Concatenate()(flat)


def _as_in_space(pixels: Any, space: Box) -> Any:
    """Undo the encoder's move of frames to the last axis, for a model that declares it so."""
    if not frames_first(space) or math.prod(pixels.shape[1:]) != math.prod(space.shape):
        return pixels if len(space.shape) > 2 else pixels[..., 0]
    frames, height, width, *colours = space.shape
    apart = layers.Reshape((height, width, frames, *colours))(pixels)
    return layers.Permute((3, 1, 2, 4)[: len(space.shape)])(apart)
