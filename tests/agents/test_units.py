"""With its defaults, no agent depends on the units of its rewards or its observations."""

import gymnasium as gym
import numpy as np
import pytest

import tfagents_lite as tfl
from tests.support import Signal, action_space_for

# Each learns for a few updates: so few that rounding does not yet set two runs apart.
QUICK = {
    "DQN": {"learning_starts": 32},
    "SAC": {"learning_starts": 96},
    "TD3": {"learning_starts": 96},
    "IQL": {"learning_starts": 112},
    "PPO": {"rollout_steps": 8, "epochs": 2},
    "PQN": {"rollout_steps": 4, "epochs": 2},
    "Reinforce": {"batch_size": 16},
    "ActorCritic": {"batch_size": 16},
}


def opinions(name, seed, reward, scale, offset):
    def make():
        signal = Signal(action_space_for(name), scale, offset)
        return gym.wrappers.TransformReward(signal, lambda x: reward * x)

    agent = getattr(tfl, name)(make, seed=seed, jit_compile=False, eval_episodes=0, **QUICK[name])
    shown = make().unwrapped.shown
    observations = np.stack([shown(phase, sign) for phase in (0, 1) for sign in (-1, 1)])
    agent.fit(128, verbose=False)
    details = agent.details(observations)
    return {key: x / (reward if "value" in key else 1) for key, x in details.items()}


@pytest.mark.parametrize("name", QUICK)
def test_an_agent_learns_the_same_in_any_units(name, seed):
    small, large = opinions(name, seed, 1e-3, 1e-4, 7.0), opinions(name, seed, 1e3, 1e5, -3e6)
    for key in small.keys() - ({"action"} if name not in ("SAC", "TD3") else set()):
        np.testing.assert_allclose(small[key], large[key], atol=0.02, err_msg=key)


@pytest.mark.parametrize(("reward", "scale", "offset"), [(1e-3, 1e-4, 7.0), (1e3, 1e5, -3e6)])
def test_a_bandit_finds_the_best_arms_in_any_units(reward, scale, offset, seed):
    signal = Signal(scale=scale, offset=offset)
    env = gym.wrappers.TransformReward(signal, lambda x: reward * x)
    agent = tfl.Bandit(env, seed=seed, eval_episodes=0)
    agent.fit(1_000, verbose=False)
    assert [agent.act(signal.shown(1, sign)) for sign in (-1, 1)] == [-1, 1]
