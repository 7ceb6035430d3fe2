"""Time `python train.py` from the command to its end, and score both policies that it leaves.

python benchmarks/default_run.py [SEED ...]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tfagents_lite.cli import process

TRAIN = Path(__file__).parent.parent / "train.py"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seeds", nargs="*", type=int, default=range(10), metavar="SEED")
    seeds = parser.parse_args().seeds
    process.set_up()
    process.start_tensorflow(threads=1)
    from tfagents_lite.agents.loading.playback import evaluate_stored

    print("| seed | seconds | best_policy | policy |\n|---|---|---|---|")
    for seed in seeds:
        with tempfile.TemporaryDirectory() as run:
            start = time.perf_counter()
            command = [sys.executable, str(TRAIN), "--seed", str(seed), "--out", run]
            subprocess.run(command, check=True, capture_output=True)
            seconds = time.perf_counter() - start
            best, last = (
                evaluate_stored(Path(run, name), 100, 0, None, {})[0].mean_return
                for name in ("best_policy", "policy")
            )
        print(f"| {seed} | {seconds:.1f} | {best:.1f} | {last:.1f} |", flush=True)


if __name__ == "__main__":
    main()
