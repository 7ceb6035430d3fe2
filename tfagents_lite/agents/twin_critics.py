"""What SAC and TD3 share: critics of actions, and the parts from which their variants are made."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf
from gymnasium.spaces import Box

from tfagents_lite.buffers.feeds import ReplayFeed
from tfagents_lite.buffers.sequences import LAST_ROW, SequenceFeed
from tfagents_lite.configs.twin_critics import TwinCriticConfig
from tfagents_lite.core.actions import require_bounded
from tfagents_lite.core.spaces import GLOBAL_STATE, STATE, Observation
from tfagents_lite.core.state import stored_as
from tfagents_lite.core.tensors import counter, total
from tfagents_lite.core.transition import Batch
from tfagents_lite.losses.quantiles import lowest_shares, quantile_loss
from tfagents_lite.losses.values import squared, twin_target
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.critics import Critics
from tfagents_lite.networks.heads import Head
from tfagents_lite.networks.recurrent import after_memory
from tfagents_lite.policies.policy import Policy
from tfagents_lite.policies.recurrent import RecurrentPolicy
from tfagents_lite.training.algorithm import Algorithm, context_of, extras_of
from tfagents_lite.training.extra_losses import loss_terms
from tfagents_lite.training.global_state import GlobalState
from tfagents_lite.training.hooks import Recall, Valuing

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
        upstream: Sequence[Any] = (),
    ):
        super().__init__(network, make_optimizer, config.critic_learning_rate, upstream)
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
    """A subclass calls `_build_networks`.

    A memory is one GRU that learns from the critics' loss. Its state is one more of the features,
    for the actor too. What only the critics see comes last among those.
    """

    action_spaces = (Box,)

    config: TwinCriticConfig
    feed: ReplayFeed
    _global_state: GlobalState = stored_as("_global_state")
    _recall: Recall = stored_as("_recall")

    def make_critics(self, networks: NetworkBuilder) -> CriticEnsemble:
        """The critics that the settings describe."""
        config, count = self.config, self.config.num_critics
        returns = (
            TruncatedQuantiles(count, config.quantiles, config.drop_quantiles)
            if config.quantiles
            else LowerOfTwo(count, self.clock.update_seed)
        )
        more = [*self._memory_widths, *filter(None, [context_of(self).global_state_size])]
        network = networks.critics(self.spaces.action_size, count, returns.size, more)
        upstream = self._memory.trainable_variables if config.recurrent else ()
        return CriticEnsemble(network, returns, config, self.make_optimizer, upstream)

    def make_replay(self) -> Any:
        config = self.config
        feed = self._replay_of_sequences() if config.recurrent else super().make_replay()
        if (steps := config.discount_warmup_steps) and isinstance(feed, ReplayFeed):
            start, end = config.discount**2, config.discount  # half the horizon, and all
            feed.buffer.discount_schedule = lambda: self.clock.schedule(start, end, steps)
        return feed

    def features_of(self, batch: Batch) -> tuple[Inputs, Inputs]:
        """The critics' inputs but for the action, before each window and after it."""
        both = (batch.observation, batch.next_observation)
        now, later = map(self.encoder, both)
        if isinstance(self.feed, SequenceFeed):
            _, states = self.policy.replayed(self.policy.network, both[0], self.feed.length)
            before = tf.gather(states, batch.observation[LAST_ROW])
            now, later = [*now, states], [*later, tf.stop_gradient(self._memory([*later, before]))]
        if GLOBAL_STATE in batch.observation:
            now, later = [*now, self._global_state(both[0])], [*later, self._global_state(both[1])]
        return now, later

    def actors_part(self, features: Inputs) -> Inputs:
        return features[: len(self.actor.inputs)]

    def _improve_critics(
        self, batch: Batch, act_next: Callable[[Inputs], tuple[tf.Tensor, Any]]
    ) -> tuple[Inputs, dict[str, tf.Tensor]]:
        """Take one step on the critics' loss, and return the batch's features and the metrics.

        Args:
            act_next: From the actor's next features, gives the action and a bonus to its value.
        """
        critics = self.critics
        critics.note_terminations(batch)
        with tf.GradientTape() as tape:
            features, next_features = self.features_of(batch)
            with tape.stop_recording():
                next_action, bonus = act_next(self.actors_part(next_features))
            outputs, later = critics.now_and_later(
                [*features, batch.action], [*next_features, next_action]
            )
            losses, target = critics.returns.loss(batch, outputs, later, bonus, critics.pessimistic)
            loss = tf.reduce_mean(batch.weight * tf.reduce_sum(losses, axis=1))
            loss += total(critics.network.losses) + loss_terms(self, batch, "critic")
        critics.optimizer.minimize(loss, tape)
        values = critics.returns.means(outputs)
        error = tf.reduce_mean(tf.abs(target[:, None] - values), axis=1)
        self.feed.buffer.update_priorities(batch.index, error)
        return features, {"critic_loss": loss, "q_value": tf.reduce_mean(values)}

    @property
    def _memory_widths(self) -> list[int]:
        return [self.config.recurrent_units] if self.config.recurrent else []

    def _build_networks(self, networks: NetworkBuilder, name: str, head: Head) -> None:
        config, layers = self.config, networks.layers
        require_bounded(name, self.spaces.action)
        layers.batch_norm, layers.critic_units = config.batch_norm, config.critic_units
        layers.action_emphasis = config.action_emphasis
        context_of(self).weight_averaging = config.weight_averaging
        self.actor = networks.actor(head.size, more=self._memory_widths)
        if config.recurrent:
            self._memory = networks.memory(config.recurrent_units)
            self.policy = RecurrentPolicy(
                self.encoder, after_memory(self._memory, self.actor), head
            )
            self._recall = Recall(self.policy, config.num_envs)
        else:
            self.policy = Policy(self.encoder, self.actor, head)
        self.critics = self.make_critics(networks)
        self.optimizer = self.make_optimizer(self.critics.unshared(self.actor))
        if size := context_of(self).global_state_size:
            self._global_state = GlobalState(size)
        else:
            self._valuing = Valuing(self._value, lambda: {"critics": self.critics.network})

    def _replay_of_sequences(self) -> SequenceFeed:
        """As many as give batch_size steps to learn from."""
        config = self.config
        count = math.ceil(config.batch_size / (config.sequence_length - config.burn_in))
        given = (self.spaces, self.clock, extras_of(self), config.sequence_length, config.burn_in)
        return SequenceFeed(dataclasses.replace(config, batch_size=count), *given)

    def _value(self, observation: Observation, action: tf.Tensor) -> tf.Tensor:
        features = self.encoder(observation)
        if self.config.recurrent:
            features = [*features, self._memory([*features, observation[STATE]])]
        return self.critics.returns.cautious(self.critics.values(features, action))
