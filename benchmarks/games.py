"""Self-play and cooperation on PettingZoo's environments, each with one command on one core.

    python benchmarks/games.py [GAME ...] [--seeds S ...]
    python benchmarks/games.py --peer

Each run that results/games.csv lacks is made, and added to it. --peer adds the two rivals on
simple_spread: a script, and Stable-Baselines3's PPO through SuperSuit.
"""

import argparse
import itertools
import tempfile
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from commands import command
from mpe2 import simple_spread_v4
from peers import environments
from stored import Results

RESULTS = Results("games.csv", "game who seed minutes figure value")
SPREAD_EPISODES = 500
FIRST_SEED = 1_000_000  # of the episodes that all play on simple_spread
LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


def tictactoe(run: str) -> dict[str, float]:
    import tfagents_lite as tfl

    seats, policy = command("eval.py", f"{run} --episodes 4000")["agents"], tfl.load_policy(run)

    def beating_lines(ours: frozenset, theirs: frozenset, our_turn: bool) -> int:
        for marks, lost in ((ours, 0), (theirs, 1)):
            if any(marks.issuperset(line) for line in LINES):
                return lost
        free = [cell for cell in range(9) if cell not in ours | theirs]
        if not (our_turn and free):
            return sum(beating_lines(ours, theirs | {cell}, True) for cell in free)
        planes = np.int8([[cell in ours, cell in theirs] for cell in range(9)])
        seen = {"observation": planes.reshape(3, 3, 2), "action_mask": 1 - planes.max(1)}
        return beating_lines(ours | {int(policy.act(seen))}, theirs, False)

    figures = {f"losses as {seat}": played["loss_rate"] for seat, played in seats.items()}
    lines = sum(beating_lines(frozenset(), frozenset(), first) for first in (True, False))
    return figures | {"lines that beat it": lines}


def connect_four(run: str) -> dict[str, float]:
    rivals = {"random": "random", "tactical": "benchmarks.tactical:takes_and_blocks"}
    played = (command("eval.py", f"{run} --episodes 1000 --opponent {x}") for x in rivals.values())
    return {f"wins over {name}": x["win_rate"] for name, x in zip(rivals, played, strict=True)}


def spread(run: str) -> dict[str, float]:
    played = command("eval.py", f"{run} --episodes {SPREAD_EPISODES} --seed {FIRST_SEED}")
    return {"return": played["mean_return"]}


class Game(NamedTuple):
    flags: str
    minutes: int
    judge: Callable[[str], dict[str, float]]


GAMES = {
    "tic-tac-toe": Game("--env pettingzoo.classic.tictactoe_v3:env --self-play", 5, tictactoe),
    "connect-four": Game(
        "--env pettingzoo.classic.connect_four_v3:env --self-play", 15, connect_four
    ),
    "spread": Game("--env mpe2.simple_spread_v4:parallel_env", 15, spread),
}


def to_nearest_landmark(observation: np.ndarray, braking: float) -> int:
    velocity, landmarks = observation[:2], observation[4:10].reshape(3, 2)
    x, y = min(landmarks, key=np.linalg.norm) - braking * velocity
    return int(np.argmax([0.03, -x, x, -y, y]))


def scripted_return(braking: float) -> float:
    env, total = simple_spread_v4.parallel_env(), 0.0
    for episode in range(SPREAD_EPISODES):
        seen, _ = env.reset(seed=FIRST_SEED + episode)
        while env.agents:
            actions = {agent: to_nearest_landmark(seen[agent], braking) for agent in env.agents}
            seen, rewards, *_ = env.step(actions)
            total += np.mean(list(rewards.values()))
    return total / SPREAD_EPISODES


def measure_rivals() -> None:
    minutes = GAMES["spread"].minutes
    if RESULTS.lacks("spread", "script"):
        best = max(map(scripted_return, (0, 0.2, 0.4)))
        RESULTS.add([("spread", "script", 0, 0, "return", best)])
    if RESULTS.lacks("spread", "supersuit"):
        job = {"minutes": minutes, "episodes": SPREAD_EPISODES, "first_seed": FIRST_SEED}
        output, _ = environments.start("supersuit", job | {"threads": 1}).communicate()
        RESULTS.add([("spread", "supersuit", 0, minutes, "return", float(output.split()[-1]))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("games", nargs="*", metavar="GAME", default=list(GAMES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--minutes", type=float, help="fewer than the game's own")
    parser.add_argument("--peer", action="store_true")
    arguments = parser.parse_args()
    if arguments.peer:
        measure_rivals()
    for seed, name in () if arguments.peer else itertools.product(arguments.seeds, arguments.games):
        flags, minutes, judge = GAMES[name]
        minutes = arguments.minutes or minutes
        if RESULTS.lacks(name, "ours", seed, minutes):
            with tempfile.TemporaryDirectory() as run:
                flags += f" --minutes {minutes} --seed {seed} --threads 1 --out {run}"
                command("train.py", f"ppo {flags}")
                figures = judge(f"{run}/policy").items()
            RESULTS.add((name, "ours", seed, minutes, *figure) for figure in figures)
    groups = RESULTS.read().groupby(["game", "who", "minutes", "figure"])["value"]
    print(groups.agg(["median", list]).to_string())


if __name__ == "__main__":
    main()
