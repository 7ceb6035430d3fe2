"""Seconds from the command to a solved task, with each library's own tuned settings.

    python benchmarks/solve.py [TASK ...] [--seeds N]

A task is solved at the first evaluation of 10 episodes that reaches its bar. Each seed runs twice
where the library can keep compiled programs on disk: with none there, and then with its own.
"""

import argparse
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peers import environments

TRAIN = Path(__file__).parent.parent / "train.py"
OURS = "tfagents_lite"
# From rl-baselines3-zoo, which SBX is run with too, and from Rejax's own configs.
ZOO_PPO = {
    "num_envs": 8,
    "n_steps": 32,
    "batch_size": 256,
    "n_epochs": 20,
    "gamma": 0.98,
    "gae_lambda": 0.8,
    "learning_rate": 1e-3,
    "clip_range": 0.2,
    "falling": ["learning_rate", "clip_range"],
}
REJAX_PPO = {
    "num_envs": 5,
    "num_steps": 100,
    "num_epochs": 5,
    "num_minibatches": 5,
    "learning_rate": 7.5e-4,
    "max_grad_norm": 0.5,
    "agent_kwargs": {"activation": "tanh"},
}
REJAX_SAC = {
    "buffer_size": 10_000,
    "fill_buffer": 256,
    "learning_rate": 0.01,
    "polyak": 0.98,
    "normalize_observations": True,
    "agent_kwargs": {"activation": "swish"},
}
TASKS = {
    "CartPole-v1": {
        "bar": 475,
        "eval_every": 4_000,
        OURS: "dqn",
        "stable-baselines3": ("ppo", 100_000, ZOO_PPO),
        "sbx": ("ppo", 100_000, ZOO_PPO),
        "rejax": ("ppo", 100_000, REJAX_PPO),
    },
    "Pendulum-v1": {
        "bar": -200,
        "eval_every": 500,
        OURS: "td3",
        "stable-baselines3": ("sac", 20_000, {"learning_rate": 1e-3}),
        "sbx": ("sac", 20_000, {"learning_rate": 1e-3}),
        "rejax": ("sac", 10_000, REJAX_SAC),
    },
}


def launch(library: str, env: str, seed: int, scratch: str) -> subprocess.Popen:
    task = TASKS[env]
    if library == OURS:
        flags = f"{task[OURS]} --env {env} --seed {seed} --eval-every {task['eval_every']}"
        return subprocess.Popen(
            [sys.executable, TRAIN, *flags.split(), "--overwrite", "--out", Path(scratch, "run")],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=os.environ | {"TFAGENTS_LITE_CACHE": scratch},
        )
    agent, steps, settings = task[library]
    threads = 1 if (library, agent) == ("stable-baselines3", "ppo") else os.cpu_count()
    job = {"agent": agent, "env": env, "steps": steps, "settings": settings, "seed": seed}
    cache = {
        "JAX_COMPILATION_CACHE_DIR": scratch,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    return environments.start(
        library, job | {"eval_every": task["eval_every"], "threads": threads}, cache
    )


def seconds_to_solve(library: str, env: str, seed: int, scratch: str) -> float:
    start, lines = time.perf_counter(), []
    with launch(library, env, seed, scratch) as running:
        for line in running.stdout:
            lines.append(line)
            if (score := re.search(r"\beval (\S+)$", line)) and float(score[1]) >= TASKS[env][
                "bar"
            ]:
                running.kill()
                return time.perf_counter() - start
    if running.returncode:
        sys.exit("".join(lines))
    return math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"of {', '.join(TASKS)} (all)")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", nargs="+", default=[OURS, "stable-baselines3", "sbx", "rejax"])
    arguments = parser.parse_args()
    for peer in set(arguments.only) - {OURS}:
        environments.python_of(peer)

    print("| task | library | first run | with programs on disk |\n|---|---|---|---|")
    for env in arguments.tasks or TASKS:
        times: dict[str, list[list[float]]] = {library: [] for library in arguments.only}
        for seed in range(arguments.seeds):
            for library, each in times.items():
                with tempfile.TemporaryDirectory() as scratch:
                    runs = range(1 if library == "stable-baselines3" else 2)
                    each.append([seconds_to_solve(library, env, seed, scratch) for _ in runs])
        for library, each in times.items():
            cells = (
                f"{statistics.median(column):.1f} ({', '.join(f'{x:.1f}' for x in column)})"
                for column in zip(*each, strict=True)
            )
            print(f"| {env} | {library} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
