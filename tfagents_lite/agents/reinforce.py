"""Policy gradients on the Monte-Carlo returns of whole episodes, without and with a critic."""

import tensorflow as tf

from tfagents_lite.agents.policy_gradient import Metrics, PolicyGradient, WithCritic
from tfagents_lite.buffers.feeds import TrajectoryFeed
from tfagents_lite.configs.policy_gradients import ActorCriticConfig, ReinforceConfig
from tfagents_lite.core.tensors import merge_time
from tfagents_lite.core.transition import Trajectories
from tfagents_lite.losses.policies import policy_gradient, standardized, weighted_mean
from tfagents_lite.losses.returns import monte_carlo_returns
from tfagents_lite.losses.values import huber
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.critics import without
from tfagents_lite.training.algorithm import context_of, extras_of
from tfagents_lite.training.extra_losses import loss_terms


class _MonteCarlo(PolicyGradient):
    def build(self, networks: NetworkBuilder) -> None:
        config = self.config
        self._build_policy(networks)
        self.optimizer = self.make_optimizer(self.policy.trainable_variables)
        limit = context_of(self).time_limit
        longest = min(config.trajectory_steps, limit or config.trajectory_steps)
        self.feed = TrajectoryFeed.of_episodes(
            config, self.spaces, config.batch_size, longest, extras_of(self)
        )

    def _improve_actor(self, batch: Trajectories, advantage: tf.Tensor) -> Metrics:
        config, policy, steps = self.config, self.policy, merge_time(batch)
        if config.normalize_advantages:
            advantage = standardized(advantage, steps.weight)
        with tf.GradientTape() as tape:
            scores = policy.unroll(steps.observation, batch.reward.shape[0], training=True)
            distribution = policy.head.distribution(scores, policy.legal(steps.observation))
            log_prob = distribution.log_prob(steps.action)
            losses = self.actor_losses(
                steps.observation, log_prob, policy_gradient(log_prob, advantage)
            )
            losses += config.bounds_weight * policy.head.overshoot(distribution)
            actor_loss = weighted_mean(losses, steps.weight) + policy.penalty()
            entropy = weighted_mean(distribution.entropy(), steps.weight)
            loss = actor_loss - self._entropy_bonus(entropy) + loss_terms(self, steps)
        self.optimizer.minimize(loss, tape)
        return {"actor_loss": actor_loss, "entropy": entropy}


class ReinforceAlgorithm(_MonteCarlo):
    """REINFORCE (Williams, 1992). With no critic, a truncated episode's return stops there."""

    config_class = ReinforceConfig
    metric_names = ("actor_loss", "entropy")

    config: ReinforceConfig

    def train_step(self, batch: Trajectories) -> Metrics:
        returns = monte_carlo_returns(batch.reward, batch.discount, batch.continues, 0.0)
        return self._improve_actor(batch, merge_time(returns))


class ActorCriticAlgorithm(_MonteCarlo, WithCritic):
    """REINFORCE with a learned baseline, which also values what follows a truncated episode."""

    config_class = ActorCriticConfig
    metric_names = ("actor_loss", "entropy", "critic_loss")

    config: ActorCriticConfig

    def build(self, networks: NetworkBuilder) -> None:
        super().build(networks)
        self._build_critic(networks)
        # A warm-up must leave the actor as it is, and so its torso.
        kept = self.policy.variables if self._warmup else []
        variables = without(self.critic.trainable_variables, kept)
        self.critic_optimizer = self.make_optimizer(variables, self.config.critic_learning_rate)

    def train_step(self, batch: Trajectories) -> Metrics:
        last = tf.cast(tf.reduce_sum(batch.weight, axis=0), tf.int32) - 1
        where = tf.stack([last, tf.range(last.shape[0])], axis=1)
        final = tf.nest.map_structure(lambda x: tf.gather_nd(x, where), batch.next_observation)
        returns = monte_carlo_returns(
            batch.reward, batch.discount, batch.continues, self.value(final)
        )

        steps = merge_time(batch)
        with tf.GradientTape() as tape:
            advantage = merge_time(returns) - self.value(steps.observation)
            critic_loss = weighted_mean(huber(advantage), steps.weight)
            critic_loss += self._critic_penalty() + loss_terms(self, steps, "critic")
        self.critic_optimizer.minimize(critic_loss, tape)
        self._follow_batch_statistics(steps.observation)
        metrics = self._unless_warming_up(lambda: self._improve_actor(batch, advantage), dict)
        return metrics | {"critic_loss": critic_loss}
