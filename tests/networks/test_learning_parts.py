import keras
import numpy as np
import pytest
import tensorflow as tf

from tfagents_lite.networks.adam import Adam
from tfagents_lite.networks.target import TargetNetwork


@pytest.mark.parametrize("clip", [None, 0.1])
def test_adam_agrees_with_keras(clip):
    rng = np.random.default_rng(0)
    ours, theirs = ([keras.Variable(np.ones(s, "float32")) for s in [(2, 3), ()]] for _ in range(2))
    adam = Adam(0.01, clip)
    reference = keras.optimizers.Adam(0.01, epsilon=1e-10, global_clipnorm=clip)
    adam.build(ours)
    for size in (1, 10, 0.1, 1):
        gradients = [tf.constant(size * rng.normal(size=v.shape), tf.float32) for v in ours]
        adam.apply(gradients)
        reference.apply(gradients, theirs)
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), atol=1e-6)


def test_a_target_copies_every_variable_and_shares_none():
    layers = [
        keras.layers.Conv2D(2, 2),
        keras.layers.BatchNormalization(),
        keras.layers.Dropout(0.5),
    ]
    model = keras.Sequential([keras.Input((4, 4, 1)), *layers])
    target, images = TargetNetwork(model), tf.random.stateless_normal((5, 4, 4, 1), [1, 2])
    before = model(images)
    model(images + 50, training=True)  # moves the batch statistics
    layers[0].bias.assign([1, 1])
    target.follow(1.0, when=tf.constant(False))
    np.testing.assert_array_equal(target(images), before)
    target.follow(0.25)
    assert target.variables[1].numpy().tolist() == [0.25, 0.25]
    target.follow(1.0)
    np.testing.assert_array_equal(target(images), model(images))
