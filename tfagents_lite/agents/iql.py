"""Implicit Q-learning."""

from typing import Any

import tensorflow as tf

from tfagents_lite.agents.agent import Agent
from tfagents_lite.configs.iql import IQLConfig
from tfagents_lite.configs.signatures import takes
from tfagents_lite.core.tensors import total
from tfagents_lite.core.transition import Batch
from tfagents_lite.losses.offline import advantage_weights, expectile_loss
from tfagents_lite.networks.action_features import ActionFeatures
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.critics import Critics, without
from tfagents_lite.policies.stochastic import stochastic_policy
from tfagents_lite.training.algorithm import Algorithm
from tfagents_lite.training.extra_losses import loss_terms
from tfagents_lite.training.hooks import Valuing


class IQLAlgorithm(Algorithm):
    """IQL (Kostrikov et al., 2022), which never evaluates an action that is not in the data.

    Unlike the paper, it divides the advantages by their standard deviation, so that one setting
    suits rewards of any scale.
    """

    config_class = IQLConfig
    metric_names = ("critic_loss", "q_value", "value_loss", "actor_loss")

    config: IQLConfig
    feed: Any

    def build(self, networks: NetworkBuilder) -> None:
        self._shown = ActionFeatures(self.spaces)
        self.policy = stochastic_policy(networks, self.config)
        self.critics = Critics(networks.twin_critics(self._shown.size), self.make_optimizer)
        # A critic that is shown no action, so that any critic_network serves for it too
        self.value = networks.critics(self._shown.size, 1)
        self.optimizer, self.value_optimizer = (
            self.make_optimizer(without(model.trainable_variables, self.critics.network.variables))
            for model in (self.policy, self.value)
        )
        self._valuing = Valuing(
            lambda observation, _: self._value_of(self.encoder(observation)),
            lambda: {"value": self.value},
        )
        self.feed = self.make_replay()

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        config, action = self.config, self._shown(batch.action)
        features, next_features = map(self.encoder, (batch.observation, batch.next_observation))

        taken = tf.reduce_min(self.critics.target_values(features, action), axis=1)
        with tf.GradientTape() as tape:
            advantage = taken - self._value_of(features, training=True)
            value_loss = tf.reduce_mean(batch.weight * expectile_loss(advantage, config.expectile))
            value_loss += total(self.value.losses)
        self.value_optimizer.minimize(value_loss, tape)

        target = batch.reward + batch.discount * self._value_of(next_features)
        error, metrics = self.critics.regress(
            features, action, target, batch.weight, lambda: loss_terms(self, batch, "critic")
        )
        self.critics.target.follow(config.target_update_rate)
        self.feed.buffer.update_priorities(batch.index, error)

        weight = batch.weight * advantage_weights(advantage, config.advantage_weight)
        with tf.GradientTape() as tape:
            likelihood = self.policy.distribution(batch.observation, True).log_prob(batch.action)
            actor_loss = self.policy.penalty() - tf.reduce_mean(weight * likelihood)
            actor_loss += loss_terms(self, batch)
        self.optimizer.minimize(actor_loss, tape)
        return metrics | {"value_loss": value_loss, "actor_loss": actor_loss}

    def _value_of(self, features: list[tf.Tensor], training: bool = False) -> tf.Tensor:
        nothing = tf.zeros((tf.shape(features[0])[0], self._shown.size))
        return self.value([*features, nothing], training=training)[:, 0]


class IQL(IQLAlgorithm, Agent):
    """Implicit Q-learning, for a log of episodes."""

    @takes(IQLConfig)
    def __init__(self, *env: Any, **settings: Any):
        super().__init__(*env, **settings)
