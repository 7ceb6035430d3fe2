"""The pair of action-value critics that SAC and TD3 learn."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from tfagents_lite.losses.values import squared
from tfagents_lite.networks.adam import Adam
from tfagents_lite.networks.target import TargetNetwork


class TwinCritics:
    """A model from features and actions to two values [B, 2], with its target and optimiser."""

    def __init__(
        self, network: keras.Model, make_optimizer: Callable[..., Adam], rate: float | None
    ):
        self.network, self.optimizer = network, make_optimizer(network.trainable_variables, rate)
        self.target = TargetNetwork(network)

    def values(self, features: list[tf.Tensor], action: tf.Tensor) -> tf.Tensor:
        return self.network([*features, action])

    def target_values(self, features: list[tf.Tensor], action: tf.Tensor) -> tf.Tensor:
        return self.target([*features, action])

    def regress(
        self, features: list[tf.Tensor], action: tf.Tensor, target: tf.Tensor, weight: tf.Tensor
    ) -> tuple[tf.Tensor, dict[str, tf.Tensor]]:
        """Step both towards `target`. Return each sample's mean absolute error, and metrics."""
        with tf.GradientTape() as tape:
            values = self.values(features, action)
            errors = target[:, None] - values
            loss = tf.reduce_mean(weight * tf.reduce_sum(squared(errors), axis=1))
        self.optimizer.minimize(loss, tape)
        metrics = {"critic_loss": loss, "q_value": tf.reduce_mean(values)}
        return tf.reduce_mean(tf.abs(errors), axis=1), metrics

    def parts(self) -> dict[str, Any]:
        return {"network": self.network, "target": self.target, "optimizer": self.optimizer}
