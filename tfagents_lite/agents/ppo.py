"""Proximal policy optimisation."""

import contextlib
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lite.agents.policy_gradient import Metrics, WithCritic
from tfagents_lite.buffers.feeds import TrajectoryFeed
from tfagents_lite.buffers.minibatches import over_minibatches, shuffled_minibatches
from tfagents_lite.configs.policy_gradients import PPOConfig
from tfagents_lite.core.spaces import Observation
from tfagents_lite.core.state import stored_as
from tfagents_lite.core.tensors import merge_time
from tfagents_lite.core.transition import Trajectories
from tfagents_lite.losses.policies import (
    approximate_kl,
    clipped_surrogate,
    standardized,
    weighted_mean,
)
from tfagents_lite.losses.returns import generalized_advantages
from tfagents_lite.losses.values import squared
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.critics import without
from tfagents_lite.training.algorithm import extras_of
from tfagents_lite.training.extra_losses import loss_terms
from tfagents_lite.training.step_size import StepSize

_MOST_EPOCHS = 6  # unless epochs is set
_ROLLOUT_SIZE = 2048  # over all environments, unless rollout_steps is set


class Samples(NamedTuple):
    """Steps of a rollout, with what was known of them before learning from it."""

    observation: Any
    action: Any
    log_prob: Any
    advantage: Any
    target: Any
    weight: Any


class PPOAlgorithm(WithCritic):
    """PPO with the clipped objective (Schulman et al., 2017), and separate actor and critic.

    The old probabilities are computed when learning starts, not kept from acting, and dropout
    stays off. So the first ratio is exactly 1, whatever the normaliser has done in between.
    """

    config_class = PPOConfig
    metric_names = ("actor_loss", "critic_loss", "entropy", "kl", "clip_fraction")

    config: PPOConfig
    _step_size: StepSize | None = stored_as("_step_size")

    def build(self, networks: NetworkBuilder) -> None:
        config = self.config
        self._build_policy(networks)
        self.actor, self._head = self.policy.network, self.policy.head
        self._build_critic(networks)
        critics_own = without(self.critic.trainable_variables, self.policy.variables)
        weights, adapts = self.policy.trainable_variables + critics_own, config.epochs is None
        self.optimizer = self.make_optimizer(weights)
        self._step_size = (
            StepSize(weights, _MOST_EPOCHS, config.starts_from_init) if adapts else None
        )
        if self._warmup:
            self.warmup_optimizer = self.make_optimizer(critics_own)
        self._steps = config.rollout_steps or math.ceil(_ROLLOUT_SIZE / config.num_envs)
        self.feed = TrajectoryFeed.of_rollouts(config, self.spaces, self._steps, extras_of(self))

    def learn(self, batch: Trajectories) -> Metrics:
        samples = self.compute_advantages(batch)

        def both() -> Metrics:
            metrics = self._run_epochs(samples, self.train_step, self._step_size)
            if self.actor.non_trainable_weights:  # batch normalisation learns between rollouts
                self.policy.scores(samples.observation, training=True)
            self._follow_batch_statistics(samples.observation)
            return metrics

        return self._unless_warming_up(both, lambda: self._run_epochs(samples, self._warm_critic))

    def _run_epochs(
        self,
        samples: Samples,
        train_step: Callable[[Samples], Metrics],
        size: StepSize | None = None,
    ) -> Metrics:
        config, rows, seed = self.config, samples.weight.shape[0], self.clock.update_seed("shuffle")
        length = self._steps if config.recurrent else 1  # a GRU needs its steps in order
        epochs = config.epochs or _MOST_EPOCHS
        minibatches = shuffled_minibatches(rows, config.batch_size, epochs, seed, length)

        def enough(metrics: Metrics) -> tf.Tensor:
            too_far = tf.greater(metrics["kl"], config.target_kl or math.inf)
            return too_far | size.is_enough if size else too_far

        with size.over_rollout(minibatches.shape[0]) if size else contextlib.nullcontext():
            return over_minibatches(train_step, samples, minibatches, self.metric_names, enough)

    def compute_advantages(self, rollout: Trajectories) -> Samples:
        """Attach advantages, value targets and the present policy's probabilities."""
        steps = merge_time(rollout)
        value, next_value = (
            tf.reshape(self.value(observation), rollout.reward.shape)
            for observation in (steps.observation, steps.next_observation)
        )
        advantage = generalized_advantages(
            rollout.reward,
            rollout.discount,
            rollout.continues,
            value,
            next_value,
            self.config.gae_lambda,
        )
        log_prob = self._distribution(steps.observation).log_prob(steps.action)
        advantage, target = merge_time((advantage, advantage + value))
        return Samples(steps.observation, steps.action, log_prob, advantage, target, steps.weight)

    def train_step(self, batch: Samples) -> Metrics:
        config, weight, advantage = self.config, batch.weight, batch.advantage
        if config.normalize_advantages and advantage.shape[0] > 1:
            advantage = standardized(advantage, weight)

        with tf.GradientTape() as tape:
            distribution = self._distribution(batch.observation)
            log_prob = distribution.log_prob(batch.action)
            log_ratio = log_prob - batch.log_prob
            surrogate = clipped_surrogate(log_ratio, advantage, config.clip_range)
            surrogate = self.actor_losses(batch.observation, log_prob, surrogate)
            surrogate += config.bounds_weight * self._head.overshoot(distribution)
            actor_loss = weighted_mean(surrogate, weight) + self.policy.penalty()
            entropy = weighted_mean(distribution.entropy(), weight)
            critic_loss = self._critic_loss(batch)
            loss = actor_loss + config.value_weight * critic_loss + loss_terms(self, batch)
            loss -= self._entropy_bonus(entropy)
        self.optimizer.minimize(loss, tape)
        if self._step_size:
            self._step_size.note(log_ratio, advantage, weight)

        clipped = tf.cast(tf.abs(tf.math.expm1(log_ratio)) > config.clip_range, tf.float32)
        return {
            "actor_loss": actor_loss,
            "critic_loss": critic_loss,
            "entropy": entropy,
            "kl": weighted_mean(approximate_kl(log_ratio), weight),
            "clip_fraction": weighted_mean(clipped, weight),
        }

    def _distribution(self, observation: Observation) -> Any:
        scores = self.policy.unroll(observation, self._steps, restarts=True)
        return self._head.distribution(scores, self.policy.legal(observation))

    def _critic_loss(self, batch: Samples) -> tf.Tensor:
        loss = weighted_mean(squared(batch.target - self.value(batch.observation)), batch.weight)
        return loss + self._critic_penalty() + loss_terms(self, batch, "critic")

    def _warm_critic(self, batch: Samples) -> Metrics:
        with tf.GradientTape() as tape:
            loss = self._critic_loss(batch)
        self.warmup_optimizer.minimize(loss, tape)
        return {"critic_loss": loss}
