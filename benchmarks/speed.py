"""Environment steps a second beside Stable-Baselines3, on equal settings, in one run.

    python benchmarks/speed.py [JOB ...] [--repeats N]

The peer is installed into benchmarks/.peers on first use. Neither side's figure includes
start-up, compilation, evaluation or the steps before learning starts.
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from peers.environments import python_with_torch

HERE = Path(__file__).parent
PEER_PACKAGES = ["stable-baselines3==2.9.2", "ale-py==0.12.1", "opencv-python-headless"]


@dataclass(frozen=True)
class Job:
    agent: str
    env: str
    flags: str
    steps: dict[str, int]  # for each of our backends
    peer_settings: dict
    peer_steps: int
    num_envs: int = 1
    warm_up: int = 1024


JOBS = {
    "dqn": Job(
        "dqn",
        "CartPole-v1",
        "--hidden-units 64 64 --batch-size 64 --train-every 4 --gradient-steps 1 --no-double "
        "--buffer-size 100000 --learning-starts 1000 --target-update-every 250 "
        "--epsilon-decay-steps 1000",
        {"compiled": 200_000, "gymnasium": 40_000},
        {
            "policy_kwargs": {"net_arch": [64, 64]},
            "batch_size": 64,
            "train_freq": 4,
            "buffer_size": 100_000,
            "learning_starts": 1000,
            "learning_rate": 1e-3,
            "target_update_interval": 250,
        },
        peer_steps=8_000,
    ),
    "ppo": Job(
        "ppo",
        "CartPole-v1",
        "--hidden-units 64 64 --rollout-steps 128 --epochs 4 --batch-size 256",
        {"compiled": 819_200, "gymnasium": 163_840},
        {"n_steps": 128, "n_epochs": 4, "batch_size": 256, "learning_rate": 1e-3},
        peer_steps=40_960,
        num_envs=8,
    ),
    "sac": Job(
        "sac",
        "Pendulum-v1",
        "--hidden-units 256 256 --batch-size 256 --train-every 1 --learning-starts 100",
        {"compiled": 1_600, "gymnasium": 1_600},
        {"batch_size": 256, "learning_starts": 100, "learning_rate": 1e-3},
        peer_steps=600,
        warm_up=200,
    ),
    "atari": Job(
        "dqn",
        "PongNoFrameskip-v4",
        "--cnn nature --batch-size 32 --train-every 4 --no-double --loss huber "
        "--buffer-size 10000 --learning-starts 100 --target-update-every 1000 "
        "--epsilon-decay-steps 100 --learning-rate 1e-4 --end-on-life-loss",
        {"gymnasium": 2_000},
        {
            "policy": "CnnPolicy",
            "batch_size": 32,
            "train_freq": 4,
            "buffer_size": 10_000,
            "learning_starts": 100,
            "target_update_interval": 1000,
            "exploration_fraction": 0.01,
        },
        peer_steps=800,
        warm_up=200,
    ),
}


def output_of(command: list) -> str:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def time_ours(job: Job, backend: str) -> float:
    steps = job.steps[backend]
    with tempfile.TemporaryDirectory() as run:
        output_of(
            [
                *(sys.executable, HERE.parent / "train.py", job.agent, *job.flags.split()),
                *("--env", job.env, "--env-backend", backend, "--num-envs", job.num_envs),
                *("--no-preset", "--steps", steps, "--out", run),
                *("--eval-every", max(steps // 4, job.warm_up), "--eval-episodes", 0),
            ]
        )
        with Path(run, "metrics.csv").open() as metrics:
            first, *_, last = csv.DictReader(metrics)  # the first period holds the warm-up
    steps, seconds = (float(last[key]) - float(first[key]) for key in ("step", "seconds"))
    return steps / seconds


def time_peer(python: Path, job: Job, threads: int) -> float:
    description = {
        "algorithm": job.agent.upper(),
        "env": job.env,
        "num_envs": job.num_envs,
        "settings": job.peer_settings,
        "warm_up": job.warm_up,
        "steps": job.peer_steps,
        "threads": threads,
    }
    script = HERE / "peers" / "stable_baselines3_job.py"
    return json.loads(output_of([python, script, json.dumps(description)]))["steps_per_second"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(JOBS)} (all)")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"no job named {unknown.pop()}")
    python = python_with_torch("stable-baselines3", *PEER_PACKAGES)

    print("| job | environment | tfagents_lite | Stable-Baselines3 (threads) | ratio |")
    print("|---|---|---|---|---|")
    for name in arguments.jobs or JOBS:
        job = JOBS[name]
        ours: dict[str, list[float]] = {backend: [] for backend in job.steps}
        theirs: dict[int, list[float]] = {threads: [] for threads in {1, os.cpu_count() or 1}}
        for _ in range(arguments.repeats):  # interleaved, so that drift touches both alike
            for backend, speeds in ours.items():
                speeds.append(time_ours(job, backend))
            for threads, speeds in theirs.items():
                speeds.append(time_peer(python, job, threads))
        peer, threads = max((statistics.median(s), threads) for threads, s in theirs.items())
        for backend, speeds in ours.items():
            speed = statistics.median(speeds)
            cells = (
                name,
                backend,
                f"{speed:,.0f}",
                f"{peer:,.0f} ({threads})",
                f"{speed / peer:.1f}x",
            )
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
