"""How often a policy goes through the maze of examples/maze.py, from a log of short walks.

    python benchmarks/maze.py [AGENT ...] [--seeds S ...]

Each seed has a log of its own, and the last policy plays 200 episodes. Settings are the defaults.
"""

import argparse
import functools
import sys
from pathlib import Path

import tfagents_lite as tfl

sys.path.append(str(Path(__file__).resolve().parent.parent))
from examples import maze

UPDATES = 10_000
# Whether the actions are continuous, in each of its rows
AGENTS = {"Clone": (False, True), "IQL": (False, True), "DQN": (False,), "TD3": (True,)}


@functools.cache
def log_of(continuous: bool, seed: int) -> tfl.Dataset:
    walks = maze.short_walks(continuous, seed=seed)
    cells = walks["observation"].map(maze.cell_of)
    from_start = walks["episode"].isin(walks["episode"][cells == maze.START])
    assert not walks["terminated"][from_start].any()
    return tfl.Dataset(walks)


def success_rate(name: str, continuous: bool, seed: int) -> float:
    settings = {"epochs": 20} if name == "Clone" else {"steps": UPDATES}
    make, data = functools.partial(maze.Maze, continuous), log_of(continuous, seed)
    agent = getattr(tfl, name)(make, data=data, seed=seed, eval_episodes=0, **settings)
    agent.fit(verbose=False)
    return agent.evaluate(200).success_rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("agents", nargs="*", metavar="AGENT", default=list(AGENTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    print("| agent | actions | success, each seed |\n|---|---|---|")
    for name in arguments.agents:
        for continuous in AGENTS[name]:
            rates = (f"{success_rate(name, continuous, seed):.0%}" for seed in arguments.seeds)
            kind = "Box" if continuous else "Discrete"
            print(f"| {name} | {kind} | {', '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main()
