"""Critics of actions as the settings describe them: how many, of what, and with what target."""

from typing import Any

import tensorflow as tf

from tfagents_lite.configs.base import shared
from tfagents_lite.core.spaces import Observation
from tfagents_lite.core.tensors import counter
from tfagents_lite.core.transition import Batch
from tfagents_lite.losses.quantiles import lowest_shares, quantile_loss
from tfagents_lite.losses.values import squared, twin_target
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.critics import Critics, Metrics
from tfagents_lite.training.hooks import Valuing
from tfagents_lite.training.learner import Learner
from tfagents_lite.training.terms import loss_terms

Inputs = list[tf.Tensor]  # the encoder's outputs, and then an action


class BootstrappedCritics(Critics):
    """The target is the lower of two critics, which among more are drawn at random (Chen et al.,
    2021), or else the pooled quantiles without the highest (Kuznetsov et al., 2020).

    That pessimism can slow a task in which nothing ends an episode (Lee et al., 2025), so it
    may wait for the first batch that holds a termination. Until then the mean stands for it.
    """

    def __init__(self, agent: Learner, networks: NetworkBuilder):
        config, size = agent.config, agent.spaces.action_size
        self._agent, self._count = agent, shared(config, "num_critics")
        self._quantiles = shared(config, "quantiles")
        network = networks.critics(size, self._count, self._quantiles or 1)
        super().__init__(network, agent.make_optimizer, config.critic_learning_rate)
        waits = shared(config, "pessimism") == "after-termination"
        self._terminations = counter() if waits else None

    def values(self, features: list[tf.Tensor], action: tf.Tensor) -> tf.Tensor:
        return self._means(super().values(features, action))

    def target_values(self, features: list[tf.Tensor], action: tf.Tensor) -> tf.Tensor:
        return self._means(super().target_values(features, action))

    def for_actor(self, features: list[tf.Tensor], action: tf.Tensor) -> tf.Tensor:
        """What an actor climbs [B]."""
        values = self.values(features, action)
        return self._if_pessimistic(self._joined(values), tf.reduce_mean(values, axis=1))

    def learn(
        self, batch: Batch, now: Inputs, then: Inputs, bonus: Any = 0.0
    ) -> tuple[tf.Tensor, Metrics]:
        """Step towards the reward and the value of `then` plus `bonus`. See `regress`."""
        config = self._agent.config
        if self._terminations is not None:
            self._terminations.assign_add(tf.math.count_nonzero(batch.discount == 0))
        has_target = shared(config, "target_critics")
        if has_target and not shared(config, "batch_norm"):
            later = self.target(then)

            def judge() -> Any:
                return self._judge(batch, self.network(now, training=True), later, bonus)

        else:
            # As one batch, so that its statistics fit both halves (Bhatt et al., 2024). A target
            # takes it too: with running statistics, its values drift apart and diverge.
            both = [tf.concat(pair, axis=0) for pair in zip(now, then, strict=True)]
            later = tf.split(self.target(both, training=True), 2)[1] if has_target else None

            def judge() -> Any:
                outputs, own = tf.split(self.network(both, training=True), 2)
                return self._judge(batch, outputs, later if has_target else own, bonus)

        return self.descend(judge, batch.weight, lambda: loss_terms(self._agent, batch, "critic"))

    def valuing(self) -> Valuing:
        def value(observation: Observation, action: tf.Tensor) -> tf.Tensor:
            return self._joined(self.values(self._agent.encoder(observation), action))

        return Valuing(value, lambda: {"critics": self.network})

    def move_target(self) -> None:
        if shared(self._agent.config, "target_critics"):
            self.target.follow(self._agent.config.target_update_rate)

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"terminations": self._terminations}

    def _joined(self, values: tf.Tensor) -> tf.Tensor:
        twins = self._count == 2 and not self._quantiles
        return (tf.reduce_min if twins else tf.reduce_mean)(values, axis=1)

    def _if_pessimistic(self, lower: tf.Tensor, otherwise: Any) -> tf.Tensor:
        if self._terminations is None:
            return lower
        return tf.where(self._terminations > 0, lower, otherwise)

    def _judge(self, batch: Batch, outputs: tf.Tensor, later: tf.Tensor, bonus: Any) -> Any:
        if not self._quantiles:
            if self._count > 2:
                seed = self._agent.clock.update_seed("critics")
                draws = tf.random.stateless_uniform([self._count], seed)
                later = tf.gather(later, tf.math.top_k(draws, 2).indices, axis=1)
            later = self._if_pessimistic(later, tf.reduce_mean(later, axis=1, keepdims=True))
            target = twin_target(batch.reward, batch.discount, later, bonus)
            return squared(target[:, None] - outputs), outputs, target
        kept = self._quantiles - shared(self._agent.config, "drop_quantiles")
        shares = self._if_pessimistic(lowest_shares(later, self._count * kept), 1 / later.shape[1])
        offset = batch.reward + batch.discount * bonus
        targets = tf.stop_gradient(offset[:, None] + batch.discount[:, None] * later)
        losses = quantile_loss(self._by_critic(outputs), targets, shares)
        return losses, self._means(outputs), tf.reduce_sum(shares * targets, axis=1)

    def _by_critic(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.reshape(outputs, (-1, self._count, self._quantiles))

    def _means(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(self._by_critic(outputs), axis=2) if self._quantiles else outputs
