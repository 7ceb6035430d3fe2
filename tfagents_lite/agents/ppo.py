"""Proximal policy optimisation."""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from tfagents_lite.agents.agent import Agent
from tfagents_lite.configs.algorithms import PPOConfig
from tfagents_lite.graphs import merge_time
from tfagents_lite.losses.policies import (
    approximate_kl,
    clipped_surrogate,
    standardized,
    weighted_mean,
)
from tfagents_lite.losses.returns import generalized_advantages
from tfagents_lite.losses.values import squared
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.distributions import stochastic_head
from tfagents_lite.policies.policy import Policy
from tfagents_lite.spaces import Observation
from tfagents_lite.training.feeds import TrajectoryFeed
from tfagents_lite.transition import Trajectories

_ROLLOUT_SIZE = 1024  # over all environments, unless rollout_steps is set


class Samples(NamedTuple):
    """Steps of a rollout, with what was known of them before learning from it."""

    observation: Any
    action: Any
    log_prob: Any
    advantage: Any
    target: Any
    weight: Any


class PPO(Agent):
    """PPO with the clipped objective (Schulman et al., 2017), and separate actor and critic.

    The old probabilities are computed when learning starts, not kept from acting, and dropout
    stays off. So the first ratio is exactly 1, whatever the normaliser has done in between.
    """

    name = "ppo"
    config_class = PPOConfig
    metric_names = ("actor_loss", "critic_loss", "entropy", "kl", "clip_fraction")

    config: PPOConfig

    def build(self, networks: NetworkBuilder) -> None:
        config = self.config
        self._head = stochastic_head(self.spaces, config.initial_std)
        self.actor = networks.actor(self._head.size, output_gain=0.01)
        self.critic = networks.critic()
        self.policy = Policy(self.encoder, self.actor, self._head)
        variables = self.policy.trainable_variables + self.critic.trainable_variables
        self.optimizer = self.make_optimizer(variables)
        steps = config.rollout_steps or math.ceil(_ROLLOUT_SIZE / config.num_envs)
        self.feed = TrajectoryFeed.of_rollouts(config, self.spaces, steps)

    def learn(self, batch: Trajectories) -> dict[str, tf.Tensor]:
        samples = self.appraise(batch)
        minibatches = self._minibatches(samples.weight.shape[0])

        def unfinished(done: tf.Tensor, kl: tf.Tensor, _: Any) -> tf.Tensor:
            return (done < minibatches.shape[0]) & (kl <= (self.config.target_kl or math.inf))

        def step(done: tf.Tensor, _: tf.Tensor, sums: dict[str, tf.Tensor]) -> tuple[Any, ...]:
            rows = minibatches[done]
            metrics = self.train_step(tf.nest.map_structure(lambda x: tf.gather(x, rows), samples))
            return done + 1, metrics["kl"], tf.nest.map_structure(tf.add, sums, metrics)

        first = (0, 0.0, dict.fromkeys(self.metric_names, 0.0))
        done, _, sums = tf.while_loop(unfinished, step, first, parallel_iterations=1)
        if self.actor.non_trainable_weights:  # batch normalisation learns between rollouts
            self.policy.scores(samples.observation, training=True)
        return {name: total / tf.cast(done, tf.float32) for name, total in sums.items()}

    def appraise(self, rollout: Trajectories) -> Samples:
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
        log_prob = self.policy.distribution(steps.observation).log_prob(steps.action)
        advantage, target = merge_time((advantage, advantage + value))
        return Samples(steps.observation, steps.action, log_prob, advantage, target, steps.weight)

    def train_step(self, batch: Samples) -> dict[str, tf.Tensor]:
        config, weight, advantage = self.config, batch.weight, batch.advantage
        if config.normalize_advantages and advantage.shape[0] > 1:
            advantage = standardized(advantage, weight)

        with tf.GradientTape() as tape:
            distribution = self.policy.distribution(batch.observation)
            log_ratio = distribution.log_prob(batch.action) - batch.log_prob
            surrogate = clipped_surrogate(log_ratio, advantage, config.clip_range)
            surrogate += config.bounds_weight * self._head.overshoot(distribution)
            actor_loss = weighted_mean(surrogate, weight) + sum(self.actor.losses)
            entropy = weighted_mean(distribution.entropy(), weight)
            critic_loss = weighted_mean(
                squared(batch.target - self.value(batch.observation)), weight
            )
            loss = actor_loss + config.value_weight * critic_loss
            if config.entropy_weight:
                loss -= config.entropy_weight * entropy
        self.optimizer.minimize(loss, tape)

        clipped = tf.cast(tf.abs(tf.math.expm1(log_ratio)) > config.clip_range, tf.float32)
        return {
            "actor_loss": actor_loss,
            "critic_loss": critic_loss,
            "entropy": entropy,
            "kl": weighted_mean(approximate_kl(log_ratio), weight),
            "clip_fraction": weighted_mean(clipped, weight),
        }

    def value(self, observation: Observation) -> tf.Tensor:
        return self.critic(self.encoder(observation))[:, 0]

    def _minibatches(self, count: int) -> tf.Tensor:
        """Rows of indices: a shuffle for each epoch, wrapped round to fill its last minibatch."""
        size = min(self.config.batch_size, count)
        seed = self.clock.update_seed("shuffle")
        orders = tf.argsort(
            tf.random.stateless_uniform((self.config.epochs, count), seed), stable=True
        )
        return tf.reshape(tf.concat([orders, orders[:, : -count % size]], axis=1), (-1, size))
