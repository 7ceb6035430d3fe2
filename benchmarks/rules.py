"""Start from an engineer's rule and improve on it, with no setting, on one core.

    python -m benchmarks.rules [PROBLEM ...] [--seeds S ...] [--minutes M] [--from-nothing]

Each run that results/ lacks is made, and added to it. The rule's play is recorded and cloned, and
PPO goes on from the clone, or starts from nothing. All are scored on the same 200 episodes.
"""

import argparse
import itertools
import tempfile

from benchmarks.commands import command
from benchmarks.stored import Results

FROM_RULE = Results("rules.csv", "problem seed minutes rule clone best last")
FROM_NOTHING = Results("rules_from_nothing.csv", "problem seed minutes best last")
HOME = "benchmarks.problems.plants"
PROBLEMS = {  # the environment, its rule, and the episodes that are recorded
    "battery": ("Battery", "timetable", 100),
    "reactor": ("Reactor", "controller", 100),
    "dispatch": ("Dispatch", "most_urgent", 1_000),
}


def returns(env: str, *players: str) -> list[float]:
    scoring = f"{env} --episodes 200 --seed 10000"
    return [command("eval.py", f"{player} {scoring}")["mean_return"] for player in players]


def from_rule(problem: str, seed: int, minutes: float, folder: str) -> list[float]:
    name, rule, episodes = PROBLEMS[problem]
    env, rule, log = f"--env {HOME}:{name}", f"{HOME}:{rule}", f"{folder}/log.npz"
    same = f"{env} --seed {seed}"
    command("-m", f"tfagents_lite record {same} --policy {rule} --episodes {episodes} --out {log}")
    command("train.py", f"clone {same} --demos {log} --out {folder}/clone")
    command("train.py", f"ppo {same} --init {folder}/clone --minutes {minutes} --out {folder}/ppo")
    return returns(env, rule, f"{folder}/clone", f"{folder}/ppo", f"{folder}/ppo/policy")


def from_nothing(problem: str, seed: int, minutes: float, folder: str) -> list[float]:
    env = f"--env {HOME}:{PROBLEMS[problem][0]}"
    command("train.py", f"ppo {env} --seed {seed} --minutes {minutes} --out {folder}/ppo")
    return returns(env, f"{folder}/ppo", f"{folder}/ppo/policy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", default=list(PROBLEMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--from-nothing", action="store_true")
    arguments = parser.parse_args()
    results, train = FROM_RULE, from_rule
    if arguments.from_nothing:
        results, train = FROM_NOTHING, from_nothing
    for seed, problem in itertools.product(arguments.seeds, arguments.problems):
        if results.lacks(*(run := (problem, seed, arguments.minutes))):
            with tempfile.TemporaryDirectory() as folder:
                results.add([(*run, *train(*run, folder))])
    groups = results.read().drop(columns="seed").groupby(["problem", "minutes"])
    print(groups.agg(["median", list]).to_string())


if __name__ == "__main__":
    main()
