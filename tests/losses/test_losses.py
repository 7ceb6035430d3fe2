import numpy as np
import pytest
import tensorflow as tf

from tfagents_lite.losses import atoms, munchausen, policies, returns, values


def column(*numbers):
    return tf.constant(numbers, tf.float32)[:, None]


def test_the_best_value_is_that_of_a_legal_action():
    masks = [[True, True, True], [True, False, True], [False, False, False]]
    assert values.best_value(tf.constant([[1.0, 5.0, 3.0]] * 3), masks).numpy().tolist() == [
        5,
        3,
        0,
    ]


def test_lambda_returns_stop_at_ends_and_bootstrap_at_time_limits():
    # The third step is truncated, the fourth terminates, and the rollout ends with the fifth.
    reward, next_value = column(1, 1, 1, 1000, 1), column(4, 8, 6, 99, 10)
    discount, continues = column(0.5, 0.5, 0.5, 0, 0.5), column(1, 1, 0, 0, 1)
    found = returns.lambda_returns(reward, discount, continues, next_value, 0.75)
    # 1 + 0.5 * 6 = 4; 1 + 0.5 * (0.75 * 4 + 0.25 * 8) = 3.5; 1 + 0.5 * (0.75 * 3.5 + 0.25 * 4)
    assert found.numpy()[:, 0].tolist() == [2.8125, 3.5, 4, 1000, 6]


def test_a_mass_goes_to_its_two_neighbours_or_wholly_to_the_atom_that_it_hits():
    points = tf.constant([[0.5, 2.0, 9.0], [-7.0, 0.0, 0.0]])
    shared = atoms.projected(
        points, tf.constant([[0.4, 0.5, 0.1]] * 2), tf.constant([-2.0, 0, 2, 4])
    )
    # 0.5 lies a quarter of the way from 0 to 2, so its 0.4 splits as 0.3 and 0.1.
    np.testing.assert_allclose(shared, [[0, 0.3, 0.6, 0.1], [0.4, 0.6, 0, 0]], atol=1e-7)
    loss = atoms.cross_entropy(tf.constant([[0.5, 0.25, 0.25, 0.0]]), shared[1:])
    assert float(loss[0]) == pytest.approx(0.4 * np.log(2) + 0.6 * np.log(4))


def test_munchausen_terms_count_legal_actions_alone():
    row = [0.03 * np.log(3), 0.0, -5.0, 1000.0]  # the softmax of the first three is 3/4, 1/4 and 0
    q, mask = tf.constant([row] * 3, tf.float32), tf.constant([[True, True, True, False]] * 3)
    policy, entropy = munchausen.soft_policy(q, mask)
    np.testing.assert_allclose(policy[0], [0.75, 0.25, 0, 0], atol=1e-6)
    assert float(entropy[0]) == pytest.approx(0.03 * (0.75 * np.log(4 / 3) + 0.25 * np.log(4)))
    added = munchausen.log_policy_reward(q, tf.range(3), mask)
    np.testing.assert_allclose(added, [0.027 * np.log(0.75), 0.027 * np.log(0.25), -0.9], 1e-5)
    assert all(np.isfinite(x).all() for x in munchausen.soft_policy(q, mask & False))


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
