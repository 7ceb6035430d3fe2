import itertools

import gymnasium as gym
import keras
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box, Discrete

import tfagents_lite as tfl
from tests.support import Anything, Spot, small
from tfagents_lite.networks import muon
from tfagents_lite.networks.pixels import CNNS, PixelScaler, convolve
from tfagents_lite.networks.wide import WideDense


def pixels(*shape):
    return Box(0, 255, shape, np.uint8)


def test_differences_are_signed():
    frames = np.uint8([255, 0, 51])[None, :, None, None] * np.ones((1, 3, 6, 7), np.uint8)
    scaled = PixelScaler(pixels(3, 6, 7), difference=True, center=False)(frames)
    np.testing.assert_allclose(scaled, np.broadcast_to([-1, 0.2], (1, 6, 7, 2)), atol=1e-6)


def test_colours_are_differenced_each_against_its_own():
    frames = np.random.default_rng(0).integers(256, size=(2, 2, 6, 7, 3), dtype=np.uint8)
    scaled = PixelScaler(pixels(2, 6, 7, 3), difference=True, center=False)(frames)
    np.testing.assert_allclose(scaled * 255, np.diff(frames.astype(int), axis=1)[:, 0], atol=1e-4)


def test_centring_subtracts_the_mean_frame():
    scaler = PixelScaler(pixels(5, 5), difference=False, center=True)
    for grey in (10, 30):
        scaler.update(np.full((4, 5, 5), grey, np.uint8))
    np.testing.assert_allclose(scaler(np.full((1, 5, 5), 84, np.uint8)), 2)


@pytest.mark.parametrize(("name", "weights"), [("nature", 1_684_128), ("two-layer", 2_695_776)])
def test_the_published_networks_have_their_published_sizes(name, weights):
    frames = keras.Input((84, 84, 4))
    assert keras.Model(frames, convolve(frames, name, itertools.count())).count_params() == weights


@pytest.mark.parametrize("name", CNNS)
@pytest.mark.parametrize("size", [(1, 1), (9, 70), (36, 35)])
def test_any_frame_size_fits(name, size):
    assert convolve(keras.Input((*size, 2)), name, itertools.count()).shape == (None, CNNS[name][1])


@pytest.mark.parametrize(("name", "norms", "by_muon"), [("deep", 1, 4), ("grid", 2, 1)])
def test_a_pictures_kernels_all_suit_muon_and_only_its_dense_layer_is_normalised(
    name, norms, by_muon
):
    frames = keras.Input((60, 60, 4))
    model = keras.Model(frames, convolve(frames, name, itertools.count(), layer_norm=True))
    assert sum(isinstance(x, keras.layers.LayerNormalization) for x in model.layers) == norms
    assert sum(map(muon.suits, model.weights)) == by_muon


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("DQN", {"prioritized": True, "first_priority": "td-error", "epsilon_decay_steps": 200}),
        ("PPO", {"rollout_steps": 16, "batch_size": 16, "center_frames": True}),
        ("PQN", {"rollout_steps": 16, "batch_size": 16, "epsilon_decay_steps": 200, "muon": True}),
    ],
)
def test_agents_learn_from_pictures_and_export_that(name, settings, tmp_path, seed):
    agent = small(name, Spot, seed=seed, **settings)
    agent.fit(800, verbose=False)
    agent.export(tmp_path / "policy")
    env, policy = Spot(), tfl.load_policy(tmp_path / "policy")
    assert sum(policy.act(env.reset(seed=n)[0]) == env.side for n in range(30)) >= 29


class Lamp(gym.Env):
    """One step, which pays for a push to the right if the picture is red, and else to the left."""

    observation_space, action_space = pixels(16, 16, 3), Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign = self.np_random.choice([-1, 1])
        self.picture = np.zeros((16, 16, 3), np.uint8)
        self.picture[..., 1 - self.sign] = 255
        return self.picture, {}

    def step(self, action):
        return self.picture, float(self.sign * action[0]), True, False, {}


def test_critics_of_actions_learn_from_pictures(seed):
    settings = {"temperature": 0.1, "critic_learning_rate": 3e-3, "hidden_units": 64}
    agent = small("SAC", Lamp, learning_starts=30, batch_size=16, seed=seed, **settings)
    assert agent.spaces.pictures
    agent.fit(130, verbose=False)
    # The actor learns only from the critics. If they were blind, one colour would lose.
    assert min(agent.evaluate(30).returns) > 0.5


@pytest.mark.parametrize("declared", [(4, 18, 20), (18, 20, 4)])
def test_an_own_model_gets_frames_in_the_layout_that_it_declares(declared):
    model = keras.Sequential([keras.Input(declared), keras.layers.Flatten()])
    agent = small("DQN", Anything(pixels(4, 18, 20), Discrete(2)), network=model)
    frames = agent.spaces.observation.sample()
    seen = (frames if declared[0] == 4 else np.moveaxis(frames, 0, 2)).reshape(1, -1) / 255
    expected = agent.network.layers[-1](seen)
    scores = agent.policy.scores({"observation": frames[None]})
    np.testing.assert_allclose(scores, expected, atol=1e-5)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_wide_layer_trains_as_a_dense_one(compiled):
    layer = WideDense(3, "tanh", bias_initializer="random_normal")
    inputs, weights = tf.random.normal((4, 5)), tf.random.normal((4, 3))
    layer.build(inputs.shape)

    def outputs_and_gradients(training):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = layer(inputs, training=training) * weights
        return outputs, *tape.gradient(outputs, [inputs, *layer.trainable_variables])

    ours = tf.function(outputs_and_gradients, jit_compile=compiled)(True)
    for got, wanted in zip(ours, outputs_and_gradients(False), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_the_mean_frame_keeps_each_pixel_in_its_place():
    frames = np.random.default_rng(0).integers(256, size=(5, 2, 6, 7, 3), dtype=np.uint8)
    scaler = PixelScaler(pixels(2, 6, 7, 3), difference=False, center=True)
    scaler.update(frames)
    np.testing.assert_allclose(np.mean(scaler(frames), axis=0), 0, atol=1e-5)
