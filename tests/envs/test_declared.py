"""Behaviour follows from what an environment declares, and not from its first values."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from gymnasium.wrappers import TransformObservation, TransformReward, vector

import tfagents_lite as tfl
from tests.support import Anything, Counting, uncompiled
from tfagents_lite.envs import goals
from tfagents_lite.storage.migrations import earlier_settings

CAMERA = Box(0, 255, (8, 8, 3), np.uint8)


def test_a_dark_first_frame_is_still_a_picture():
    env = TransformObservation(Anything(CAMERA, Discrete(2)), lambda x: x // 32, CAMERA)
    assert not uncompiled("PPO", env).config.categories


def test_a_stack_holds_every_array_of_a_dict():
    def seen(count):
        return {"image": np.zeros((8, 8, 3), np.uint8), "angle": count, "gear": int(count[0])}

    space = Dict(image=CAMERA, angle=Box(0, 9, (1,)), gear=Discrete(4))
    env = tfl.Frames(TransformObservation(Counting(), seen, space), stack=3)
    env.reset()
    stacked = [env.step(0) for _ in range(2)][-1][0]
    assert stacked["angle"].tolist() == [[0], [1], [2]] and stacked["gear"].tolist() == [0, 1, 2]
    assert env.observation_space["gear"] == MultiDiscrete([4] * 3)
    earlier = earlier_settings.with_earlier_protocol({"frame_stack": 3})
    agent = uncompiled("PPO", lambda: Anything(space, Discrete(2)), **earlier)
    assert agent.spaces.observation["angle"].shape == (1,)


class Masked(Counting):
    action_space = Dict(p=Discrete(3), q=Discrete(3))
    info = {"action_mask": {"p": np.int8([0, 1, 0]), "q": np.int8([0, 0, 1])}}  # noqa: RUF012

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], self.info

    def step(self, action):
        assert action == {"p": 1, "q": 2}
        return *super().step(action)[:4], self.info


@pytest.mark.parametrize("wrapper", [vector.RecordEpisodeStatistics, vector.DictInfoToList])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_vectors_infos_may_be_nested_or_listed(wrapper, mode):
    envs = wrapper(gym.vector.SyncVectorEnv([Masked] * 2, autoreset_mode=mode))
    assert uncompiled("PPO", envs).fit(12, verbose=False).history["train_return"] == [3]


class Restless(Anything):
    def __init__(self):
        super().__init__(Dict(achieved_goal=Box(0, 9), desired_goal=Box(0, 9)), Discrete(2))
        self.goal = 0

    def compute_reward(self, achieved, desired, info):
        self.goal = self.np_random.random()
        return -np.abs(achieved - desired)[..., 0]


def test_hindsight_gets_rewards_in_the_units_of_replay_and_changes_no_episode():
    env = Restless()
    spaces, draws = tfl.Spaces(env.observation_space, env.action_space), env.np_random
    before = draws.bit_generator.state
    rule = goals.rule_of(TransformReward(env, lambda x: x / 100), "compute_reward", spaces)
    assert rule(np.float32([[1], [5]]), np.float32([[3], [5]])).tolist() == pytest.approx(
        [-0.02, 0]
    )
    assert env.goal == 0 and env.np_random is draws and draws.bit_generator.state == before
    halved = TransformObservation(env, lambda seen: {k: x / 2 for k, x in seen.items()}, None)
    with pytest.raises(tfl.InputError, match="TransformObservation changes the goals"):
        goals.rule_of(halved, "compute_reward", spaces)
