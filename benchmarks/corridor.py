"""An environment as a user would write one, for the benchmarks. It needs Gymnasium alone."""

import time

import gymnasium as gym
import numpy as np


class Corridor(gym.Env):
    """Walk to the right end within 100 steps. `wait` is in seconds, for each step."""

    observation_space = gym.spaces.Box(-1, 1, (2,))
    action_space = gym.spaces.Discrete(2)

    def __init__(self, wait: float = 0.0):
        self.wait = wait

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.uniform(-1, 0), 0
        return np.float32([self.place, 0]), {}

    def step(self, action):
        if self.wait:
            time.sleep(self.wait)
        self.place = min(max(self.place + (0.04 if action else -0.04), -1), 1)
        self.steps += 1
        observation = np.float32([self.place, self.steps / 100])
        return observation, -0.01, bool(self.place == 1), self.steps == 100, {}
