"""Time and memory beyond start-up to train on ten million rows, and to save the run.

    python benchmarks/large_logs.py [ROW ...] [--rows N]

A log has eight numbers, a category, a named action, a reward, and a probability or an episode. Its
arrays' size is taken as 4 bytes a cell. Each row has a process of its own. It needs Linux.
"""

import argparse
import multiprocessing
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from tables import memory

import tfagents_lite as tfl

# The agent, the kind of file, and whether the log has episodes
ROWS = {
    "iql-parquet": ("IQL", ".parquet", True),
    "iql-npz": ("IQL", ".npz", True),
    "bandit-parquet": ("Bandit", ".parquet", False),
    "bandit-csv": ("Bandit", ".csv", False),
    "clone-parquet": ("Clone", ".parquet", False),
}
COLUMNS = 12


def write(file: Path, rows: int, episodes: bool) -> None:
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.standard_normal((rows, 8), np.float32).round(3)).add_prefix("x")
    table["reward"] = random.random(rows, np.float32).round(2)
    for name, labels in (("plan", ["basic", "plus", "pro"]), ("action", ["call", "mail", "wait"])):
        codes = random.integers(3, size=rows, dtype=np.int32)
        table[name] = codes if file.suffix == ".npz" else pd.Categorical.from_codes(codes, labels)
    table["episode" if episodes else "probability"] = (
        np.arange(rows, dtype=np.int32) // 100 if episodes else np.float32(0.333)
    )
    if file.suffix == ".npz":
        np.savez(file, **table)
    elif file.suffix == ".csv":
        import pyarrow
        import pyarrow.csv

        pyarrow.csv.write_csv(pyarrow.table(table), file)  # several times quicker than pandas
    else:
        table.to_parquet(file)


def measure(name: str, file: Path, small: Path) -> tuple[float, int]:
    def train(log: Path) -> None:
        getattr(tfl, name)(data=log).fit(1_000, out=f"{log}.run", verbose=False)

    train(small)  # imports and the compiler's own memory belong to start-up
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = memory("VmRSS"), time.process_time()
    train(file)
    return time.process_time() - start, memory("VmHWM") - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="ROW", default=list(ROWS))
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    print("| row | file, MB | CPU seconds | memory, MB | memory / arrays |\n" + "|---" * 5 + "|")
    for row in arguments.names:
        agent, suffix, episodes = ROWS[row]
        with (
            tempfile.TemporaryDirectory() as folder,
            multiprocessing.get_context("spawn").Pool(1) as process,
        ):
            file, small = (Path(folder, name + suffix) for name in ("large", "small"))
            write(file, arguments.rows, episodes)
            write(small, 1_000, episodes)
            seconds, used = process.apply(measure, (agent, file, small))
            figures = f"{file.stat().st_size / 1e6:.0f} | {seconds:.0f} | {used / 1e6:,.0f}"
        print(f"| {row} | {figures} | {used / (4 * COLUMNS * arguments.rows):.2f} |", flush=True)


if __name__ == "__main__":
    main()
