"""Call a user's models on a network's symbolic inputs, and add the layer that they lack."""

import contextlib
import itertools
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import keras
from keras import layers

from tfagents_lite.core import seeds
from tfagents_lite.core.spaces import Spaces
from tfagents_lite.errors import InputError, first_line
from tfagents_lite.networks import picks
from tfagents_lite.networks.mlp import DenseLayers
from tfagents_lite.networks.own import defaults, ending, inputs, models
from tfagents_lite.networks.own.inputs import joined
from tfagents_lite.networks.own.models import OwnModels


class Observed(NamedTuple):
    """A network's symbolic inputs, and what the torso makes of them if there is one."""

    inputs: list[Any]
    torso: Any
    more: tuple[Any, ...] = ()  # the last of the inputs, which are no part of the encoder's output


class ModelCaller:
    """The context of a `NetworkBuilder`, at whose end every model given must have been used."""

    def __init__(
        self, spaces: Spaces, own: OwnModels, ours: DenseLayers, weights: Iterator[int], seed: int
    ):
        self._spaces, self._own, self._layers, self._seeds = spaces, own, ours, weights
        self._own_seeds = (seeds.derive(seed, "own", n) for n in itertools.count())
        self._unused = {n for n in ("torso", "critic_network") if getattr(own, n) is not None}

    def open(self) -> None:
        self._context = contextlib.ExitStack()
        self._users_defaults = self._context.enter_context(defaults.under(defaults.Defaults()))

    def close(self, failed: bool) -> None:
        self._context.close()
        if self._unused and not failed:
            raise InputError(f"This agent has no use for {min(self._unused)}. Drop it.")

    def critic(self, observed: Observed, other: Any, size: int) -> Any:
        """The outputs of a new `critic_network`, in the first form of input that it takes."""
        model = self._new_critic()
        if other is None:
            forms = [(self.whole(model, observed),)]
        else:
            forms = inputs.pairings(model, lambda x: self._part(model, x, observed), other)
        for given in forms[:-1]:
            with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
                return self.completed("critic_network", model, given, size)
            model = self._new_critic()  # the last may be half built
        return self.completed("critic_network", model, forms[-1], size)

    def _new_critic(self) -> keras.Layer:
        example, make = self._own.critic_network, self._own.new_critic
        with self._as_the_user():
            model = make() if make else models.cloned(example)
        if model is example:
            raise InputError("critic_network must return a new model each time that it is called.")
        model.name = f"{model.name}_{next(self._own_seeds)}"  # a model's layers need distinct ones
        return model

    def whole(self, model: keras.Layer, observed: Observed) -> Any:
        """The observation, in the form that the model takes as its only argument."""
        declared = inputs.declared_by(model)
        one = declared is not None and inputs.takes_one(model)
        return self._part(model, declared[0] if one else declared, observed)

    def _part(self, model: keras.Layer, declared: Any, observed: Observed) -> Any:
        if observed.torso is not None:
            return observed.torso
        return inputs.observation_for(model, declared, observed.inputs, self._spaces)

    def completed(
        self, role: str, model: keras.Layer, given: tuple[Any, ...], size: int, gain: float = 1.0
    ) -> Any:
        """The model's `size` outputs, through a linear layer of ours unless it ends in one."""
        outputs = self.call(role, model, given)
        if None in outputs.shape[1:]:
            return self._of_each_item(outputs, size // self._spaces.choices[0], gain)
        features = joined([outputs])
        if features.shape[-1] != size or self._layers.kind is not layers.Dense:  # noise needs ours
            complete = False
        elif self._own.rules == 1:
            complete = ending.declares_linear(model)
        elif ending.gives_probabilities(model, given):
            raise InputError(
                f"{role} must give logits or values, not probabilities. Drop its softmax."
            )
        else:
            complete = ending.ends_linear(model, given)
        return features if complete else self._layers.dense(features, size, gain=gain)

    def _of_each_item(self, outputs: Any, each: int, gain: float) -> Any:
        """From the user's score [B, N] or features [B, N, W] of each item that may be picked."""
        rows = outputs[:, :, None] if outputs.ndim == 2 else outputs
        complete = rows.shape[2] == each and self._layers.kind is layers.Dense
        return picks.Unrolled()(rows if complete else self._layers.dense(rows, each, gain=gain))

    def call(self, role: str, model: keras.Layer, given: tuple[Any, ...]) -> Any:
        """The model's one output. `role` is the setting that it was given as."""
        self._context.enter_context(models.thawed(model))
        models.seed_initializers(model, self._seeds)
        try:
            with self._as_the_user():
                outputs = model(*given)
        except (ValueError, TypeError, RuntimeError, IndexError, AttributeError) as error:
            shapes = " and ".join(str(x.shape) for x in keras.tree.flatten(given))
            raise InputError(
                f"{role} must take encoded inputs of shape {shapes}: {first_line(error)}."
            ) from error
        if not isinstance(outputs, keras.KerasTensor):
            raise InputError(f"{role} must return one tensor, got a {type(outputs).__name__}.")
        picks = role == "network" and self._spaces.picks and not self._spaces.nests_actions
        if None in outputs.shape[1:] and not picks:
            raise InputError(
                f"{role} must give a fixed number of outputs, got shape {outputs.shape}. Pool "
                "over a set's items, whose number varies."
            )
        models.place_variables(model)
        models.seed_dropout(model, self._seeds)
        if role == "critic_network" and not self._own.new_critic:
            models.copy_frozen(self._own.critic_network, model)
        self._unused.discard(role)
        return outputs

    @contextlib.contextmanager
    def _as_the_user(self) -> Iterator[None]:
        with defaults.under(self._users_defaults), models.seeded(next(self._own_seeds)):
            yield
