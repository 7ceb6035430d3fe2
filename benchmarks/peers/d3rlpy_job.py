"""d3rlpy's IQL on a log. It prints a mean return each minute of training."""

import json
import sys
import time

import d3rlpy
import gymnasium as gym
import numpy as np
import torch
from d3rlpy.preprocessing import ReturnBasedRewardScaler, StandardObservationScaler


def mean_return(learner, env: gym.Env, episodes: int) -> float:
    total = 0.0
    for seed in range(episodes):
        (observation, _), ended = env.reset(seed=seed), False
        while not ended:
            observation, reward, *flags, _ = env.step(learner.predict(observation[None])[0])
            total, ended = total + reward, any(flags)
    return total / episodes


def main(job: dict) -> None:
    torch.set_num_threads(job["threads"])
    d3rlpy.seed(job["seed"])
    log, env = np.load(job["log"]), gym.make(job["env"])
    arrays = (np.float32(log[name]) for name in ("observation", "action", "reward"))
    data = d3rlpy.dataset.MDPDataset(*arrays, log["terminated"], log["truncated"])
    # Its defaults are the paper's for these tasks, which also scales rewards so.
    learner = d3rlpy.algos.IQLConfig(
        observation_scaler=StandardObservationScaler(),
        reward_scaler=ReturnBasedRewardScaler(multiplier=1000.0),
    ).create()
    silent = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    learner.fit(data, n_steps=1, n_steps_per_epoch=1, **silent)  # fits the scalers, off the clock
    for minute in range(1, job["minutes"] + 1):
        end = time.perf_counter() + 60
        while time.perf_counter() < end:
            learner.update(data.sample_transition_batch(learner.batch_size))
        episodes = 20 if minute == job["minutes"] else 1
        print("minute", minute, mean_return(learner, env, episodes), learner.grad_step, flush=True)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
