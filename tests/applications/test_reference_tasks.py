import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium.utils.env_checker import check_env

import tfagents_lite as tfl
from tests.support import Counting
from tfagents_lite.applications.cart_pole.twin import SparseCartPole
from tfagents_lite.applications.lake.twin import LakeTwin

LAKE, CART_POLE = "tfagents_lite/RandomLake-v0", "tfagents_lite/SparseCartPole-v0"
SEED = tf.constant([1, 2])


def test_the_wrapper_pays_all_at_the_end_and_leaves_nothing_to_bootstrap():
    env = tfl.SparseReward(Counting(3, truncates=True))
    for _ in range(2):
        env.reset()
        steps = [env.step(0)[1:4] for _ in range(3)]
        assert steps == [(0, False, False), (0, False, False), (3, True, True)]


def test_a_time_limit_that_would_come_before_the_payment_is_refused():
    with pytest.raises(tfl.InputError, match="before SparseReward pays"):
        tfl.PPO(lambda: tfl.SparseReward(gym.make("CartPole-v1")), max_episode_steps=200)


def test_the_experts_reach_the_known_optimum():
    lake = tfl.record("RandomLake-v0", episodes=1500)
    assert lake.columns["reward"].sum() / 1500 == pytest.approx(12.98, abs=0.02)
    assert tfl.record("SparseCartPole", episodes=10).columns["reward"].sum() == 3000


def test_the_lake_is_a_gymnasium_environment_of_any_size():
    env = gym.make(LAKE, size=7, render_mode="rgb_array")
    check_env(env.unwrapped, skip_render_check=True)
    env.reset(seed=0)
    outcomes = [env.step(0)[1:3] for _ in range(49)]  # into the wall
    assert outcomes[-2:] == [(0, False), (-49, True)] and env.render().shape == (280, 280, 3)


@pytest.mark.parametrize("backend", ["compiled", "gymnasium"])
def test_a_shorter_time_limit_still_pays(backend):
    agent = tfl.Reinforce(CART_POLE, max_episode_steps=5, env_backend=backend)
    assert agent.evaluate(3).returns == (5, 5, 5)


@pytest.mark.parametrize("sparse", [True, False])
def test_the_lakes_twin_agrees_step_for_step(sparse):
    env, twin, random = (
        gym.make(LAKE, sparse=sparse),
        LakeTwin(sparse=sparse),
        np.random.default_rng(0),
    )
    for seed in range(12):
        observation, _ = env.reset(seed=seed)
        _, *counts = twin.reset(1, SEED)
        state, over = ((observation["map"].reshape(1, -1) != 0, np.int64([0])), *counts), False
        while not over:
            action = env.unwrapped.expert_action() if seed % 2 else random.integers(4)
            observation, reward, terminated, truncated, _ = env.step(action)
            state, *outcome = twin.step(state, np.int64([action]), SEED)
            assert [x[0] for x in outcome] == [reward, terminated]
            assert twin.observe(state)["position"][0] == observation["position"]
            over = terminated or truncated


def test_both_lakes_draw_the_same_kinds_of_map_and_keep_test_maps_apart():
    def hosted(maps):
        env = gym.make(LAKE, maps=maps)
        return np.array([env.reset(seed=seed)[0]["map"].ravel() != 0 for seed in range(1500)])

    def compiled(maps):
        return LakeTwin(maps=maps).begin(1500, SEED)[0].numpy()

    assert compiled("all").mean() == pytest.approx(hosted("all").mean(), abs=0.01)
    assert not {*map(bytes, compiled("train"))} & {*map(bytes, hosted("test"))}
    env = gym.make(LAKE).unwrapped
    for holes in compiled("all")[:300]:
        env._holes = holes.tobytes()
        assert 0 in env._distances() and not holes[0] and not holes[-1]


def test_the_cart_poles_twin_agrees_step_for_step():
    env, twin = gym.make(CART_POLE, max_steps=40), SparseCartPole(max_steps=40)
    env.reset(seed=0)
    state = (tf.constant(env.unwrapped.state[None]), *twin.reset(1, SEED)[1:])
    for _ in range(40):
        action = env.unwrapped.expert_action()
        observation, reward, terminated, *_ = env.step(action)
        state, *outcome = twin.step(state, np.int64([action]), SEED)
        assert [x[0] for x in outcome] == [reward, terminated]
    np.testing.assert_allclose(twin.observe(state)[0], observation, atol=1e-6)
    assert reward == 40
