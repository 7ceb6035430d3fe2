import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from tfagents_lite.core import seeds


@pytest.mark.parametrize("xla", [False, True])
def test_neighbouring_counters_and_forks_are_uncorrelated(xla):
    @tf.function(jit_compile=xla)
    def draws(step):
        seed = seeds.at(7, step)
        forks = [seed, seeds.at(7, step + 1), seeds.fork(seed, 1), seeds.fork(seed, "other")]
        return [tf.random.stateless_uniform([5000], fork) for fork in forks]

    correlations = np.corrcoef(draws(tf.constant(3))) - np.eye(4)
    assert np.abs(correlations).max() < 0.05


def test_many_uniform_numbers_are_even_independent_and_the_same_under_xla():
    def draws(step):
        return tf.stack([seeds.many_uniform([4, 5000], seeds.at(7, step + n)) for n in (0, 1)])

    plain = draws(tf.constant(3)).numpy()
    np.testing.assert_array_equal(tf.function(draws, jit_compile=True)(tf.constant(3)), plain)
    assert (
        stats.kstest(plain.ravel(), "uniform").pvalue > 0.01 and 0 < plain.min() < plain.max() < 1
    )
    rows = plain.reshape(8, -1)
    assert np.abs(np.corrcoef([*rows, *np.roll(rows, 1, axis=1)]) - np.eye(16)).max() < 0.06
