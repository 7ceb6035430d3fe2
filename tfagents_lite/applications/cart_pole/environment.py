"""CartPole with an expert, whose reward comes at the end of the episode."""

import gymnasium as gym
from gymnasium.envs.classic_control import CartPoleEnv

from tfagents_lite.envs.wrappers.sparse import limited

CART_POLE_STEPS = 300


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


make_sparse_cart_pole.metadata = CartPoleEnv.metadata  # type: ignore[attr-defined]
