"""Losses of quantiles of the return. B counts samples, N quantiles and M targets."""

import tensorflow as tf

from tfagents_lite.losses.values import huber

_SMOOTH_SHARE, _LEAST_WIDTH = 0.01, 1e-12


def quantile_loss(quantiles: tf.Tensor, targets: tf.Tensor, shares: tf.Tensor) -> tf.Tensor:
    """The quantile Huber loss (Dabney et al., 2018), as a mean over the N quantiles.

    quantiles: [B, K, N], for K critics; targets, shares: [B, M] -> [B, K]. A row of `shares`
    weighs the targets, and sums to 1.

    The loss is quadratic only within a small share of the targets' size. A fixed width, such as
    the paper's 1, would give expectiles where returns are small.
    """
    count = quantiles.shape[-1]
    levels = (tf.range(count, dtype=tf.float32) + 0.5) / count

    width = tf.stop_gradient(_SMOOTH_SHARE * tf.reduce_mean(tf.abs(targets)) + _LEAST_WIDTH)

    @tf.custom_gradient  # so that no array of all pairs is kept for the backward pass
    def loss(quantiles: tf.Tensor) -> tuple[tf.Tensor, object]:
        errors = (targets[:, :, None, None] - quantiles[:, None]) / width
        weights = shares[:, :, None, None] * tf.where(errors < 0, 1 - levels, levels) / count
        slopes = -tf.reduce_sum(weights * tf.clip_by_value(errors, -1.0, 1.0), axis=1)
        losses = width * tf.reduce_sum(weights * huber(errors), [1, 3])
        return losses, lambda up: up[..., None] * slopes

    return loss(quantiles)


def lowest_shares(values: tf.Tensor, kept: int) -> tf.Tensor:
    """1 / `kept` for that many of the lowest values of each row, else 0. [B, M] -> [B, M].

    It is the truncation of Kuznetsov et al. (2020). Counting is quicker than XLA's sort.
    """
    places = tf.range(values.shape[1])
    other, own = values[:, :, None], values[:, None]
    before = (other < own) | ((other == own) & (places[:, None] < places))
    return tf.where(tf.reduce_sum(tf.cast(before, tf.float32), axis=1) < kept, 1 / kept, 0.0)
