import numpy as np
import pytest
import tensorflow as tf

from tfagents_lite.losses import policies, returns, values


def column(*numbers):
    return tf.constant(numbers, tf.float32)[:, None]


def test_q_learning_target_plain_double_and_masked():
    next_values, online = tf.constant([[1.0, 5.0, 3.0]]), tf.constant([[9.0, 0.0, 0.0]])

    def target(choosing, mask=None):
        return float(values.q_learning_target(1.0, 0.5, next_values, choosing, mask)[0])

    assert target(next_values) == 3.5  # 1 + 0.5 * 5
    assert target(online) == 1.5  # the online network picks action 0, which is worth 1
    assert target(next_values, [[True, False, True]]) == 2.5
    assert target(next_values, [[False, False, False]]) == 1.0


def test_huber_is_squared_near_zero_and_linear_beyond():
    errors = tf.constant([0.5, -3.0])
    assert values.huber(errors).numpy().tolist() == [0.125, 2.5]
    assert values.squared(errors).numpy().tolist() == [0.125, 4.5]


def test_twin_target_takes_the_lower_critic():
    assert values.twin_target(1.0, 0.5, tf.constant([[4.0, 2.0]]), bonus=1.0) == 2.5


def test_advantages_bootstrap_at_a_truncation_and_do_not_leak_through_it():
    # Errors: 1 + 0.5 * 2 - 1 = 1, then 1 + 0.5 * 6 - 2 = 2 (truncated), then 1000 (terminated).
    advantages = returns.generalized_advantages(
        reward=column(1, 1, 1000),
        discount=column(0.5, 0.5, 0),
        continues=column(1, 0, 0),
        value=column(1, 2, 0),
        next_value=column(2, 6, 77),
        gae_lambda=0.5,
    )
    assert advantages.numpy().ravel().tolist() == [1 + 0.25 * 2, 2, 1000]


def test_monte_carlo_returns_use_the_final_value_only_after_a_truncation():
    sums = returns.monte_carlo_returns(
        column(1, 2, 4, 8), column(0.5, 0.5, 0.5, 0), column(1, 0, 1, 0), final_value=10.0
    )
    assert sums.numpy().ravel().tolist() == [1 + 0.5 * 7, 2 + 0.5 * 10, 4 + 0.5 * 8, 8]


def test_the_surrogate_clips_gains_but_not_losses():
    log_ratio, advantage = tf.math.log([2.0, 2.0, 0.5, 0.5]), tf.constant([1.0, -1.0, 1.0, -1.0])
    loss = policies.clipped_surrogate(log_ratio, advantage, 0.2)
    assert loss.numpy() == pytest.approx([-1.2, 2.0, -0.5, 0.8])
    assert float(policies.approximate_kl(log_ratio)[0]) == pytest.approx(1 - np.log(2))


def test_standardising_ignores_what_has_no_weight():
    scaled = policies.standardized(tf.constant([1.0, 3.0, 1e6]), tf.constant([1.0, 1.0, 0.0]))
    assert scaled[:2].numpy() == pytest.approx([-1, 1])
