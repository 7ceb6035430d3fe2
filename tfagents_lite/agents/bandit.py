"""Contextual bandits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
from gymnasium.spaces import Discrete

from tfagents_lite.agents.agent import Agent
from tfagents_lite.buffers.feeds import TrajectoryFeed
from tfagents_lite.buffers.log import MixedFeed
from tfagents_lite.configs.algorithms import BanditConfig
from tfagents_lite.configs.offline import learns_from_log
from tfagents_lite.configs.signatures import takes
from tfagents_lite.core.spaces import Observation
from tfagents_lite.core.state import stored_as
from tfagents_lite.core.tensors import merge_time
from tfagents_lite.losses.policies import weighted_mean
from tfagents_lite.networks.arms import ARM_FEATURES
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.encoder import ObservationEncoder
from tfagents_lite.policies.bandit import BanditPolicy, bandit_policy
from tfagents_lite.training.algorithm import extras_of, with_probability
from tfagents_lite.training.ask_tell.decisions import AS_ASKED, Decision
from tfagents_lite.training.drivers import AtOnce, LogThenCaller
from tfagents_lite.training.extra_losses import loss_terms
from tfagents_lite.training.replays import log_of
from tfagents_lite.training.run import run_of

_NUMBERS_AT_ONCE = 2**20


class Bandit(Agent):
    """Learns what each arm pays at once, so it suits decisions that do not affect later ones.

    Its methods are linear Thompson sampling, LinUCB, and a network with inverse-gap weighting.
    An entry `arm_features` of the observation, with a row for each arm, lets the arms share what
    they learn. After `fit` on a log, it goes on through `ask` and `tell`.
    """

    config_class = BanditConfig
    action_spaces = (Discrete,)

    config: BanditConfig
    policy: BanditPolicy
    feed: Any
    _driver: Any = stored_as("_driver")

    @takes(BanditConfig)
    def __init__(self, *env: Any, **settings: Any):
        super().__init__(*env, **settings)

    def make_encoder(self, usual: ObservationEncoder) -> ObservationEncoder:
        """The arms share their statistics. The linear forms scale their prior, and no input."""
        linear = self.config.method != "neural"
        if not (linear or ARM_FEATURES in self.spaces.leaves):
            return usual
        own = {"normalize": self.config.normalize_observations and not linear}
        return ObservationEncoder.from_config(usual.get_config() | own | {"pooled": [ARM_FEATURES]})

    def build(self, networks: NetworkBuilder) -> None:
        config, spaces = self.config, self.spaces
        self.policy = bandit_policy(networks, config)
        self.optimizer = self.make_optimizer(self.policy.trainable_variables)  # idle, if linear
        if config.method != "neural":
            self.feed = TrajectoryFeed.of_rollouts(config, spaces, 1, extras_of(self))
            if learns_from_log(config):
                self._log, self._driver = log_of(run_of(self)), AtOnce(self._learn_log)
        elif learns_from_log(config) or config.log_share:
            self.feed = MixedFeed(config, spaces, self.clock, log_of(run_of(self)))
            self._driver = LogThenCaller() if learns_from_log(config) else None
        else:
            self.feed = self.make_replay()

    def tell(
        self,
        decision: Decision,
        reward: Any,
        next_observation: Any = None,
        terminated: Any = True,
        truncated: Any = False,
        info: Any = None,
        *,
        action_mask: Any = None,
    ) -> None:
        """Learn what a decision paid, however late and in any order. Nothing else is needed."""
        super().tell(decision, reward, AS_ASKED, terminated=True, info=info)

    @with_probability(lambda self, observation, arm: self.policy.probability_of(observation, arm))
    def explore(self, observation: Observation) -> tf.Tensor:
        return super().explore(observation)

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        if self.config.method == "neural":
            return {"loss": self._regress(batch)}
        batch = merge_time(batch)
        rounds = (self.encoder(batch.observation), batch.action, batch.reward, batch.weight)
        return {"loss": self.policy.network.learn(*rounds)}

    def _regress(self, batch: Any) -> tf.Tensor:
        rounds = self.feed.buffer.added + len(run_of(self).log or ())
        target = self.policy.head.standardized(batch.reward, batch.weight > 0, rounds)
        with tf.GradientTape() as tape:
            outputs = self.policy.scores(batch.observation, training=True)
            error = target - tf.reduce_sum(outputs * tf.one_hot(batch.action, outputs.shape[1]), 1)
            loss = weighted_mean(tf.square(error), batch.weight) + self.policy.penalty()
            loss += loss_terms(self, batch)
        self.optimizer.minimize(loss, tape)
        self.feed.buffer.update_priorities(batch.index, error)
        return loss

    def _learn_log(self) -> None:
        log, shapes = self._log, self.encoder.feature_shapes
        count = max(_NUMBERS_AT_ONCE // sum(map(np.prod, shapes)), 1)

        def batches() -> Iterator[Any]:
            for start in range(0, len(log), count):
                batch = log.gather(tf.range(start, min(start + count, len(log)), dtype=tf.int64))
                yield self.encoder(batch.observation), batch.action, batch.reward

        self.policy.network.learn_all(batches())
