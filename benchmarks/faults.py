"""Kill runs of every agent at random moments, resume them, and compare them with unbroken ones.

    python benchmarks/faults.py [CASE ...] [--kills N] [--seed S] [--jobs N]

It exits with 1 if a checkpoint, a log row or a bit of any weight was lost.
"""

import argparse
import collections
import csv
import math
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent
SMALL = "--no-preset --hidden-units 16 --eval-episodes 1"
HOST = "--env-backend gymnasium"
# Flags, and the steps of the run. It logs 10 rows, and writes about 40 checkpoints.
CASES = {
    "dqn": (f"dqn {SMALL} {HOST} --prioritized --n-step 3 --buffer-size 3000", 8_000),
    "sac": (f"sac {SMALL} --env Pendulum-v1 --batch-size 32 --buffer-size 3000", 8_000),
    "td3": (f"td3 {SMALL} {HOST} --env Pendulum-v1 --batch-size 32 --noise ou --num-envs 2", 6_000),
    "ppo": (f"ppo {SMALL} {HOST} --workers 2 --num-envs 4 --rollout-steps 50", 8_000),
    "pqn": (f"pqn {SMALL} {HOST} --num-envs 4 --rollout-steps 50", 8_000),
    "iql": (f"iql {SMALL} --env Pendulum-v1 --batch-size 32 --buffer-size 3000", 8_000),
    "bandit": (f"bandit {SMALL} {HOST}", 8_000),
    "reinforce": (
        f"reinforce {SMALL} --recurrent --recurrent-units 8 --max-episode-steps 50",
        40_000,
    ),
    "actor-critic": (f"actor-critic {SMALL} {HOST} --env Taxi-v4", 8_000),
    "clone": (f"clone {SMALL} --env SparseCartPole-v0 --demos DEMOS --patience none", 80_000),
    "planner-td3": ("planner-td3 --warmup-days 2 --meta-episode-days 2", 280),
    "shaping": (
        "shaping --round-throws 200 --patience 1 --eval-episodes 10 --hidden-units 16",
        200_000,
    ),
    "atari": (
        "dqn --env ALE/Pong-v5 --num-envs 2 --learning-starts 200 --buffer-size 1000 "
        "--batch-size 8 --max-episode-steps 150 --eval-episodes 1 --threads 1",
        2_000,
    ),
}
MOMENTS = ["training"] * 4 + ["checkpoint"] * 3 + ["export", "start", "signal"]
TIMINGS = ("seconds", "steps_per_second", "period_seconds", "elapsed")


def start(*arguments: object) -> subprocess.Popen:
    command = [sys.executable, "-m", "tfagents_lite", *map(str, arguments)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def finish(process: subprocess.Popen, *codes: int) -> int:
    errors = process.communicate(timeout=600)[1].decode()
    if process.returncode not in codes or "damaged" in errors or "not exact" in errors:
        raise AssertionError(f"{process.args} ended with {process.returncode}:\n{errors}")
    return process.returncode


def checkpoints(run: Path) -> list[Path]:
    return sorted(run.glob("checkpoints/step-*.npz"))


def saved_step(run: Path) -> int:
    return max((int(file.stem[5:]) for file in checkpoints(run)), default=-1)


def scratch_files(run: Path, pattern: str) -> set[tuple[Path, int]]:
    try:
        return {(file, file.stat().st_mtime_ns) for file in run.glob(pattern)}
    except FileNotFoundError:
        return set()


def kill(process: subprocess.Popen, run: Path, moment: str, step: int, delay: float) -> str | None:
    """Stop the run at such a moment after it has saved this step. Return what it was doing."""

    def wait_until(condition, pause: float) -> None:
        while process.poll() is None and not condition():
            time.sleep(pause)

    pattern = ".*policy.partial" if moment == "export" else "checkpoints/.*.partial"
    stale, first = scratch_files(run, pattern), saved_step(run)
    if moment == "start":
        time.sleep(8 * delay)
    else:
        wait_until(lambda: saved_step(run) > max(step, first), 0.003)
    if moment in ("checkpoint", "export"):
        wait_until(lambda: scratch_files(run, pattern) - stale, 0.0005)
    else:
        time.sleep(0.05 * delay)
    process.send_signal(signal.SIGTERM if moment == "signal" else signal.SIGKILL)
    if finish(process, 0, 130, -signal.SIGKILL, -signal.SIGTERM) == 0:
        return None
    missed = moment in ("checkpoint", "export") and not scratch_files(run, pattern) - stale
    return "training" if missed else moment


def contents(run: Path) -> dict[str, object]:
    """All that a run holds, less its timings."""
    found: dict[str, object] = {}
    with np.load(checkpoints(run)[-1]) as archive:
        found |= {k: archive[k].tobytes() for k in archive if k.split("/")[-1] not in TIMINGS}
    for table in run.glob("*.csv"):
        with table.open() as stream:
            rows = csv.DictReader(stream)
            found[table.name] = [[v for k, v in row.items() if k not in TIMINGS] for row in rows]
    for weights in run.glob("*policy/variables/variables.data*"):
        found[weights.parts[-3]] = weights.stat().st_size > 0
    return found


def try_case(
    name: str, kills: int, seed: int, scratch: Path
) -> tuple[collections.Counter, list[str]]:
    """The moments of the kills, and the names of what differs from the unbroken run."""
    (flags, steps), draw, demos = (
        CASES[name],
        random.Random(f"{name}/{seed}"),
        scratch / "demos.npz",
    )
    if "DEMOS" in flags:
        finish(start("record", "--env", "SparseCartPole-v0", "--episodes", 10, "--out", demos), 0)
    periods = f"--steps {steps} --eval-every {steps // 10} --checkpoint-every {steps // 40}"
    train = ["train", *(demos if x == "DEMOS" else x for x in f"{flags} {periods}".split())]
    train += ["--seed", seed, "--out"]
    finish(start(*train, scratch / name), 0)
    unbroken = contents(scratch / name)

    landed: collections.Counter = collections.Counter()
    differences = []
    while (left := kills - landed.total()) > 0:
        run = Path(tempfile.mkdtemp(dir=scratch))

        def go_on(run: Path = run) -> subprocess.Popen:
            begun = (run / "config.json").exists()
            return start("train", "--resume", run) if begun else start(*train, run)

        for share in sorted(draw.uniform(0, 0.8) for _ in range(left)):
            before = saved_step(run)
            moment = kill(go_on(), run, draw.choice(MOMENTS), int(share * steps), draw.random())
            differences += ["a checkpoint"] * (saved_step(run) < before)
            if moment is None:
                break
            landed[moment] += 1
        finish(go_on(), 0)
        broken = contents(run)
        differences += [k for k in unbroken | broken if unbroken.get(k) != broken.get(k)]
    return landed, differences


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} (all)")
    parser.add_argument("--kills", type=int, default=100, help="in all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    cases, kinds = arguments.cases or list(CASES), list(dict.fromkeys(MOMENTS))
    each = math.ceil(arguments.kills / len(cases))

    print(f"| case | {' | '.join(kinds)} | what differs |\n{'|---' * (len(kinds) + 2)}|")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.jobs) as threads:

        def report(name: str) -> bool:
            try:
                landed, differences = try_case(name, each, arguments.seed, Path(scratch))
            except AssertionError as error:
                landed, differences = collections.Counter(), [str(error)]
            counts = " | ".join(str(landed[kind]) for kind in kinds)
            print(f"| {name} | {counts} | {', '.join(differences) or 'nothing'} |", flush=True)
            return bool(differences)

        sys.exit(any(list(threads.map(report, cases))))


if __name__ == "__main__":
    main()
