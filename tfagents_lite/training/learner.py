"""The half of an agent that an algorithm writes, and that training calls."""

import abc
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import tensorflow as tf
from gymnasium import Space

from tfagents_lite.buffers.feeds import Feed
from tfagents_lite.configs.base import Config
from tfagents_lite.core.clock import Clock
from tfagents_lite.core.spaces import Observation, Spaces
from tfagents_lite.core.state import Stateful, stored_as
from tfagents_lite.core.transition import Transition
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.encoder import ObservationEncoder
from tfagents_lite.policies.policy import Policy
from tfagents_lite.training import optimizers
from tfagents_lite.training.evaluation import Evaluation

if TYPE_CHECKING:
    from tfagents_lite.training.run import Run


class Learner(Stateful, abc.ABC):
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

    _tfl_run: "Run" = stored_as("_run")  # all the rest, so that a subclass may use any other name

    def __init_subclass__(cls, **arguments: Any):
        super().__init_subclass__(**arguments)
        if "make_optimizer" in vars(cls):  # it may return any Keras optimiser
            cls.make_optimizer = optimizers.equipping(cls.make_optimizer)  # type: ignore[method-assign]

    @abc.abstractmethod
    def build(self, networks: NetworkBuilder) -> None:
        """Set `policy`, `optimizer` and `feed`, and make any other state, hooks and driver."""

    @abc.abstractmethod
    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        """Learn from one batch, and return a scalar for each of `metric_names`."""

    def make_optimizer(self, variables: Sequence[Any], learning_rate: float | None = None) -> Any:
        """The optimiser that the settings describe, for these variables. It has `minimize`."""
        return optimizers.make(variables, learning_rate, self.config, self.clock)

    def explore(self, observation: Observation) -> tf.Tensor:
        """The actions to try in training, in the agent's units."""
        return self.policy.sample_action(observation, self.clock.step_seed("explore"))

    def observe(self, transition: Transition) -> None:
        """Store one step of every environment."""
        run = run_of(self)
        for hook in run.hooks:
            transition = hook.after_step(transition)
        if self.config.clip_rewards:
            transition = transition._replace(reward=tf.clip_by_value(transition.reward, -1, 1))
        if self.config.normalize_rewards:
            run.reward_scale.update(transition)
        self.feed.add(transition)

    def learn(self, batch: Any) -> dict[str, tf.Tensor]:
        """Use what the feed handed out. Replace this to make several `train_step`s of it."""
        return self.train_step(batch)

    def figures(self) -> dict[str, float]:
        """More columns for each row of metrics.csv, computed outside the graph."""
        return {}

    # Two of the user's verbs, which training calls too

    @abc.abstractmethod
    def evaluate(self, episodes: int, seed: int) -> Evaluation: ...

    @abc.abstractmethod
    def export(self, path: str | os.PathLike[str]) -> Path: ...


def with_chances(chance_of: Callable[..., Any]) -> Callable[[Any], Any]:
    """Tell `ask` how likely the actions of an `explore` are. Whoever replaces it loses that."""

    def mark(explore: Any) -> Any:
        explore.chance_of = chance_of
        return explore

    return mark


def run_of(agent: Learner) -> "Run":
    return agent._tfl_run
