"""A sweep beside separate runs, and remote environments beside one.

python benchmarks/sweeps.py [seeds] [remote]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
SEEDS = 8


def command(words: str, out: Path, cache: Path) -> dict:
    done = subprocess.run(
        [sys.executable, "-m", "tfagents_lite", *words.split(), "--out", out, "--json"],
        cwd=ROOT,
        env=os.environ | {"TFAGENTS_LITE_CACHE": str(cache)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def seeds(scratch: Path) -> None:
    """Each side starts with no compiled program on disk, and keeps those that it makes."""
    start = time.perf_counter()
    for seed in range(SEEDS):
        command(f"train --seed {seed}", scratch / f"run-{seed}", scratch / "runs-cache")
    apart, start = time.perf_counter() - start, time.perf_counter()
    command(f"sweep --seeds {SEEDS}", scratch / "sweep", scratch / "sweep-cache")
    swept = time.perf_counter() - start
    print(
        f"{SEEDS} calls of train: {apart:.1f} s. One sweep: {swept:.1f} s, or {swept / apart:.2f}."
    )


def remote(scratch: Path) -> None:
    flags = (
        "train ppo --env benchmarks.corridor:Corridor --env-args wait=0.02 --ray local "
        "--rollout-steps 128 --eval-episodes 0"
    )
    one, many = (
        command(f"{flags} --num-envs {n} --steps {384 * n}", scratch / f"remote-{n}", scratch)[
            "steps_per_second"
        ]
        for n in (1, 16)
    )
    print(f"Steps a second: {one:.1f} with one actor, {many:.1f} with 16, or {many / one:.1f}x.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:] or ["seeds", "remote"]:
            {"seeds": seeds, "remote": remote}[part](Path(folder))
