"""Twin delayed deep deterministic policy gradient."""

from typing import Any

import tensorflow as tf

from tfagents_lite.agents.agent import Agent
from tfagents_lite.agents.twin_critics import TwinCritics
from tfagents_lite.configs.signatures import takes
from tfagents_lite.configs.twin_critics import TD3Config
from tfagents_lite.core.spaces import Observation
from tfagents_lite.core.transition import Batch, Transition
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.heads import Squashed
from tfagents_lite.networks.target import TargetNetwork
from tfagents_lite.policies.exploration import ActionNoise, uniform_while
from tfagents_lite.training.extra_losses import loss_terms


class TD3Algorithm(TwinCritics):
    """TD3 (Fujimoto et al., 2018), which may also explore with Ornstein-Uhlenbeck noise.

    With `bc_weight`, and so by default on a log, it is TD3+BC (Fujimoto and Gu, 2021).
    """

    config_class = TD3Config
    metric_names = ("critic_loss", "q_value")

    config: TD3Config

    def build(self, networks: NetworkBuilder) -> None:
        config, size = self.config, self.spaces.action_size
        self._build_networks(networks, "TD3", Squashed(self.spaces, config.noise_std))
        self.target_actor = TargetNetwork(self.actor)

        memory = config.noise_memory if config.noise == "ou" else 0
        self.noise = ActionNoise((config.num_envs, size), config.noise_std, memory)
        self.feed = self.make_replay()

    def explore(self, observation: Observation) -> tf.Tensor:
        action = tf.tanh(self.policy.scores(observation))
        action = self.noise.add_to(action, self.clock.step_seed("explore"))
        return uniform_while(self.feed.warming_up(), action, self.clock.step_seed("warm-up"))

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        self.noise.after_step(transition.terminated | transition.truncated)

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        features, metrics = self._improve_critics(batch, lambda x: (self.target_action(x), 0.0))
        actors_turn = (self.clock.updates + 1) % self.config.policy_delay == 0
        tf.cond(actors_turn, lambda: self._improve_actor(batch, features), lambda: None)
        return metrics

    def target_action(self, features: list[tf.Tensor]) -> tf.Tensor:
        """The target actor's action, smoothed by clipped noise."""
        action, limit = tf.tanh(self.target_actor(features)), self.config.target_noise_clip
        seed, std = self.clock.update_seed("smoothing"), self.config.target_noise_std
        noise = tf.random.stateless_normal(tf.shape(action), seed, stddev=std)
        return tf.clip_by_value(action + tf.clip_by_value(noise, -limit, limit), -1.0, 1.0)

    def _improve_actor(self, batch: Batch, features: list[tf.Tensor]) -> None:
        with tf.GradientTape() as tape:
            action = tf.tanh(self.actor(self.actors_part(features), training=True))
            penalty = self.policy.penalty()
            value = self.critics.values(features, action)[:, 0]
            loss = penalty + self._actor_loss(value, action, batch) + loss_terms(self, batch)
        self.optimizer.minimize(loss, tape)
        self.target_actor.follow(self.config.target_update_rate)
        self.critics.move_target()

    def _actor_loss(self, value: tf.Tensor, action: tf.Tensor, batch: Batch) -> tf.Tensor:
        if not (weight := self.config.bc_weight):
            return -tf.reduce_mean(value)
        size = tf.stop_gradient(tf.reduce_mean(tf.abs(value))) + 1e-8
        return (
            weight * tf.reduce_mean(tf.square(action - batch.action)) - tf.reduce_mean(value) / size
        )


class TD3(TD3Algorithm, Agent):
    """TD3, for bounded continuous actions. On a log it is TD3+BC."""

    @takes(TD3Config)
    def __init__(self, *env: Any, **settings: Any):
        super().__init__(*env, **settings)
