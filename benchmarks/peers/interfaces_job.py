"""Stable-Baselines3's side of benchmarks/interfaces.py."""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv

sys.path.append(str(Path(__file__).parents[2]))
from benchmarks.problems.kinds import Showing
from benchmarks.timing import microseconds

job = json.loads(sys.argv[1])
kind = job["kind"]
torch.set_num_threads(1)
env, policy = (
    Showing(kind),
    {"dict": "MultiInputPolicy", "image": "CnnPolicy"}.get(kind, "MlpPolicy"),
)
eight = DummyVecEnv([lambda: Showing(kind)] * 8)
model = PPO(policy, eight, n_steps=64, batch_size=256, n_epochs=4)
if job.get("once"):
    model.learn(512)
    sys.exit()
log = env.batch(2_000)


def clone():
    """An update of behaviour cloning, which the peer leaves to its users."""
    rows = np.random.randint(2_000, size=256)
    batch = {key: x[rows] for key, x in log.items()} if kind == "dict" else log[rows]
    distribution = model.policy.get_distribution(model.policy.obs_to_tensor(batch)[0])
    model.policy.optimizer.zero_grad()
    (-distribution.log_prob(torch.zeros(256)).mean()).backward()
    model.policy.optimizer.step()


one, many, file = env.samples[0], env.batch(1_000), f"{tempfile.mkdtemp()}/model.zip"
alone = microseconds(lambda: model.predict(one, deterministic=True))
together = microseconds(lambda: model.predict(many, deterministic=True), 1_000)
times = {
    "fit": microseconds(lambda: model.learn(512, reset_num_timesteps=False), 512),
    **dict.fromkeys(("act", "SavedModel", "ONNX"), alone),
    **dict.fromkeys(("act, 1,000", "SavedModel, 1,000", "ONNX, 1,000"), together),
    "evaluate": microseconds(lambda: evaluate_policy(model, eight, 8, warn=False), 800),
    "save": microseconds(lambda: model.save(file)),
    "load": microseconds(lambda: PPO.load(file)),
}
times["ask and tell"] = times["fit, a game"] = times["fit"]
times["fit, a log"] = microseconds(clone, 256)
print(json.dumps(times))
