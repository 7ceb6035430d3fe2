"""Stable-Baselines3's PPO on one of the suite's problems, set up as a practised user would.

It prints "point STEPS SECONDS RETURN" after each of `job["seconds"]` of training. Those are the
processor's seconds, so that other work on the machine is not held against it.
"""

import json
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete
from sb3_contrib import MaskablePPO
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

sys.path.append(str(Path(__file__).parents[2]))
from benchmarks.problems import PROBLEMS

SIDE_BY_SIDE = 50  # episodes of an evaluation


class Flat(gym.Wrapper):
    """Flat observations, and Boxes of actions within [-1, 1].

    The peer has no Dict actions, so those are one Box, with a score for each option of a choice.
    """

    def __init__(self, env: gym.Env):
        super().__init__(env)
        self._seen, self._played = env.observation_space, env.action_space
        self.observation_space = Box(-np.inf, np.inf, (gym.spaces.flatdim(self._seen),))
        if not isinstance(self._played, Discrete):
            self.action_space = Box(-1, 1, (gym.spaces.flatdim(self._played),))

    def reset(self, *, seed=None, options=None):
        observation, info = self.env.reset(seed=seed)
        return self._observe(observation, info), {}

    def step(self, action):
        if isinstance(self._played, Dict):
            sizes = np.cumsum([gym.spaces.flatdim(part) for part in self._played.values()])
            parts = zip(self._played.items(), np.split(action, sizes), strict=False)
            action = {k: _part(space, x, self._mask.get(k)) for (k, space), x in parts}
        elif isinstance(self._played, Box):
            action = _part(self._played, action, None)
        observation, *outcome, info = self.env.step(action)
        return self._observe(observation, info), *outcome, {}

    def action_masks(self):
        return self._mask

    def _observe(self, observation, info):
        holder = observation if isinstance(observation, dict) else {}
        self._mask = holder.get("action_mask", info.get("action_mask"))
        return gym.spaces.flatten(self._seen, observation)


def _part(space: gym.Space, numbers: np.ndarray, mask: np.ndarray | None):
    if isinstance(space, Discrete):
        return int(np.argmax(np.where(mask, numbers, -np.inf)))
    return (space.low + (numbers + 1) / 2 * (space.high - space.low)).astype(space.dtype)


class Scoring(BaseCallback):
    def __init__(self, job: dict, masked: bool):
        super().__init__()
        problem = PROBLEMS[job["problem"]]
        self.job, self.masked, self.due = job, masked, list(job["seconds"])
        self.envs = [Flat(problem.make()) for _ in range(min(job["episodes"], SIDE_BY_SIDE))]
        self.start = time.process_time()

    def _on_rollout_start(self) -> None:
        seconds = time.process_time() - self.start
        if self.due and seconds >= self.due[0]:
            del self.due[0]
            firsts = range(0, self.job["episodes"], SIDE_BY_SIDE)
            total = sum(self._play(self.job["first_episode"] + first) for first in firsts)
            mean = total / max(self.job["episodes"], 1)
            print("point", self.num_timesteps, seconds, mean, flush=True)
            self.start = time.process_time() - seconds

    def _on_step(self) -> bool:
        return bool(self.due)

    def _play(self, seed: int) -> float:
        total, seen = 0.0, {env: env.reset(seed=seed + i)[0] for i, env in enumerate(self.envs)}
        while seen:
            batch = self.training_env.normalize_obs(np.float32(list(seen.values())))
            masks = {"action_masks": np.array([x.action_masks() for x in seen])}
            actions, _ = self.model.predict(
                batch, deterministic=True, **(masks if self.masked else {})
            )
            for env, action in zip(list(seen), actions, strict=True):
                seen[env], reward, terminated, truncated, _ = env.step(action)
                total += float(reward)
                if terminated or truncated:
                    del seen[env]
        return total


def main(job: dict) -> None:
    torch.set_num_threads(1)
    make = PROBLEMS[job["problem"]].make
    envs = DummyVecEnv([lambda: Flat(make())] * 8)
    envs.reset()
    masked = isinstance(envs.envs[0].action_masks(), np.ndarray)
    model = (MaskablePPO if masked else PPO)(
        "MlpPolicy", VecNormalize(envs), n_steps=256, batch_size=256, seed=job["seed"]
    )
    model.learn(10**10, Scoring(job, masked))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
