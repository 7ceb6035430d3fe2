"""What a preset reaches in so many minutes of one core: goals, MinAtar and Atari.

    python benchmarks/timed.py [ROW ...] [--seeds S ...]
    python benchmarks/timed.py --report

A ROW is the start of a row's name, such as minatar or atari-Pong. Each run that results/timed.csv
lacks is made, and added to it. Its score is the last policy's.
"""

import argparse
import itertools
import tempfile
from typing import NamedTuple

from packages import command
from stored import Results

RESULTS = Results("timed.csv", "row seed minutes steps score")


class Row(NamedTuple):
    flags: str
    minutes: float
    seeds: int = 1
    episodes: int = 30
    figure: str = "mean_return"


def with_and_without_hindsight(name: str, env: str, minutes: int) -> dict[str, Row]:
    row = Row(f"sac --env {env}", minutes, episodes=100, figure="success_rate")
    return {name: row, f"{name}-plain": row._replace(flags=f"{row.flags} --no-hindsight")}


MINATAR = ("Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders")
ATARI_SEEDS = {"Pong": 2, "Breakout": 2, "Boxing": 1, "Qbert": 1}
ROWS = {
    **with_and_without_hindsight("parking", "parking-v0", 15),
    # gymnasium-robotics 1.4.2 makes this with mujoco 3.3.7, and not with 4.2.0.
    **with_and_without_hindsight("push", "FetchPush-v4", 45),
    **{f"minatar-{game}": Row(f"pqn --env MinAtar/{game}-v1", 10, 3) for game in MINATAR},
    **{f"atari-{g}": Row(f"dqn --env ALE/{g}-v5", 60, seeds) for g, seeds in ATARI_SEEDS.items()},
}


def measure(row: Row, seed: int) -> tuple[int, float]:
    with tempfile.TemporaryDirectory() as folder:
        flags = f"{row.flags} --minutes {row.minutes} --seed {seed} --threads 1 --out {folder}"
        steps = command("train.py", flags)["steps"]
        return steps, command("eval.py", f"{folder}/policy --episodes {row.episodes}")[row.figure]


def report() -> None:
    print(f"| row | minutes | steps | median | each seed |\n{'|---' * 5}|")
    for (name, minutes), runs in RESULTS.read().sort_values("seed").groupby(["row", "minutes"]):
        each = ", ".join(f"{score:.4g}" for score in runs["score"])
        medians = f"{runs['steps'].median():,.0f} | {runs['score'].median():.4g}"
        print(f"| {name} | {minutes:g} | {medians} | {each} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", default=[""])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--report", action="store_true")
    arguments = parser.parse_args()
    runs = itertools.product(arguments.seeds, ROWS.items())
    for seed, (name, row) in () if arguments.report else runs:
        wanted = name.startswith(tuple(arguments.rows)) and seed < row.seeds
        if wanted and RESULTS.lacks(name, seed, row.minutes):
            RESULTS.add([(name, seed, row.minutes, *measure(row, seed))])
    report()


if __name__ == "__main__":
    main()
