"""The private names of Keras that the toolkit relies on."""

from typing import Any

import keras

from tfagents_lite.errors import needing_internals


def layers_of(model: keras.Layer, *, recursive: bool = True) -> list[keras.Layer]:
    """A model, and after it the layers inside it. `Model.layers` would omit a custom layer's."""
    with needing_internals("Looking into a model", "keras"):
        return model._flatten_layers(recursive=recursive)


def reallocate(variable: keras.Variable) -> None:
    """Make its storage anew, on the present device and as trainable as it now is."""
    with needing_internals("Moving a model to the agent's device", "keras"):
        variable._initialize(variable.numpy())


def slot_of(optimizer: keras.Optimizer, variable: Any) -> int:
    """The place of a variable, Keras's or TensorFlow's, among those that it was built with."""
    with needing_internals("Training", "keras"):
        return optimizer._get_variable_index(variable)


def variables_of(optimizer: keras.Optimizer) -> list[keras.Variable]:
    """Those that it was built with."""
    with needing_internals("An optimiser of your own", "keras"):
        return optimizer._trainable_variables


def learning_rate_of(optimizer: keras.Optimizer) -> Any:
    """A variable, a schedule or a function. The public one would be a schedule's value."""
    with needing_internals("An optimiser of your own", "keras"):
        return optimizer._learning_rate


def config_without_rate(optimizer: keras.Optimizer) -> dict[str, Any]:
    """`get_config` would fail on a schedule that has no config."""
    plain = object.__new__(type(optimizer))
    vars(plain).update(vars(optimizer), _learning_rate=None)
    return plain.get_config()


def spares_some_from_decay(optimizer: keras.Optimizer) -> bool:
    return getattr(optimizer, "_exclude_from_weight_decay", None) is not None
