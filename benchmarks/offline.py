"""Offline learning on one core, from logs of Hopper and HalfCheetah, beside cloning and d3rlpy.

    python benchmarks/offline.py [LOG ...] [--who iql|td3|clone|d3rlpy ...] [--seeds S ...]
    python benchmarks/offline.py --report

The logs are recorded into --folder on first use. Each run that results/offline.csv lacks is made,
and added to it; delete a row to make it again. A score is the mean of the last policy over the
episodes of seeds 0 to 19. Our minutes are those of the whole command, with start-up and compiling.
"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

import keras
import pandas as pd
from commands import command
from peers import environments
from stored import Results

import tfagents_lite as tfl

ROOT = Path(__file__).resolve().parent.parent
RESULTS = Results("offline.csv", "log who seed minutes return updates")
MIDDLING = {"Hopper-v5": 1_400, "HalfCheetah-v5": 4_500}  # about where D4RL's medium policies are
LOGS = [f"{task}-{kind}" for task in MIDDLING for kind in ("medium", "replay")]
MEDIUM_STEPS, PEER_MINUTES = 300_000, 10
OURS = {
    "iql": "--minutes 2.9",  # with start-up, a third of the peer's
    "td3": "--minutes 2.9",
    "clone": "--hidden-units 128 128 --batch-size 256 --epochs 40",  # the others' network and batch
}


def record(task: str, folder: Path) -> None:
    """Train SAC until it is middling. One log is its replay, and the other what it then plays."""
    agent = tfl.SAC(task, seed=0, eval_every=5_000, eval_episodes=0, buffer_size=MEDIUM_STEPS)

    def stop(_: int, row: dict) -> None:
        agent.policy.stop_training = row["train_return"] >= MIDDLING[task]

    folder.mkdir(parents=True, exist_ok=True)
    agent.fit(callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=stop)], verbose=False)
    tfl.Dataset(agent).save(folder / f"{task}-replay.npz")
    with tempfile.TemporaryDirectory() as run:
        agent.save(run)
        still = {"learning_rate": 0, "learning_starts": 0, "train_every": MEDIUM_STEPS}
        player = tfl.SAC(task, init=run, seed=1, eval_episodes=0, buffer_size=MEDIUM_STEPS, **still)
        player.fit(MEDIUM_STEPS, verbose=False)  # many times quicker than tfl.record
    tfl.Dataset(player).save(folder / f"{task}-medium.npz")


def logged(file: Path) -> tuple[float, float, int]:
    """The mean return of the log's own episodes, and its number of steps."""
    data = tfl.Dataset(file)
    return 0, data.columns["reward"].sum(dtype=float) / data.episodes, data.steps


def ours(agent: str, task: str, file: Path, seed: int) -> tuple[float, float, int]:
    with tempfile.TemporaryDirectory() as run:
        start = time.perf_counter()
        command(
            "train.py", f"{agent} {OURS[agent]} --data {file} --seed {seed} --threads 1 --out {run}"
        )
        minutes = (time.perf_counter() - start) / 60
        score = command("eval.py", f"{run}/policy --env {task} --episodes 20")["mean_return"]
        return minutes, score, pd.read_csv(Path(run, "metrics.csv"))["updates"].iloc[-1]


def theirs(task: str, file: Path, seed: int) -> tuple[float, float, int]:
    job = {"env": task, "log": str(file), "seed": seed, "minutes": PEER_MINUTES, "threads": 1}
    output, _ = environments.start("d3rlpy", job).communicate()
    lines = [line.split() for line in output.splitlines() if line.startswith("minute ")]
    if len(lines) < PEER_MINUTES:
        raise SystemExit(output)
    print(*map(" ".join, lines), sep="\n")
    return PEER_MINUTES, float(lines[-1][2]), int(lines[-1][3])


def add_run(log: str, who: str, seed: int, folder: Path) -> None:
    task, file = log.rpartition("-")[0], folder / f"{log}.npz"
    if not file.exists():
        record(task, folder)
    if who in OURS:
        result = ours(who, task, file, seed)
    else:
        result = logged(file) if who == "log" else theirs(task, file, seed)
    RESULTS.add([(log, who, seed, *result)])


def report() -> None:
    results, everyone = RESULTS.read(), ["log", *OURS, "d3rlpy"]
    print(f"| log | {' | '.join(everyone)} |\n{'|---' * 6}|")
    for log, runs in results.groupby("log"):
        scores = (runs.loc[runs["who"] == who, "return"] for who in everyone)
        cells = (", ".join(f"{x:,.0f}" for x in each) or "not run" for each in scores)
        print(f"| {log} | {' | '.join(cells)} |")
    print("The most minutes:", results.groupby("who")["minutes"].max().to_dict())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    everyone = ["log", *OURS, "d3rlpy"]
    parser.add_argument("logs", nargs="*", metavar="LOG", default=LOGS, help=", ".join(LOGS))
    parser.add_argument("--who", nargs="+", choices=everyone, default=everyone)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--folder", type=Path, default=ROOT / "runs" / "logs")
    parser.add_argument("--report", action="store_true")
    arguments = parser.parse_args()
    runs = itertools.product(arguments.seeds, arguments.who, arguments.logs)
    for seed, who, log in () if arguments.report else runs:
        seed = 0 if who == "log" else seed
        if RESULTS.lacks(log, who, seed):
            add_run(log, who, seed, arguments.folder.resolve())
    report()


if __name__ == "__main__":
    main()
