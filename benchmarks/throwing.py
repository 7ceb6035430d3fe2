"""Shaping on ThrowingArm-v0: its last policy's hit rate over 1,000 throws of the Gymnasium task.

python benchmarks/throwing.py [ROW ...]
"""

import argparse
import time

import gymnasium as gym
import numpy as np
import tensorflow as tf

import tfagents_lite as tfl

THROWS = 1_000
# For each: the seeds, and the settings
RUNS = {
    "default": (range(5), {}),
    "fixed": ([0], {"threshold": 0.5}),
    "behind": ([0], {"env_args": {"hoop_x": -3.0}}),
    "far": ([0], {"env_args": {"hoop_x": 8.0}}),
    "high": ([0], {"env_args": {"hoop_x": 3.5, "hoop_z": 2.2}}),
    "far-fixed": ([0], {"env_args": {"hoop_x": 8.0}, "threshold": 0.5}),
    "off-plane": ([0], {"env_args": {"hoop_x": 4.0, "hoop_y": 4.5, "joints": [3, 5, 6]}}),
    "off-plane-fixed": (
        [0],
        {"env_args": {"hoop_x": 4.0, "hoop_y": 4.5, "joints": [3, 5, 6]}, "threshold": 0.5},
    ),
}


def misses(agent: tfl.Agent) -> np.ndarray:
    envs = [
        gym.make("tfagents_lite/ThrowingArm-v0", **agent.config.env_args)
        for _ in range(THROWS // 20)
    ]
    found = []
    for first in range(0, THROWS, len(envs)):
        playing = {env: env.reset(seed=first + i)[0] for i, env in enumerate(envs)}
        while playing:
            for env, action in zip(list(playing), agent.act(list(playing.values())), strict=True):
                playing[env], _, released, _, info = env.step(action)
                if released:
                    found.append(info["miss_distance"])
                    del playing[env]
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", default=list(RUNS))
    tf.config.threading.set_intra_op_parallelism_threads(1)
    print("| run | seed | hit rate | mean miss | throws until 90% | seconds |")
    for name in parser.parse_args().rows:
        seeds, settings = RUNS[name]
        for seed in seeds:
            start = time.perf_counter()
            agent = tfl.Shaping("ThrowingArm-v0", seed=seed, eval_episodes=0, **settings)
            history = agent.fit(verbose=False).history
            seconds, miss = time.perf_counter() - start, misses(agent)
            rounds = zip(history["episodes"], history["hit_rate"], strict=True)
            needed = next((f"{throws:,.0f}" for throws, rate in rounds if rate >= 0.9), "never")
            cells = (name, seed, f"{np.mean(miss < 0.5):.1%}", f"{miss.mean():.2f}", needed)
            print(f"| {' | '.join(map(str, cells))} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
