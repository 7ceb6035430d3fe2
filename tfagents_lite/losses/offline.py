"""Losses that keep a learner to what its log can tell."""

import math

import tensorflow as tf

_LARGEST_WEIGHT = 100.0


def expectile_loss(error: tf.Tensor, expectile: float) -> tf.Tensor:
    """The squared error, of which a positive one counts `expectile` and a negative the rest."""
    return tf.where(error > 0, expectile, 1 - expectile) * tf.square(error)


def advantage_weights(advantage: tf.Tensor, strength: float) -> tf.Tensor:
    """exp(strength * advantage / its deviation in the batch), at most 100. [B] -> [B]."""
    scaled = tf.math.divide_no_nan(advantage, tf.math.reduce_std(advantage))
    return tf.stop_gradient(tf.exp(tf.minimum(strength * scaled, math.log(_LARGEST_WEIGHT))))


def conservative_gap(values: tf.Tensor, taken: tf.Tensor, legal: tf.Tensor | None) -> tf.Tensor:
    """CQL's penalty: the soft maximum of the legal values less the taken one (Kumar et al., 2020).

    values, legal: [B, branches, options]; taken: [B, branches] -> [B].
    """
    chosen = tf.reduce_sum(values * tf.one_hot(taken, values.shape[2]), axis=2)
    values = values if legal is None else tf.where(legal, values, -1e30)
    return tf.reduce_mean(tf.reduce_logsumexp(values, axis=2) - chosen, axis=1)
