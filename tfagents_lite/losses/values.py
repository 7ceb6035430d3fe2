"""Targets and losses of action values. B counts samples and A actions."""

import tensorflow as tf

from tfagents_lite.core.tensors import greedy


def select(values: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """Each sample's value of its action. values: [B, A], action: [B] -> [B]."""
    chosen = tf.range(values.shape[-1], dtype=action.dtype) == action[..., None]
    return tf.reduce_sum(tf.where(chosen, values, 0.0), axis=-1)


def best_value(values: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
    """That of the best legal action. values, mask: [B, A] -> [B].

    It is 0 where no action is legal, as may be when an episode is truncated.
    """
    best = select(values, greedy(values, mask))
    return best if mask is None else tf.where(tf.reduce_any(mask, axis=-1), best, 0.0)


def huber(error: tf.Tensor) -> tf.Tensor:
    """Half the square within 1 of zero, and linear beyond."""
    size = tf.abs(error)
    return tf.where(size < 1.0, 0.5 * tf.square(error), size - 0.5)


def squared(error: tf.Tensor) -> tf.Tensor:
    """Half the square, so that it agrees with `huber` near zero."""
    return 0.5 * tf.square(error)


def twin_target(
    reward: tf.Tensor, discount: tf.Tensor, next_values: tf.Tensor, bonus: tf.Tensor | float = 0.0
) -> tf.Tensor:
    """Bootstrap from the lowest critic, plus an entropy `bonus`. next_values: [B, K] -> [B]."""
    return tf.stop_gradient(reward + discount * (tf.reduce_min(next_values, axis=-1) + bonus))
