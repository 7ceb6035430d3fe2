import keras
import numpy as np
import pytest
import tensorflow as tf

from tfagents_lite.networks import muon
from tfagents_lite.networks.adam import Adam


@pytest.mark.parametrize("shape", [(8, 64), (64, 8)])
@pytest.mark.parametrize("size", [1e-6, 1e6])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_the_values(shape, size):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), False)
    matrix = size * left * np.geomspace(1, 0.02, 8) @ right
    middle = left.T @ muon.orthogonalized(tf.constant(matrix, tf.float32)).numpy() @ right.T
    np.testing.assert_allclose(middle, np.diag(np.diag(middle)), atol=1e-3)
    assert np.diag(middle).min() > 0.65 and np.diag(middle).max() < 1.25


def test_hidden_kernels_take_muons_steps_and_the_others_adams():
    weights = [keras.Variable(np.zeros(shape, "float32")) for shape in [(1, 64), (64, 2), (64,)]]
    optimizer = Adam(0.01, muon=True)
    optimizer.build(weights)
    optimizer.apply([tf.fill(weight.shape, 5.0) for weight in weights])
    value = 1.0
    for _ in range(5):  # the one singular value of a row
        value = 3.4445 * value - 4.7750 * value**3 + 2.0315 * value**5
    for weight, step in zip(weights, [0.01 * 0.6 * value, 0.01, 0.01], strict=True):
        np.testing.assert_allclose(weight.numpy(), -step, rtol=1e-4)


def test_a_convolutions_kernel_is_orthogonalised_with_a_column_for_each_filter():
    gradient = tf.random.stateless_normal((3, 3, 8, 16), (0, 0))
    step = muon.step(gradient, tf.Variable(tf.zeros_like(gradient))).numpy().reshape(72, 16)
    values = np.linalg.svd(step, compute_uv=False) / (0.6 * 72**0.5)
    assert values.min() > 0.65 and values.max() < 1.25
