"""Time one job in Stable-Baselines3. speed.py runs this in that library's own environment."""

import json
import sys
import time

import stable_baselines3 as sb3
import torch
from stable_baselines3.common.env_util import make_atari_env, make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack


def main(job: dict) -> None:
    torch.set_num_threads(job["threads"])
    settings = {"policy": "MlpPolicy", **job["settings"]}
    if settings["policy"] == "CnnPolicy":
        env = VecFrameStack(make_atari_env(f"ale_py:{job['env']}", job["num_envs"], seed=0), 4)
    else:
        env = make_vec_env(job["env"], job["num_envs"], seed=0)
    model = getattr(sb3, job["algorithm"])(env=env, seed=0, device="cpu", **settings)
    model.learn(job["warm_up"])
    first, start = model.num_timesteps, time.perf_counter()
    model.learn(job["steps"], reset_num_timesteps=False)
    speed = (model.num_timesteps - first) / (time.perf_counter() - start)
    print(json.dumps({"steps_per_second": speed, "version": sb3.__version__}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
