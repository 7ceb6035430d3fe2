import numpy as np
import pytest
import tensorflow as tf

import tfagents_lite as tfl
from tfagents_lite.networks import bfloat16


def test_products_and_gradients_are_near_float32s_and_only_where_asked():
    layer, inputs = bfloat16.MixedDense(128), tf.random.stateless_normal((16, 128), (0, 0))
    layer.build(inputs.shape)

    def results(is_on):
        def both(x):
            with tf.GradientTape() as tape, bfloat16.products(is_on):
                tape.watch(x)
                y = tf.sin(layer(x))
            return [y, *tape.gradient(y, [x, layer.kernel.value])]

        return tf.function(both, jit_compile=True)(inputs)

    exact, rounded = results(False), results(True)
    np.testing.assert_allclose(exact[0], np.sin(inputs @ layer.kernel), atol=1e-5)
    for ours, theirs in zip(rounded, exact, strict=True):
        assert 1e-4 < np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) < 1e-2


def test_convolutions_and_their_gradients_are_near_float32s(monkeypatch):
    monkeypatch.setattr(bfloat16, "is_faster", lambda: True)
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS", raising=False)
    layer = bfloat16.MixedConv2D(8, 3, 2, "same", activation="tanh")
    inputs = tf.random.stateless_normal((2, 6, 6, 4), (0, 0))

    def results(is_on):
        with tf.GradientTape() as tape, bfloat16.products(is_on):
            outputs = tf.cast(layer(inputs), tf.float32)
        return [outputs, tape.gradient(outputs, layer.kernel.value)]

    for ours, theirs in zip(results(True), results(False), strict=True):
        assert 1e-4 < np.linalg.norm(ours - theirs) / np.linalg.norm(theirs) < 5e-2


@pytest.mark.parametrize("is_faster", [False, True])
def test_a_run_keeps_the_choice_of_its_first_machine(is_faster, monkeypatch, tmp_path):
    monkeypatch.setattr(bfloat16, "is_faster", lambda: is_faster)
    tfl.SAC("Pendulum-v1", preset=None).save(tmp_path)
    monkeypatch.setattr(bfloat16, "is_faster", lambda: not is_faster)
    loaded = tfl.load(tmp_path)
    assert loaded.config.bfloat16 is is_faster
    assert any(isinstance(x, bfloat16.MixedDense) for x in loaded.actor.layers) is is_faster
