import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete

import tfagents_lite as tfl
from tests.support import Anything, small, uncompiled
from tfagents_lite.networks import grids
from tfagents_lite.networks.patches import PatchConv2D


class Still(gym.Env):
    action_space = Discrete(2)

    def __init__(self, space, value):
        self.observation_space, self.value = space, np.full(space.shape, value, space.dtype)

    def reset(self, *, seed=None, options=None):
        return self.value, {}


@pytest.mark.parametrize(
    ("space", "value", "found"),
    [
        (Box(-1, 4, (5, 5), np.int64), 0, True),
        (Box(0, 255, (7, 7, 3), np.uint8), 200, False),
        (Box(0, 255, (19, 19, 3), np.uint8), 5, False),
        (Box(0, 255, (4, 42, 42), np.uint8), 5, False),
        (Box(0, 1, (5, 5), np.int8), 0, False),
        (Box(0, 900, (5, 5), np.int32), 3, False),
        (Box(0, 4, (5,), np.int32), 3, False),
        (Box(0, 4, (5, 5), np.float32), 3, False),
    ],
)
def test_which_grids_are_read_as_categories(space, value, found):
    assert small("DQN", Still(space, value)).config.categories == (
        ("observation",) if found else None
    )


@pytest.mark.parametrize(
    ("wrapper", "found"), [("FullyObsWrapper", True), ("RGBImgObsWrapper", False)]
)
def test_minigrids_cells_are_categories_and_its_drawings_are_not(wrapper, found):
    wrappers = [f"minigrid.wrappers:{wrapper}"]
    agent = small("DQN", "MiniGrid-Empty-5x5-v0", wrappers=wrappers)
    assert agent.config.categories == (("image",) if found else None)


def test_the_user_decides_and_their_model_gets_what_it_got_before():
    board, vector = (Still(Box(0, 4, shape, np.int32), 1) for shape in [(5, 5), (5,)])
    assert small("DQN", board, categories=[]).encoder.feature_shapes == [(5, 5)]
    assert small("DQN", vector, categories="observation").encoder.feature_shapes == [(25,)]
    model = keras.Sequential([keras.Input((5, 5)), keras.layers.Flatten(), keras.layers.Dense(2)])
    assert small("DQN", board, network=model).config.categories is None
    with pytest.raises(tfl.InputError, match="among observation; got board"):
        small("DQN", board, categories="board")


def test_each_category_has_a_feature_and_no_number_is_lost():
    narrow = grids.one_hot(tf.constant([[[-1, 0], [1, 1]]]), Box(-1, 1, (2, 2), np.int8))
    assert narrow.numpy().tolist() == [[[[1, 0, 0], [0, 1, 0]], [[0, 0, 1], [0, 0, 1]]]]
    every = np.arange(256, dtype=np.uint8).reshape(1, 16, 16)
    wide = grids.one_hot(every, Box(0, 255, (16, 16), np.uint8)).numpy().reshape(256, -1)
    np.testing.assert_array_equal(wide[:15], np.eye(16)[:15])
    assert len(np.unique(wide, axis=0)) == 256


@pytest.mark.parametrize(
    ("space", "stack", "given"),
    [
        (Box(0, 1, (6, 5, 4), bool), None, (6, 5, 4)),
        (Box(-2, 2, (2, 6, 6), np.float64), None, (6, 6, 2)),
        (Box(-2, 2, (6, 5)), 2, (6, 5, 2)),
        (MultiBinary((6, 5)), None, (6, 5, 1)),
        (MultiDiscrete(np.full((6, 5), 3)), 2, (6, 5, 6)),
        (Box(0, 3, (6, 5), np.int16), None, (6, 5, 16)),
    ],
)
def test_a_grid_of_any_dtype_is_convolved_over_its_sides(space, stack, given):
    agent = uncompiled("DQN", Anything(space, Discrete(2)), cnn="grid", frame_stack=stack)
    (layer,) = (x for x in agent.network.layers if isinstance(x, keras.layers.Conv2D))
    assert layer.input.shape[1:] == given
    before = layer.get_weights()[0]
    agent.fit(16, verbose=False)
    assert not np.array_equal(layer.get_weights()[0], before)


def test_a_stack_of_grids_keeps_each_cell_in_its_place():
    frames = np.arange(24, dtype=np.float32).reshape(2, 1, 3, 4)
    laid_out = grids.channels_last(np.concatenate(frames, -1), Box(0, 24, (3, 4)), stack=2)
    np.testing.assert_array_equal(laid_out, np.stack(frames, -1))


@pytest.mark.parametrize("padding", ["valid", "same"])
def test_patches_give_the_convolution(padding):
    layer, grids = PatchConv2D(3, (3, 2), padding=padding), tf.random.normal((2, 5, 4, 2))
    ours = layer(grids)
    np.testing.assert_allclose(
        ours, tf.nn.conv2d(grids, layer.kernel, 1, padding.upper()), atol=1e-5
    )
