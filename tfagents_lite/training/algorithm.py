"""An algorithm: networks, how it explores, and how it learns. It knows no environment or folder."""

import abc
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeVar

import keras
import tensorflow as tf
from gymnasium import Space

from tfagents_lite.backend.keras_internals import variables_of
from tfagents_lite.buffers.feeds import Extras, Feed, ReplayFeed
from tfagents_lite.configs.base import Config
from tfagents_lite.core import state
from tfagents_lite.core.actions import require_served
from tfagents_lite.core.clock import Clock
from tfagents_lite.core.spaces import Observation, Spaces
from tfagents_lite.core.transition import Transition
from tfagents_lite.errors import InputError
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.encoder import ObservationEncoder
from tfagents_lite.networks.normalizers import RewardScale
from tfagents_lite.networks.own.models import OwnModels
from tfagents_lite.policies.policy import Policy
from tfagents_lite.training import optimizers
from tfagents_lite.training.hooks import Hook
from tfagents_lite.training.metrics import UpdateMetrics

_Kind = TypeVar("_Kind")


class Context:
    """What an algorithm is told beside its spaces and its config, and shares with its trainer.

    Attributes:
        first_hooks: They come before those in the algorithm's attributes, and `hooks` after.
        terms_in_use: The extra losses that a traced loss has taken in.
        weight_averaging: The last share of training over which the policy is averaged.
    """

    def __init__(self, config: Config, models: OwnModels | None = None, hooks: Sequence[Hook] = ()):
        self.models, self.hooks = models or OwnModels(), list(hooks)
        self.first_hooks: list[Hook] = []
        self.time_limit: int | None = None
        self.global_state_size, self.weight_averaging = 0, 0.0
        self.metrics, self.terms_in_use = UpdateMetrics(), set[str]()
        self.reward_scale = RewardScale(config.num_envs, config.discount)


class Algorithm(state.Stateful, abc.ABC):
    """`train_step`, `explore`, `observe` and `learn` are traced into a graph, without AutoGraph."""

    config_class: ClassVar[type[Config]] = Config
    action_spaces: ClassVar[tuple[type[Space], ...]] = (Space,)
    metric_names: tuple[str, ...] = ("loss",)  # the keys that train_step returns

    # There to be read
    config: Any  # of `config_class`, so that a subclass need not restate its type
    spaces: Spaces
    clock: Clock
    encoder: ObservationEncoder

    # Set by `build`
    policy: Policy
    optimizer: Any
    feed: Feed

    def __init_subclass__(cls, **arguments: Any):
        super().__init_subclass__(**arguments)
        if "make_optimizer" in vars(cls):  # it may return any Keras optimiser
            cls.make_optimizer = optimizers.equipping(cls.make_optimizer)  # type: ignore[method-assign]

    def __init__(self, spaces: Spaces, config: Config, context: Context | None = None):
        require_served(type(self).__name__, self.action_spaces, spaces.action)
        self.spaces, self.config, self.clock = spaces, config, Clock(config.seed, config.steps)
        self._tfl_context = context = context or Context(config)
        with NetworkBuilder(spaces, config, context.models) as networks:
            self.encoder = networks.encoder = self.make_encoder(networks.encoder)
            self.encoder.trainable = not config.encoder_is_frozen
            for hook in context.hooks:
                hook.build(self)
            self.build(networks)
            _complete(self)

    @abc.abstractmethod
    def build(self, networks: NetworkBuilder) -> None:
        """Set `policy`, `optimizer` and `feed`, and make any other state, hooks and driver."""

    @abc.abstractmethod
    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        """Learn from one batch, and return a scalar for each of `metric_names`."""

    def make_encoder(self, usual: ObservationEncoder) -> ObservationEncoder:
        """What turns raw observations into the networks' inputs, in training and in the export."""
        return usual

    def make_replay(self) -> Any:
        """The replay that the settings describe, with the columns of the hooks so far."""
        return ReplayFeed(self.config, self.spaces, self.clock, extras=extras_of(self))

    def make_optimizer(self, variables: Sequence[Any], learning_rate: float | None = None) -> Any:
        """The optimiser that the settings describe, for these variables. It has `minimize`."""
        return optimizers.make(variables, learning_rate, self.config, self.clock)

    def explore(self, observation: Observation) -> tf.Tensor:
        """The actions to try in training, in the agent's units."""
        return self.policy.sample_action(observation, self.clock.step_seed("explore"))

    def observe(self, transition: Transition) -> None:
        """Store one step of every environment."""
        for hook in hooks_of(self):
            transition = hook.after_step(transition)
        if self.config.clip_rewards:
            transition = transition._replace(reward=tf.clip_by_value(transition.reward, -1, 1))
        if self.config.normalize_rewards:
            context_of(self).reward_scale.update(transition)
        self.feed.add(transition)

    def learn(self, batch: Any) -> dict[str, tf.Tensor]:
        """Use what the feed handed out. Replace this to make several `train_step`s of it."""
        return self.train_step(batch)

    def figures(self) -> dict[str, float]:
        """More columns for each row of metrics.csv, computed outside the graph."""
        return {}


def with_probability(probability_of: Callable[..., Any]) -> Callable[[Any], Any]:
    """Attach the behaviour policy's action probability to `explore`.

    If a subclass overrides `explore`, `Decision.probability` is None.
    """

    def mark(explore: Any) -> Any:
        explore.probability_of = probability_of
        return explore

    return mark


def context_of(algorithm: Algorithm) -> Context:
    return algorithm._tfl_context


def hooks_of(algorithm: Algorithm) -> list[Hook]:
    context = context_of(algorithm)
    return [*context.first_hooks, *held_by(algorithm, Hook), *context.hooks]


def extras_of(algorithm: Algorithm) -> Extras:
    """The columns that its hooks add to each transition."""
    return {name: spec for hook in hooks_of(algorithm) for name, spec in hook.extras.items()}


def held_by(algorithm: Algorithm, kind: type[_Kind]) -> list[_Kind]:
    """In its attributes, or in lists and dicts there."""
    found = []
    for value in vars(algorithm).values():
        inside = value.values() if isinstance(value, dict) else [value]
        found += [x for x in (value if type(value) is list else inside) if isinstance(x, kind)]
    return found


def _complete(algorithm: Algorithm) -> None:
    for name in ("policy", "optimizer"):
        if not hasattr(algorithm, name):
            raise InputError(f"{type(algorithm).__name__}.build must set self.{name}.")
    if not hasattr(algorithm.optimizer, "minimize"):  # one of Keras's own, set in place of ours
        others = state.find(algorithm, keras.Optimizer).values()
        taken = {id(variable) for each in others for variable in variables_of(each)}
        models = state.find(algorithm, keras.Layer).values()
        free = {
            id(v): v for model in models for v in model.trainable_variables if id(v) not in taken
        }
        optimizers.equip(algorithm.optimizer, list(free.values()))
