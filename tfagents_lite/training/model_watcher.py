"""Notice what the user changes on an agent's Keras models between two calls."""

import zlib
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfagents_lite.backend.keras_internals import layers_of
from tfagents_lite.core import state
from tfagents_lite.errors import InputError
from tfagents_lite.networks.encoder import ObservationEncoder
from tfagents_lite.networks.own.models import set_trainable, switches_of
from tfagents_lite.networks.target import TargetNetwork
from tfagents_lite.policies.policy import Policy


class ModelWatcher:
    """As a part of a checkpoint, it holds what is frozen."""

    def __init__(self, agent: state.Stateful):
        self._agent = agent
        # One that was not built yet will gain its weights when it is first called.
        self._built = [(x, _members(x)) for x in self._models().values() if _is_built(x)]
        self._rates = [(each, _has_schedule(each)) for each in self._optimizers()]
        self._checksums: dict[int, int] = {}

    def form(self) -> list[Any]:
        """All that a traced graph has taken for granted, such as a layer's rate of dropout."""
        for model, members in self._built:
            if _members(model) != members:
                raise InputError(
                    "A model has gained or lost layers or weights since the agent was made, and "
                    "the optimiser is made for those it had. Make a new agent of it."
                )
        if any(_has_schedule(optimizer) != had for optimizer, had in self._rates):
            raise InputError(
                "A schedule cannot be set later. Give it to the agent as learning_rate."
            )
        inside = (x for model in self._models().values() for x in layers_of(model))
        layers = {id(layer): layer for layer in inside if not isinstance(layer, Policy)}.values()
        return [
            *((layer.trainable, _attributes(layer)) for layer in layers),
            *((id(optimizer), _attributes(optimizer)) for optimizer in self._optimizers()),
            *((w.trainable, id(w.regularizer), id(w.constraint)) for w in self._weights()),
        ]

    def note_weights(self) -> None:
        self._checksums = {id(weight): _checksum(weight) for weight in self._weights()}

    def forget_weights(self) -> None:
        """While training changes them."""
        self._checksums = {}

    def adopt_weights(self) -> bool:
        """Give targets and statistics the weights set since they were noted, if any were."""
        noted = self._checksums
        changed = {
            id(w) for w in self._weights() if id(w) in noted and noted[id(w)] != _checksum(w)
        }
        if changed:
            for target in state.find(self._agent, TargetNetwork).values():
                for variable, source in zip(target.variables, target.sources, strict=True):
                    if id(source) in changed:
                        variable.assign(source.value)
            for encoder in state.find(self._agent, ObservationEncoder).values():
                encoder.adopt_statistics(lambda weight: id(weight) in changed)
            self.note_weights()
        return bool(changed)

    def snapshot(self) -> state.Arrays:
        return {
            name: np.array([switch.trainable for switch in switches_of(model)], bool)
            for name, model in self._models().items()
        }

    def restore(self, arrays: state.Arrays) -> None:
        for name, model in self._models().items():
            if len(arrays.get(name, ())) == len(switches := switches_of(model)):
                set_trainable(switches, arrays.get(name, ()))

    def _models(self) -> dict[str, keras.Layer]:
        return state.find(self._agent, keras.Layer)

    def _optimizers(self) -> list[keras.Optimizer]:
        return list(state.find(self._agent, keras.Optimizer).values())

    def _weights(self) -> list[Any]:
        return list({id(w): w for model in self._models().values() for w in model.weights}.values())


def _is_built(model: keras.Layer) -> bool:
    return all(layer.built for layer in layers_of(model) if isinstance(layer, keras.Model))


def _has_schedule(optimizer: keras.Optimizer) -> bool:
    return not isinstance(optimizer.learning_rate, keras.Variable)


def _attributes(thing: object) -> list[Any]:
    return [_plain(value) for name, value in vars(thing).items() if not name.startswith("_")]


def _members(model: keras.Layer) -> list[int]:
    return list(map(id, [*layers_of(model), *model.weights]))


def _checksum(tensor: Any) -> int:
    return zlib.crc32(np.asarray(tensor).tobytes())


def _plain(value: Any) -> Any:
    if isinstance(value, bool | int | float | str):
        return repr(value)
    if isinstance(value, np.ndarray) or (isinstance(value, tf.Tensor) and hasattr(value, "numpy")):
        return _checksum(value)
    return id(value) if callable(value) else None
