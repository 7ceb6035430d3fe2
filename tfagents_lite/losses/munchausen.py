"""Munchausen targets (Vieillard et al., 2020). `values` and `mask` are [..., A], for A actions."""

import tensorflow as tf

from tfagents_lite.losses.values import select

TEMPERATURE, SCALE, LOWEST = 0.03, 0.9, -1.0
_ILLEGAL = -1e30  # finite after the division too, so that an empty mask gives no NaN


def soft_policy(values: tf.Tensor, mask: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
    """The softmax over legal actions [..., A], and its entropy times the temperature [...]."""
    log_policy = _log_policy(values, mask)
    policy = tf.exp(log_policy)
    return policy, -TEMPERATURE * tf.reduce_sum(policy * log_policy, axis=-1)


def log_policy_reward(values: tf.Tensor, action: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
    """What is added to the reward of an action [...]: the less likely it is, the less."""
    return SCALE * tf.maximum(TEMPERATURE * select(_log_policy(values, mask), action), LOWEST)


def _log_policy(values: tf.Tensor, mask: tf.Tensor | None) -> tf.Tensor:
    values = values if mask is None else tf.where(mask, values, _ILLEGAL)
    return tf.nn.log_softmax((values - tf.reduce_max(values, -1, keepdims=True)) / TEMPERATURE)
