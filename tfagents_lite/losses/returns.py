"""Returns and advantages along trajectories. Every argument and result is [T, N], time first.

Two masks describe the end of an episode: `discount` is 0 where it terminated, and `continues`
is 0 wherever it ended, by truncation too.
"""

import tensorflow as tf


def generalized_advantages(
    reward: tf.Tensor,
    discount: tf.Tensor,
    continues: tf.Tensor,
    value: tf.Tensor,
    next_value: tf.Tensor,
    gae_lambda: float,
) -> tf.Tensor:
    """GAE (Schulman et al., 2016). `next_value` is that of each step's true next observation."""
    errors = reward + discount * next_value - value
    return _sum_backwards(errors, gae_lambda * discount * continues)


def lambda_returns(
    reward: tf.Tensor,
    discount: tf.Tensor,
    continues: tf.Tensor,
    next_value: tf.Tensor,
    trace: float,
) -> tf.Tensor:
    """Each bootstraps from the next return by the share `trace`, and by the rest from the value."""
    carried = trace * tf.concat([continues[:-1], tf.zeros_like(continues[:1])], axis=0)
    return _sum_backwards(reward + discount * (1 - carried) * next_value, discount * carried)


def monte_carlo_returns(
    reward: tf.Tensor, discount: tf.Tensor, continues: tf.Tensor, final_value: tf.Tensor | float
) -> tf.Tensor:
    """Discounted sums to the end of each episode. `final_value` follows a truncated one."""
    return _sum_backwards(reward + discount * (1 - continues) * final_value, discount * continues)


def _sum_backwards(terms: tf.Tensor, carried: tf.Tensor) -> tf.Tensor:
    """x[t] = terms[t] + carried[t] * x[t + 1], with 0 beyond the end."""
    sums = tf.scan(
        lambda later, now: now[0] + now[1] * later,
        (terms, carried),
        initializer=tf.zeros_like(terms[0]),
        reverse=True,
    )
    return tf.stop_gradient(sums)
