import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tfagents_lite import SumTree


@given(capacity=st.sampled_from([1, 3, 16, 17, 300, 1000]), seed=st.integers(0, 2**16))
def test_tree_agrees_with_a_plain_array(capacity, seed):
    rng, tree, plain = np.random.default_rng(seed), SumTree(capacity), np.zeros(capacity)
    for _ in range(8):  # half full, with repeated indices and twelve orders of magnitude
        indices, priorities = rng.integers(0, (capacity + 1) // 2, 40), 10 ** rng.uniform(-6, 6, 40)
        tree.set(indices, priorities)
        plain[indices] = 0
        np.maximum.at(plain, indices, priorities)
    np.testing.assert_array_equal(tree.get(np.arange(capacity)), plain)
    assert float(tree.total) == pytest.approx(plain.sum(), rel=1e-14)

    masses = rng.uniform(0, plain.sum(), 50)
    np.testing.assert_array_equal(tree.find(masses), np.searchsorted(np.cumsum(plain), masses))
    ends = tree.find([0.0, float(tree.total), 1.01 * float(tree.total)]).numpy()
    assert ends.tolist() == np.flatnonzero(plain)[[0, -1, -1]].tolist()


def test_small_priorities_survive_large_ones_that_came_and_went():
    tree = SumTree(100)
    tree.set([0, 50], [1e-6, 1e15])
    tree.set([50], [0.0])
    assert float(tree.total) == 1e-6


def test_three_equal_priorities():
    tree = SumTree(3)
    tree.set([0, 1, 2], [1, 1, 1])
    assert tree.find([0.5, 1.5, 2.5]).numpy().tolist() == [0, 1, 2]


@pytest.mark.parametrize("capacity", [1, 3, 1000])
def test_stratified_samples_are_within_two_of_their_share(capacity):
    tree, priorities = SumTree(capacity), np.arange(1.0, capacity + 1)
    tree.set(np.arange(capacity), priorities)
    drawn = tf.function(tree.sample, jit_compile=True)(50_000, tf.constant([1, 2]))
    expected = 50_000 * priorities / priorities.sum()
    np.testing.assert_allclose(np.bincount(drawn, minlength=capacity), expected, atol=2)


def test_nan_and_indices_out_of_range_are_refused():
    with pytest.raises(ValueError, match="finite"):
        SumTree(4).set([0], [np.nan])
    with pytest.raises(ValueError, match="from 0 to 3"):
        SumTree(4).set([4], [1.0])
