"""Soft actor-critic."""

import math
from typing import Any

import keras
import tensorflow as tf

from tfagents_lite.agents.agent import Agent
from tfagents_lite.agents.twin_critics import TwinCritics
from tfagents_lite.configs.signatures import takes
from tfagents_lite.configs.twin_critics import SACConfig
from tfagents_lite.core.spaces import Observation
from tfagents_lite.core.state import stored_as
from tfagents_lite.core.transition import Batch, Transition
from tfagents_lite.networks.builder import NetworkBuilder
from tfagents_lite.networks.distributions import SquashedGaussian
from tfagents_lite.policies.exploration import ActionNoise, uniform_while
from tfagents_lite.training.extra_losses import loss_terms

_LAST_ENTROPY = -3.0  # for each number in an action: a Gaussian's with a deviation of 0.012
_FOLLOWING_RATE = 3e-3  # of the temperature, which must keep up with a target that falls


class SACAlgorithm(TwinCritics):
    """SAC with a learned temperature (Haarnoja et al., 2018).

    With n-step returns, only the entropy at the end of the window is counted.
    """

    config_class = SACConfig
    metric_names = ("critic_loss", "q_value", "actor_loss", "entropy", "temperature")

    config: SACConfig
    _noise: ActionNoise | None = stored_as("_noise")

    def build(self, networks: NetworkBuilder) -> None:
        config = self.config
        self._head = SquashedGaussian(self.spaces)
        self._build_networks(networks, "SAC", self._head)

        self.log_temperature = keras.Variable(math.log(config.temperature), dtype="float32")
        self._fixed_entropy = config.target_entropy
        if self._fixed_entropy is None and config.entropy_per_action is not None:
            self._fixed_entropy = config.entropy_per_action * self.spaces.action_size
        rate = _FOLLOWING_RATE if self._fixed_entropy is None else None
        self.temperature_optimizer = self.make_optimizer([self.log_temperature], rate)
        shape = (config.num_envs, self.spaces.action_size)
        self._noise = ActionNoise(shape, 1.0, config.noise_memory) if config.noise == "ou" else None
        self.feed = self.make_replay()

    def explore(self, observation: Observation) -> tf.Tensor:
        warming_up, clock = self.feed.warming_up(), self.clock
        if self._noise is None:
            action = super().explore(observation)
            return uniform_while(warming_up, action, clock.step_seed("warm-up"))
        noise = self._noise.draw(clock.step_seed("explore"))
        action = self._head.with_noise(self.policy.scores(observation), noise)
        return tf.where(warming_up, tf.tanh(noise), action)

    def observe(self, transition: Transition) -> None:
        super().observe(transition)
        if self._noise:
            self._noise.after_step(transition.terminated | transition.truncated)

    def train_step(self, batch: Batch) -> dict[str, tf.Tensor]:
        temperature = tf.exp(self.log_temperature.value)

        def soft_next(features: list[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
            seed = self.clock.update_seed("next action")
            action, log_prob = self._head.sample_with_log_prob(self.actor(features), seed)
            return action, -temperature * log_prob

        features, metrics = self._improve_critics(batch, soft_next)
        self.critics.move_target()

        def improve() -> list[tf.Tensor]:
            return self._improve_actor(batch, features, temperature)

        if (delay := self.config.policy_delay) == 1:
            actor_loss, entropy = improve()
        else:  # scaled up, so that the logged means are those of the actor's own turns
            turn = (self.clock.updates + 1) % delay == 0
            actor_loss, entropy = (delay * x for x in tf.cond(turn, improve, lambda: [0.0, 0.0]))
        return metrics | {"actor_loss": actor_loss, "entropy": entropy, "temperature": temperature}

    def _improve_actor(
        self, batch: Batch, features: list[tf.Tensor], temperature: tf.Tensor
    ) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            action, log_prob = self._head.sample_with_log_prob(
                self.actor(self.actors_part(features), training=True),
                self.clock.update_seed("action"),
            )
            penalty = self.policy.penalty()
            value = self.critics.for_actor(features, action)
            actor_loss = tf.reduce_mean(temperature * log_prob - value) + penalty
            actor_loss += loss_terms(self, batch)
        self.optimizer.minimize(actor_loss, tape)

        entropy = -tf.reduce_mean(log_prob)
        if self.config.learn_temperature:
            with tf.GradientTape() as tape:
                loss = self.log_temperature.value * (entropy - self._target_entropy())
            self.temperature_optimizer.minimize(loss, tape)
        return [actor_loss, entropy]

    def _target_entropy(self) -> Any:
        """By default it falls, to explore at first and to act precisely at the end."""
        if self._fixed_entropy is not None:
            return self._fixed_entropy
        return _LAST_ENTROPY * self.spaces.action_size * tf.square(self.clock.budget.annealed)


class SAC(SACAlgorithm, Agent):
    """Soft actor-critic, for bounded continuous actions where steps are costly."""

    @takes(SACConfig)
    def __init__(self, *env: Any, **settings: Any):
        super().__init__(*env, **settings)
