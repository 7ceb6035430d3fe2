"""Rewards that come only at the end of an episode."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv

from tfagents_lite.configs.settings import read_count

CART_POLE_STEPS = 300


class SparseReward(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """Pays nothing until the last step, and then the episode's whole reward.

    Put it outside any time limit. An episode that is truncated also counts as terminated: all
    has been paid, so no value may be bootstrapped after it.
    """

    def __init__(self, env: gym.Env):
        gym.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._owed = 0.0

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._owed = 0.0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._owed += float(reward)
        ended = bool(terminated or truncated)
        return observation, self._owed if ended else 0.0, ended, truncated, info


class CartPoleWithExpert(CartPoleEnv):
    def expert_action(self) -> int:
        """A linear controller that keeps the pole up and the cart near the middle."""
        assert self.state is not None
        position, speed, angle, spin = self.state
        return int(0.05 * position + 0.15 * speed + angle + 0.3 * spin > 0)


def make_sparse_cart_pole(
    sparse: bool = True, max_steps: int = CART_POLE_STEPS, render_mode: str | None = None
) -> gym.Env:
    return limited(CartPoleWithExpert(render_mode=render_mode), max_steps, sparse)


def limited(env: gym.Env, max_steps: int, sparse: bool) -> gym.Env:
    env = gym.wrappers.TimeLimit(env, read_count("max_steps", max_steps, at_least=1))
    return SparseReward(env) if sparse else env


make_sparse_cart_pole.metadata = CartPoleEnv.metadata  # type: ignore[attr-defined]
