"""Train each preset on several seeds, and play its last policy on the Gymnasium environment.

    python benchmarks/scores.py [ROW ...] [--jobs N]

A ROW is a part of a row's name, such as ppo or Acrobot. Each run has one thread, and each
policy is exported and then plays the 100 episodes with seeds 0 to 99.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

EPISODES = 100


class Row(NamedTuple):
    env: str
    agent: str
    floor: float
    seeds: int = 5


ROWS = [
    Row("CartPole-v1", "ppo", 495),
    Row("CartPole-v1", "reinforce", 475),
    Row("CartPole-v1", "actor-critic", 475),
    Row("Acrobot-v1", "dqn", -76.6),
    Row("Acrobot-v1", "ppo", -85),
    Row("MountainCar-v0", "dqn", -115),
    Row("Pendulum-v1", "sac", -170),
    Row("Pendulum-v1", "td3", -170),
    Row("Pendulum-v1", "ppo", -200),
    Row("MountainCarContinuous-v0", "td3", 90),
    Row("MountainCarContinuous-v0", "sac", 90),
    Row("LunarLander-v3", "ppo", 230, seeds=3),
]


def score(job: tuple[Row, int]) -> tuple[float, int, float]:
    """One run's mean return, steps, and minutes of compiling and training."""
    from tfagents_lite.cli import process

    process.set_up()
    process.start_tensorflow(threads=1)
    from tfagents_lite.agents.loading.playback import evaluate_stored
    from tfagents_lite.configs.registry import agent_class

    row, seed = job
    start = time.perf_counter()
    agent = agent_class(row.agent)(row.env, seed=seed, eval_episodes=0)
    steps = agent.config.steps
    agent.fit(steps, verbose=False)
    minutes = (time.perf_counter() - start) / 60
    with tempfile.TemporaryDirectory() as folder:
        agent.export(Path(folder, "policy"))
        evaluation, _ = evaluate_stored(Path(folder, "policy"), EPISODES, 0, None, {})
    return evaluation.mean_return, steps, minutes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", metavar="ROW")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    wanted = arguments.rows or [""]
    rows = [row for row in ROWS if any(part in f"{row.env} {row.agent}" for part in wanted)]

    print("| task | agent | steps | median | floor | seeds 0, 1, ... | minutes |")
    print("|---|---|---|---|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(arguments.jobs) as pool:
        results = pool.imap(score, [(row, seed) for row in rows for seed in range(row.seeds)])
        for row in rows:
            returns, steps, minutes = zip(*(next(results) for _ in range(row.seeds)), strict=True)
            cells = (
                *(row.env, row.agent, f"{steps[0]:,}", f"{statistics.median(returns):.1f}"),
                str(row.floor),
                ", ".join(f"{value:.1f}" for value in returns),
                f"{statistics.median(minutes):.1f}",
            )
            print(f"| {' | '.join(cells)} |", flush=True)
        pool.close()
        pool.join()


if __name__ == "__main__":
    main()
