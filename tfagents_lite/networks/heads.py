"""Heads turn a network's outputs into an action, in the agent's units."""

import keras
import tensorflow as tf

from tfagents_lite.losses.values import greedy
from tfagents_lite.networks.base import SpacesLayer
from tfagents_lite.spaces import Spaces


class Head(SpacesLayer):
    """Calling a head gives the best action; `sample` gives a random one. `legal` may be None."""

    @property
    def size(self) -> int:
        """How many outputs the network must have."""
        raise NotImplementedError

    def sample(self, outputs: tf.Tensor, legal: tf.Tensor | None, seed: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError


@keras.saving.register_keras_serializable("tfagents_lite")
class Greedy(Head):
    """The legal action of the highest value. Sampling takes a random one at the rate `epsilon`."""

    def __init__(self, spaces: Spaces, epsilon: float = 0.0):
        super().__init__(spaces, epsilon=epsilon)
        self.epsilon = epsilon

    @property
    def size(self) -> int:
        return self.spaces.choices[0]

    def call(self, outputs: tf.Tensor, legal: tf.Tensor | None = None) -> tf.Tensor:
        return greedy(outputs, legal)

    def sample(
        self,
        outputs: tf.Tensor,
        legal: tf.Tensor | None,
        seed: tf.Tensor,
        epsilon: tf.Tensor | None = None,
    ) -> tf.Tensor:
        # One draw serves both the coin and, as random values to be greedy about, the action.
        draws = tf.random.stateless_uniform(tf.shape(outputs) + [0, 1], seed)
        coin, random_values = tf.split(draws, [1, self.size], axis=1)
        explores = coin < (self.epsilon if epsilon is None else epsilon)
        return greedy(tf.where(explores, random_values, outputs), legal)
