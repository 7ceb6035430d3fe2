"""What a preset reaches within so many minutes: goals, MinAtar and Atari.

    python benchmarks/timed.py [ROW ...] [--seeds S ...]
    python benchmarks/timed.py --report

A ROW is the start of a row's name, such as minatar or atari-Pong. Each run that results/timed.csv
lacks is made, and added to it. It ends at its steps or its minutes, and its score is the last
policy's.
"""

import argparse
import itertools
from typing import NamedTuple

from commands import train_and_play
from stored import Results

RESULTS = Results("timed.csv", "row seed minutes steps score")


class Row(NamedTuple):
    flags: str
    minutes: float
    seeds: int = 1
    episodes: int = 30
    figure: str = "mean_return"
    cores: int = 1


def with_and_without_hindsight(name: str, env: str, minutes: int) -> dict[str, Row]:
    row = Row(f"sac --env {env}", minutes, episodes=100, figure="success_rate")
    return {name: row, f"{name}-plain": row._replace(flags=f"{row.flags} --no-hindsight")}


def each_agent(name: str, env: str, minutes: int) -> dict[str, Row]:
    """With more steps than the minutes allow."""
    agents = ("dqn", "pqn", "ppo")
    return {f"{name}-{a}": Row(f"{a} --env {env} --steps 1e8", minutes) for a in agents}


MINATAR = ("Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders")
ROWS = {
    **with_and_without_hindsight("parking", "parking-v0", 15),
    # gymnasium-robotics 1.4.2 makes this with mujoco 3.3.7, and not with 4.2.0.
    **with_and_without_hindsight("push", "FetchPush-v4", 18),
    **{f"minatar-{g}": Row(f"pqn --env MinAtar/{g}-v1 --steps 4e6", 10, 3) for g in MINATAR},
    "atari-Breakout": Row("--env ALE/Breakout-v5", 30, 2),
    "atari-Pong": Row("--env ALE/Pong-v5", 30, 2, cores=2),
    # No preset was tuned on these two.
    "atari-Boxing": Row("--env ALE/Boxing-v5", 30),
    "atari-Qbert": Row("--env ALE/Qbert-v5", 30, cores=2),
    "dqn-Pong": Row("dqn --env ALE/Pong-v5 --steps 1.5e6", 60, 2),
    "dqn-Breakout": Row("dqn --env ALE/Breakout-v5 --steps 1.5e6", 60, 2),
    "dqn-Boxing": Row("dqn --env ALE/Boxing-v5 --steps 1e6", 60),
    "dqn-Qbert": Row("dqn --env ALE/Qbert-v5 --steps 1e6", 60),
    **each_agent("equal-minatar", "MinAtar/Breakout-v1", 5),
    "ddqn-per": Row(
        "dqn --env ALE/Pong-v5 --preset ddqn-per --steps 1.5e6 --target-return 10", 300
    ),
}


def report() -> None:
    print(f"| row | minutes | steps | median | each seed |\n{'|---' * 5}|")
    for name, runs in RESULTS.read().sort_values("seed").groupby("row"):
        minutes, steps, score = runs[["minutes", "steps", "score"]].median()
        each = ", ".join(f"{score:.4g}" for score in runs["score"])
        print(f"| {name} | {minutes:.1f} | {steps:,.0f} | {score:.4g} | {each} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW", default=[""])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--report", action="store_true")
    arguments = parser.parse_args()
    runs = itertools.product(arguments.seeds, ROWS.items())
    for seed, (name, row) in () if arguments.report else runs:
        wanted = name.startswith(tuple(arguments.rows)) and seed < row.seeds
        if wanted and RESULTS.lacks(name, seed):
            flags = f"{row.flags} --minutes {row.minutes}"
            run = train_and_play(flags, seed, row.episodes, row.cores)
            RESULTS.add([(name, seed, run["minutes"], run["steps"], run[row.figure])])
    report()


if __name__ == "__main__":
    main()
