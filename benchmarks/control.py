"""Return against minutes of one core on continuous control, beside Stable-Baselines3 and SBX.

    python benchmarks/control.py [TASK ...] [--who WHO ...] [--seeds S ...]
    python benchmarks/control.py --report

WHO is ours (SAC with the preset fast), no-preset, stable-baselines3 or sbx.
Each run that results/control.csv lacks is made, and added to it. A curve's last point is the mean
of the last policy over 20 episodes. --report prints the table, and draws docs/control.png.
"""

import argparse
import itertools
import tempfile
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import pandas as pd
from commands import command
from peers import environments
from stored import Results

RESULTS = Results("control.csv", "task who seed minutes return")
FIGURE = Path(__file__).parent.parent / "docs" / "control.png"
PRESETS = {"ours": "--preset fast", "no-preset": "--no-preset"}  # of our SAC
# Each with its defaults
PEERS = {"stable-baselines3": "sac", "sbx": "tqc"}
PLAYERS = [*PRESETS, *PEERS]
LABELS = {"ours": "tfagents_lite", "stable-baselines3": "Stable-Baselines3 SAC", "sbx": "SBX TQC"}


class Task(NamedTuple):
    floor: int
    minutes: int = 15
    seeds: int = 3
    peers: bool = True


TASKS = {
    "HalfCheetah-v5": Task(9_500),
    "Hopper-v5": Task(3_000),
    "Walker2d-v5": Task(4_500),
    "Ant-v5": Task(4_000),
    "Humanoid-v5": Task(4_800, minutes=30, seeds=1),
    "BipedalWalker-v3": Task(300, seeds=1, peers=False),
}


def ours(who: str, task: str, seed: int) -> list[tuple[float, float]]:
    minutes = TASKS[task].minutes
    with tempfile.TemporaryDirectory() as folder:
        flags = f"--env {task} {PRESETS[who]} --minutes {minutes} --seed {seed} --threads 1"
        command("train.py", f"sac {flags} --out {folder}")
        rows = pd.read_csv(Path(folder, "metrics.csv"))
        last = command("eval.py", f"{folder}/policy --episodes 20")["mean_return"]
    times = minutes * rows["seconds"] / rows["seconds"].iloc[-1]  # with evaluations and checkpoints
    return list(zip(times, [*rows["eval_return"][:-1], last], strict=True))


def theirs(peer: str, task: str, seed: int) -> list[tuple[float, float]]:
    job = {"agent": PEERS[peer], "env": task, "seed": seed, "minutes": TASKS[task].minutes}
    output, _ = environments.start(peer, job | {"threads": 1, "settings": {}}).communicate()
    lines = [line.split() for line in output.splitlines() if line.startswith("minute ")]
    if len(lines) < job["minutes"]:
        raise SystemExit(output)
    return [(float(minute), float(mean)) for _, minute, mean in lines]


def report() -> None:
    results = RESULTS.read().sort_values(["seed", "minutes"])
    lasts = results.groupby(["task", "who", "seed"])["return"].last()
    print(f"| task | minutes | floor | median | {' | '.join(PLAYERS)} |\n{'|---' * 8}|")
    for name, task in TASKS.items():
        scores = [lasts.get((name, who), pd.Series()) for who in PLAYERS]
        each = (", ".join(f"{x:,.0f}" for x in seeds) or "not run" for seeds in scores)
        median = f"{scores[0].median():,.0f}" if len(scores[0]) else ""
        head = f"{name} | {task.minutes} | {task.floor:,} | {median}"
        print(f"| {head} | {' | '.join(each)} |")
    draw(results)


def draw(results: pd.DataFrame) -> None:
    figure, axes = plt.subplots(2, 3, figsize=(9, 5), layout="constrained")
    for task, plot in zip(TASKS, axes.flat, strict=True):
        for colour, (who, label) in enumerate(LABELS.items()):
            runs = results[(results["task"] == task) & (results["who"] == who)]
            for place, (_, curve) in enumerate(runs.groupby("seed")):
                style = {"color": f"C{colour}", "label": None if place else label}
                plot.plot(curve["minutes"], curve["return"], **style)
        plot.set(title=task, xlim=(0, TASKS[task].minutes))
    figure.supxlabel("minutes of one core", fontsize="medium")
    figure.supylabel("return", fontsize="medium")
    lines = axes[0, 0].get_legend_handles_labels()
    figure.legend(*lines, loc="outside upper center", ncols=len(LABELS), frameon=False)
    figure.savefig(FIGURE, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", metavar="TASK", default=list(TASKS))
    parser.add_argument("--who", nargs="+", choices=PLAYERS, default=PLAYERS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--report", action="store_true")
    arguments = parser.parse_args()
    runs = itertools.product(arguments.seeds, arguments.who, arguments.tasks)
    for seed, who, task in () if arguments.report else runs:
        seeds = {"ours": TASKS[task].seeds, "no-preset": 1}.get(who, TASKS[task].peers)
        if seed < seeds and RESULTS.lacks(task, who, seed):
            curve = (ours if who in PRESETS else theirs)(who, task, seed)
            RESULTS.add((task, who, seed, *point) for point in curve)
    report()


if __name__ == "__main__":
    main()
