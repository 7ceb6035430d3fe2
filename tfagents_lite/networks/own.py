"""Fit a user's own Keras model into an agent."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np

from tfagents_lite.errors import InputError

_ACTIVATION_LAYERS = (
    keras.layers.ReLU,
    keras.layers.LeakyReLU,
    keras.layers.ELU,
    keras.layers.PReLU,
)


def layers_of(model: keras.Layer) -> Iterator[keras.Layer]:
    """A model and its layers, those of nested models included, in order."""
    yield model
    for layer in getattr(model, "layers", ()):
        yield from layers_of(layer)


def ends_linear(model: keras.Layer) -> bool:
    """Whether a model's outputs can serve as values or logits as they are."""
    *_, last = layers_of(model)
    activation = getattr(last, "activation", None)
    if isinstance(last, keras.layers.Softmax) or activation is keras.activations.softmax:
        raise InputError("network must give logits or values, not probabilities. Drop its softmax.")
    linear = activation in (None, keras.activations.linear)
    return linear and not isinstance(last, _ACTIVATION_LAYERS)


def seed_initializers(model: keras.Layer, seeds: Iterator[int]) -> None:
    """Seed the weights that are yet to be made, where the user has not."""
    for layer in layers_of(model):
        for name, value in () if layer.built else list(vars(layer).items()):
            config: dict[str, Any] = (
                value.get_config() if isinstance(value, keras.Initializer) else {}
            )
            if "seed" in config and config["seed"] is None:
                setattr(layer, name, value.from_config(config | {"seed": next(seeds)}))


def seed_dropout(model: keras.Layer, seeds: Iterator[int]) -> None:
    for variable in model.variables:
        if variable.name == "seed_generator_state":
            variable.assign(np.array([next(seeds), 0], variable.dtype))


def refresh(model: keras.Layer) -> None:
    """After a restore: layers such as Normalization compute from copies of their variables."""
    for layer in layers_of(model):
        if hasattr(layer, "finalize_state"):
            layer.finalize_state()
