"""train.py and eval.py, run as a user runs them."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def command(script: str, arguments: str) -> dict:
    words = [sys.executable, script, *arguments.split(), "--json"]
    return json.loads(subprocess.run(words, cwd=ROOT, capture_output=True, check=True).stdout)


def train_and_play(flags: str, seed: int, episodes: int, cores: int = 1) -> dict:
    """What eval.py says of the last policy, with the steps and minutes of the whole train.py."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        flags += f" --seed {seed} --threads {cores} --out {folder}"
        steps = command("train.py", flags)["steps"]
        training = {"steps": steps, "minutes": (time.perf_counter() - start) / 60}
        return command("eval.py", f"{folder}/policy --episodes {episodes}") | training
