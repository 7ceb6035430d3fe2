"""What DQN and PQN share: acting on values, and at random at a rate that falls."""

import tensorflow as tf
from gymnasium.spaces import Discrete, MultiDiscrete

from tfagents_lite.core.spaces import Observation
from tfagents_lite.networks.heads import Greedy
from tfagents_lite.training.algorithm import Algorithm, with_probability

_EXPLORING_SHARE = 0.2  # of the budget, unless epsilon_decay_steps is set


class QLearning(Algorithm):
    """A subclass sets `_head`, which chooses among the values."""

    action_spaces = (Discrete, MultiDiscrete)
    metric_names = ("loss", "q_value", "epsilon")

    _head: Greedy

    def _probability_of(self, observation: Observation, action: tf.Tensor) -> tf.Tensor | None:
        values, legal = self._exploring_values(observation), self.policy.legal(observation)
        return self._head.probability_of(action, values, legal, self._exploring_rate())

    @with_probability(lambda self, *given: self._probability_of(*given))
    def explore(self, observation: Observation) -> tf.Tensor:
        values, legal = self._exploring_values(observation), self.policy.legal(observation)
        seed = self.clock.step_seed("explore")
        return self._head.sample(values, legal, seed, self._exploring_rate())

    def _exploring_values(self, observation: Observation) -> tf.Tensor:
        return self.policy.scores(observation)

    def _exploring_rate(self) -> tf.Tensor:
        return self._epsilon()

    def _epsilon(self) -> tf.Tensor:
        config, share = self.config, self.clock.budget.used / _EXPLORING_SHARE
        rates = (config.epsilon_start, config.epsilon_end)
        return self.clock.schedule(*rates, config.epsilon_decay_steps, share)
