"""Time and memory at ten times the usual steps, buffer and number of environments.

python benchmarks/scaling.py [memory] [buffers] [envs]
"""

import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

import tfagents_lite as tfl
from tfagents_lite.cli import process

JOB = {"preset": "plain", "double": False, "eval_every": 100_000, "eval_episodes": 1}
TIMED_STEPS = {"compiled": 20_000, "gymnasium": 2_000}


def over_a_million_steps(backend: str, dumps: Path) -> None:
    before = compilations(dumps)
    agent = tfl.DQN("CartPole-v1", env_backend=backend, **JOB)
    for steps in (100_000, 900_000):
        speed = agent.fit(steps, verbose=False).steps_per_second
        memory = psutil.Process().memory_info().rss / 2**20
        count = compilations(dumps) - before
        print(
            f"| {backend} | {agent.steps:,} | {speed:,.0f} | {memory:,.0f} | {count} |", flush=True
        )


def compilations(dumps: Path) -> int:
    """XLA writes this file once for each program that it compiles."""
    return len(list(dumps.glob("*.before_optimizations.txt")))


def by_buffer_size(backend: str, prioritized: bool) -> None:
    settings = JOB | {"env_backend": backend, "prioritized": prioritized, "eval_episodes": 0}
    agents = [tfl.DQN("CartPole-v1", buffer_size=size, **settings) for size in (10**5, 10**6)]
    for agent in agents:
        fill(agent)
    rounds = [
        [agent.fit(TIMED_STEPS[backend], verbose=False).steps_per_second for agent in agents]
        for _ in range(5)
    ]
    small, large = (1e6 / statistics.median(speeds) for speeds in zip(*rounds, strict=True))
    replay = "prioritized" if prioritized else "uniform"
    print(f"| {backend} | {replay} | {small:.0f} | {large:.0f} |", flush=True)


def fill(agent: "tfl.DQN") -> None:
    """Fill replay with copies of 10,000 transitions, so that samples range over all of it."""
    agent.fit(10_000, verbose=False)
    buffer = agent.feed.buffer
    arrays = buffer.snapshot()
    for name in filter(str.isdigit, arrays):
        arrays[name] = arrays[name].repeat(buffer.capacity // 10_000, axis=0)
    buffer.restore(arrays | {"written": buffer.capacity})
    agent.fit(100, verbose=False)


def by_number_of_envs(agent: str, backend: str, flags: str, steps: int) -> None:
    """Each in a process of its own, for its peak memory."""
    with tempfile.TemporaryDirectory() as run:
        words = f"-m tfagents_lite train {agent} --env-backend {backend} {flags} --steps {steps}"
        command = [sys.executable, *words.split(), "--preset=plain", "--json", "--out", run]
        child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        speed = json.load(child.stdout)["steps_per_second"]
        peak = os.wait4(child.pid, 0)[2].ru_maxrss / 1024
    print(f"| {agent} {flags} | {backend} | {speed:,.0f} | {peak:,.0f} |", flush=True)


def main() -> None:
    parts = sys.argv[1:] or ["memory", "buffers", "envs"]
    if "envs" in parts:  # first, since a child's peak starts at its parent's size
        print("| run | environment | steps/s | peak MiB |\n|---|---|---|---|")
        for size in (10**5, 10**6):
            by_number_of_envs("dqn", "compiled", f"--buffer-size {size}", 100_000)
        for backend, count in itertools.product(TIMED_STEPS, (8, 80)):
            by_number_of_envs(
                "ppo", backend, f"--num-envs {count} --rollout-steps 128 --epochs 4", 204_800
            )
    with tempfile.TemporaryDirectory() as dumps:
        os.environ["TFAGENTS_LITE_CACHE"] = ""
        os.environ["XLA_FLAGS"] = f"--xla_dump_to={dumps}"
        process.set_up()
        process.start_tensorflow(threads=1)
        if "memory" in parts:
            print("| environment | step | steps/s | MiB | compilations |\n|---|---|---|---|---|")
            for backend in TIMED_STEPS:
                over_a_million_steps(backend, Path(dumps))
        if "buffers" in parts:
            print("| environment | replay | µs a step, 100,000 | 1,000,000 |\n|---|---|---|---|")
            for backend, prioritized in itertools.product(TIMED_STEPS, (False, True)):
                by_buffer_size(backend, prioritized)


if __name__ == "__main__":
    main()
