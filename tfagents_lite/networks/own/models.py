"""Seed, copy, thaw and move a user's model."""

import contextlib
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from tfagents_lite.backend.keras_internals import layers_of, reallocate
from tfagents_lite.core import devices, files
from tfagents_lite.errors import InputError, first_line


class OwnModels(NamedTuple):
    """The Keras models that the user has given. `new_critic` makes more like `critic_network`.

    `rules` is the format version under which the run began. In version 1 a model never got raw
    integers, and its last layer alone said how it ends. Before 3, `layer_norm` reached a
    picture's convolutions. Its weights fit no other rules.
    """

    network: keras.Layer | None = None
    torso: keras.Layer | None = None
    critic_network: keras.Layer | None = None
    new_critic: Callable[[], keras.Layer] | None = None
    rules: int = files.FORMAT_VERSION


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed Python's generator, from which Keras seeds each initialiser that has no seed."""
    before = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(before)


def seed_initializers(model: keras.Layer, seeds: Iterator[int]) -> None:
    """Seed the weights that are yet to be made, where the user has not."""
    for name, value in () if model.built else list(vars(model).items()):
        config = value.get_config() if isinstance(value, keras.Initializer) else {}
        if "seed" in config and config["seed"] is None:
            setattr(model, name, value.from_config(config | {"seed": next(seeds)}))
    for layer in layers_of(model, recursive=False)[1:]:
        seed_initializers(layer, seeds)


def seed_dropout(model: keras.Layer, seeds: Iterator[int]) -> None:
    for variable in model.variables:
        if variable.name == "seed_generator_state":
            variable.assign(np.array([next(seeds), 0], variable.dtype))


def cloned(model: keras.Layer) -> keras.Layer:
    """Return a model of the same architecture with new weights."""

    def unseeded(config: Any) -> Any:  # or every copy would start alike
        if not isinstance(config, dict):
            return config
        return {key: None if key == "seed" else unseeded(each) for key, each in config.items()}

    def like(layer: keras.Layer) -> keras.Layer:
        if isinstance(layer, keras.layers.Lambda):  # it has no weights, and no safe config
            return layer
        return type(layer).from_config(unseeded(layer.get_config()))

    try:
        if isinstance(model, keras.Sequential | keras.Function):
            return keras.models.clone_model(model, clone_function=like, recursive=True)
        return like(model)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InputError(
            f"Keras cannot clone critic_network: {first_line(error)}. Give a function for it."
        ) from error


def copy_frozen(source: keras.Layer, copy: keras.Layer) -> None:
    if source.weights:
        for given, weight in zip(source.weights, copy.weights, strict=True):
            if not given.trainable:
                weight.assign(given.numpy())
        refresh(copy)


def switches_of(model: keras.Layer) -> list[Any]:
    """Return the layers and the weights that can be frozen, each before what it holds."""
    return [layer for layer in layers_of(model) if layer.weights] + model.weights


def set_trainable(switches: Sequence[Any], flags: Sequence[Any]) -> None:
    # Twice: setting a layer's sets all within it, and a layer may lie within several.
    for switch, flag in 2 * list(zip(switches, flags, strict=True)):
        if switch.trainable != flag:
            switch.trainable = bool(flag)


@contextlib.contextmanager
def thawed(model: keras.Layer) -> Iterator[None]:
    """Unfreeze a model for a while, so that new optimisers cover what may be unfrozen later."""
    wanted = {id(each): each.trainable for each in (*layers_of(model), *model.weights)}
    for layer in layers_of(model):  # Keras does not hand down a constructor's trainable=False
        if not layer.trainable and all(each.trainable for each in layers_of(layer)[1:]):
            wanted |= dict.fromkeys(map(id, (*layers_of(layer), *layer.weights)), False)
    for flag in (False, True):  # nor a flag that is set to what it was
        model.trainable = flag
    try:
        yield
    finally:
        for layer in layers_of(model)[::-1]:  # what was made meanwhile follows its layer
            for each in (*layers_of(layer), *layer.weights) if id(layer) in wanted else ():
                wanted.setdefault(id(each), wanted[id(layer)])
        switches = [*layers_of(model), *model.weights]
        set_trainable(switches, [each.trainable and wanted[id(each)] for each in switches])


def place_variables(model: keras.Layer) -> None:
    """Move a model's variables to the agent's device, in a form that a gradient tape watches."""
    unfit = [
        variable
        for variable in model.variables
        if not variable.value.device.endswith(devices.chosen())
        or variable.trainable > variable.value.trainable
    ]
    for variable in unfit:
        reallocate(variable)
    if unfit:
        refresh(model)
        for layer in layers_of(model):
            if isinstance(layer, keras.Model):  # these graphs hold the variables that are gone
                layer.train_function = layer.test_function = layer.predict_function = None


def refresh(model: keras.Layer) -> None:
    """Update layers such as Normalization, which compute from copies of their variables."""
    for layer in layers_of(model):
        if layer.built and hasattr(layer, "finalize_state"):
            layer.finalize_state()
