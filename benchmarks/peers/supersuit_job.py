"""Stable-Baselines3's PPO on simple_spread, with one policy for all agents through SuperSuit.

The learning rate and batch size are those of PettingZoo's tutorial for parallel environments.
"""

import json
import sys
import time

import numpy as np
import supersuit
import torch
from mpe2 import simple_spread_v4
from stable_baselines3 import PPO

job = json.loads(sys.argv[1])
torch.set_num_threads(job["threads"])
torch.manual_seed(job["seed"])
agents = supersuit.pettingzoo_env_to_vec_env_v1(simple_spread_v4.parallel_env())
envs = supersuit.concat_vec_envs_v1(agents, 8, num_cpus=1, base_class="stable_baselines3")
model = PPO("MlpPolicy", envs, learning_rate=1e-3, batch_size=256)
end = time.perf_counter() + 60 * job["minutes"]
model.learn(10**9, lambda *_: time.perf_counter() < end)

env, total = simple_spread_v4.parallel_env(), 0.0
for episode in range(job["episodes"]):
    seen, _ = env.reset(seed=job["first_seed"] + episode)
    while env.agents:
        actions, _ = model.predict(np.stack([seen[x] for x in env.agents]), deterministic=True)
        seen, rewards, *_ = env.step(dict(zip(env.agents, actions, strict=True)))
        total += np.mean(list(rewards.values()))
print(total / job["episodes"])
