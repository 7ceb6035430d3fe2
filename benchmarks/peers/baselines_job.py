"""One job in Stable-Baselines3 or in SBX, which share an interface. See `environments.start`."""

import importlib
import json
import sys
import time
import timeit
from pathlib import Path

import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack


def make_env(name: str, count: int, seed: int):
    if "NoFrameskip" in name:
        return VecFrameStack(make_atari_env(f"ale_py:{name}", count, seed=seed), 4)
    if ":" in name:
        sys.path.append(str(Path(__file__).parents[2]))
        module, _, factory = name.partition(":")
        return make_vec_env(getattr(importlib.import_module(module), factory), count, seed=seed)
    return make_vec_env(name, count, seed=seed)


class Evaluating(BaseCallback):
    def __init__(self, job: dict):
        super().__init__()
        self.every, self.env = job["eval_every"], make_env(job["env"], 10, 10_000 + job["seed"])

    def _on_step(self) -> bool:
        if self.num_timesteps % self.every == 0:
            print("eval", evaluate_policy(self.model, self.env, 10)[0], flush=True)
        return True


class Timed(BaseCallback):
    """Prints the minutes of training and a mean return each minute, and ends with 20 episodes."""

    def __init__(self, job: dict):
        super().__init__()
        self.last, self.env = job["minutes"], make_env(job["env"], 1, 10_000 + job["seed"])
        self.minutes, self.start = 0, time.perf_counter()

    def _on_step(self) -> bool:
        if time.perf_counter() - self.start >= 60:
            self.minutes += 1
            episodes = 20 if self.minutes >= self.last else 2
            mean = evaluate_policy(self.model, self.env, episodes)[0]
            print("minute", self.minutes, mean, flush=True)
            self.start = time.perf_counter()
        return self.minutes < self.last


def main(job: dict) -> None:
    torch.set_num_threads(job["threads"])
    library = importlib.import_module(job["peer"].replace("-", "_"))
    settings = {"policy": "MlpPolicy", **job["settings"]}
    for name in settings.pop("falling", ()):  # linearly, to 0 at the end
        settings[name] = lambda left, first=settings[name]: first * left
    env = make_env(job["env"], settings.pop("num_envs", 1), job["seed"])
    model = getattr(library, job["agent"].upper())(env=env, seed=job["seed"], **settings)
    if "minutes" in job:
        model.learn(10**9, Timed(job))
        return
    if "eval_every" in job:
        model.learn(job["steps"], Evaluating(job))
        return
    if not job["warm_up"]:
        seen, calls = env.reset()[0], job["steps"]
        print(calls / timeit.timeit(lambda: model.predict(seen, deterministic=True), number=calls))
        return
    model.learn(job["warm_up"])
    first, start = model.num_timesteps, time.perf_counter()
    model.learn(job["steps"], reset_num_timesteps=False)
    print((model.num_timesteps - first) / (time.perf_counter() - start))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
