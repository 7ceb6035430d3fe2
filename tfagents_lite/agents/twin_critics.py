"""What SAC and TD3 share: critics of actions, and the parts from which their variants are made."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from gymnasium.spaces import Box

from tfagents_lite.buffers.feeds import ReplayFeed
from tfagents_lite.configs.algorithms import TwinCriticConfig
from tfagents_lite.core.actions import require_bounded
from tfagents_lite.core.spaces import Observation
from tfagents_lite.core.tensors import counter
from tfagents_lite.core.transition import Batch
from tfagents_lite.losses.quantiles import lowest_shares, quantile_loss
from tfagents_lite.losses.values import squared, twin_target
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.critics import Critics
from tfagents_lite.training.algorithm import Algorithm, context_of
from tfagents_lite.training.hooks import Valuing

Inputs = list[tf.Tensor]  # the encoder's outputs, and then an action


class LowerOfTwo:
    """Each of K critics gives a mean. Among more than two, two are drawn (Chen et al., 2021)."""

    size = 1  # outputs of each critic

    def __init__(self, count: int, seed_for: Callable[[str], tf.Tensor]):
        self._count, self._seed_for = count, seed_for

    def means(self, outputs: tf.Tensor) -> tf.Tensor:
        return outputs

    def cautious(self, values: tf.Tensor) -> tf.Tensor:
        """[B, K] -> [B]."""
        return (tf.reduce_min if self._count == 2 else tf.reduce_mean)(values, axis=1)

    def loss(
        self, batch: Batch, outputs: tf.Tensor, later: tf.Tensor, bonus: Any, pessimistic: Any
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Each critic's loss [B, K], and the mean of its target [B]."""
        if self._count > 2:
            draws = tf.random.stateless_uniform([self._count], self._seed_for("critics"))
            later = tf.gather(later, tf.math.top_k(draws, 2).indices, axis=1)
        later = tf.where(pessimistic, later, tf.reduce_mean(later, axis=1, keepdims=True))
        target = twin_target(batch.reward, batch.discount, later, bonus)
        return squared(target[:, None] - outputs), target


class TruncatedQuantiles:
    """Each gives quantiles, which are pooled without the highest (Kuznetsov et al., 2020)."""

    def __init__(self, count: int, size: int, dropped: int):
        self._count, self.size, self._kept = count, size, count * (size - dropped)

    def means(self, outputs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(tf.reshape(outputs, (-1, self._count, self.size)), axis=2)

    def cautious(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(values, axis=1)

    def loss(
        self, batch: Batch, outputs: tf.Tensor, later: tf.Tensor, bonus: Any, pessimistic: Any
    ) -> tuple[tf.Tensor, tf.Tensor]:
        shares = tf.where(pessimistic, lowest_shares(later, self._kept), 1 / later.shape[1])
        offset = batch.reward + batch.discount * bonus
        targets = tf.stop_gradient(offset[:, None] + batch.discount[:, None] * later)
        quantiles = tf.reshape(outputs, (-1, self._count, self.size))
        return quantile_loss(quantiles, targets, shares), tf.reduce_sum(shares * targets, axis=1)


class CriticEnsemble(Critics):
    """`returns` says what the outputs stand for.

    Pessimism can slow a task in which nothing ends an episode (Lee et al., 2025), so it may wait
    for the first batch that holds a termination. Until then the mean stands for it.
    """

    def __init__(
        self,
        network: keras.Model,
        returns: LowerOfTwo | TruncatedQuantiles,
        config: TwinCriticConfig,
        make_optimizer: Callable[..., Any],
    ):
        super().__init__(network, make_optimizer, config.critic_learning_rate)
        self.returns, self._config = returns, config
        self._terminations = counter() if config.pessimism == "after-termination" else None

    @property
    def pessimistic(self) -> Any:
        return self._terminations is None or self._terminations > 0

    def note_terminations(self, batch: Batch) -> None:
        if self._terminations is not None:
            self._terminations.assign_add(tf.math.count_nonzero(batch.discount == 0))

    def values(self, features: list[tf.Tensor], action: tf.Tensor) -> tf.Tensor:
        return self.returns.means(super().values(features, action))

    def target_values(self, features: list[tf.Tensor], action: tf.Tensor) -> tf.Tensor:
        return self.returns.means(super().target_values(features, action))

    def for_actor(self, features: list[tf.Tensor], action: tf.Tensor) -> tf.Tensor:
        """What an actor climbs [B]."""
        values = self.values(features, action)
        return tf.where(self.pessimistic, self.returns.cautious(values), tf.reduce_mean(values, 1))

    def now_and_later(self, now: Inputs, later: Inputs) -> tuple[tf.Tensor, tf.Tensor]:
        """The outputs that learn, and those that they bootstrap from."""
        if self._config.target_critics and not self._config.batch_norm:
            return self.network(now, training=True), self.target(later)
        # As one batch, so that its statistics fit both halves (Bhatt et al., 2024). A target
        # takes it too: with running statistics, its values drift apart and diverge.
        both = [tf.concat(pair, axis=0) for pair in zip(now, later, strict=True)]
        outputs, own = tf.split(self.network(both, training=True), 2)
        if self._config.target_critics:
            return outputs, tf.split(self.target(both, training=True), 2)[1]
        return outputs, own

    def move_target(self) -> None:
        if self._config.target_critics:
            self.target.follow(self._config.target_update_rate)

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"terminations": self._terminations}


class TwinCritics(Algorithm):
    """A subclass calls `_build_networks`, and sets its policy."""

    action_spaces = (Box,)

    config: TwinCriticConfig
    feed: ReplayFeed

    def make_critics(self, networks: NetworkBuilder) -> CriticEnsemble:
        """The critics that the settings describe."""
        config, count = self.config, self.config.num_critics
        returns = (
            TruncatedQuantiles(count, config.quantiles, config.drop_quantiles)
            if config.quantiles
            else LowerOfTwo(count, self.clock.update_seed)
        )
        network = networks.critics(self.spaces.action_size, count, returns.size)
        return CriticEnsemble(network, returns, config, self.make_optimizer)

    def make_replay(self) -> Any:
        feed, steps = super().make_replay(), self.config.discount_warmup_steps
        if steps and isinstance(feed, ReplayFeed):
            start, end = self.config.discount**2, self.config.discount  # half the horizon, and all
            feed.buffer.discount_schedule = lambda: self.clock.schedule(start, end, steps)
        return feed

    def _build_networks(self, networks: NetworkBuilder, name: str, outputs: int) -> None:
        config, layers = self.config, networks.layers
        require_bounded(name, self.spaces.action)
        layers.batch_norm, layers.critic_units = config.batch_norm, config.critic_units
        layers.action_emphasis = config.action_emphasis
        context_of(self).weight_averaging = config.weight_averaging
        self.actor = networks.actor(outputs)
        self.critics = self.make_critics(networks)
        self.optimizer = self.make_optimizer(self.critics.unshared(self.actor))
        self._valuing = Valuing(self._value, lambda: {"critics": self.critics.network})

    def _value(self, observation: Observation, action: tf.Tensor) -> tf.Tensor:
        return self.critics.returns.cautious(self.critics.values(self.encoder(observation), action))
