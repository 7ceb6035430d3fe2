"""Losses of a categorical return (Bellemare et al., 2017). B counts samples and N atoms."""

import tensorflow as tf

_SMALLEST_PROBABILITY = 1e-30


def projected(returns: tf.Tensor, masses: tf.Tensor, atoms: tf.Tensor) -> tf.Tensor:
    """Clip each return to the evenly spaced atoms, and share its mass between its neighbours.

    returns, masses: [B, M]; atoms: [N] -> [B, N].
    """
    distances = tf.clip_by_value(returns, atoms[0], atoms[-1])[:, :, None] - atoms
    shares = tf.maximum(1 - tf.abs(distances) / (atoms[1] - atoms[0]), 0.0)
    return tf.reduce_sum(masses[:, :, None] * shares, axis=1)


def cross_entropy(probabilities: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """[B, N] -> [B]."""
    logarithms = tf.math.log(probabilities + _SMALLEST_PROBABILITY)
    return -tf.reduce_sum(tf.stop_gradient(target) * logarithms, axis=1)
