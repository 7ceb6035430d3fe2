"""An ordinary Gymnasium environment, with observations in whatever units suit it.

python train.py --env examples.gymnasium_env:Thermostat --steps 20000
"""

from typing import Any

import gymnasium as gym
import numpy as np


class Thermostat(gym.Env):
    """Cool, idle or heat for 40 steps. Each step within a kelvin of the set point pays 1."""

    observation_space = gym.spaces.Box(250, 350, (2,), np.float64)  # room and set point, in kelvin
    action_space = gym.spaces.Discrete(3, start=-1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)  # draw only from self.np_random, and a resumed run is exact
        self.room, self.set_point = self.np_random.uniform(288, 298, size=2)
        self.steps = 0
        return np.array([self.room, self.set_point]), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.room += 0.8 * action + self.np_random.normal(-0.1, 0.1)
        self.steps += 1
        reward = float(abs(self.room - self.set_point) < 1)
        return np.array([self.room, self.set_point]), reward, False, self.steps == 40, {}
