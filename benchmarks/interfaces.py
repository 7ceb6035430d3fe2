"""PPO through every interface, on each kind of observation, beside Stable-Baselines3's.

    taskset -c 0 python -m benchmarks.interfaces [KIND ...]

It needs the extras onnx and pettingzoo. Each cell is microseconds for a step, a row or a call, and
in brackets how many times as fast as the peer that is. The peer has `learn` in place of ask and
tell and of a game, and `predict` in place of an export. It takes no text or sets.
"""

import functools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pettingzoo

import tfagents_lite as tfl
from benchmarks.peers import environments
from benchmarks.problems.kinds import SPACES, Showing
from benchmarks.timing import microseconds

SETTINGS = {"preset": "plain", "rollout_steps": 64, "epochs": 4, "eval_episodes": 0}
CLONING = {"batch_size": 256, "patience": None, "validation_share": 0, "test_share": 0}
ENV = "benchmarks.problems.kinds:Showing"


def own_loop(agent: tfl.Agent, env: Showing) -> float:
    """Eight environments, whose observations are at hand."""
    seen, rewards = env.batch(8), np.zeros(8)

    def rollout() -> None:
        for _ in range(64):
            agent.tell(agent.ask(seen), rewards, seen)

    return microseconds(rollout, 512)


class TwoShown(pettingzoo.ParallelEnv):
    """Two players, each of whom has a `Showing`."""

    possible_agents = ("first", "second")

    def __init__(self, kind: str):
        self.envs = {name: Showing(kind) for name in self.possible_agents}
        self.observation_space = lambda name: self.envs[name].observation_space
        self.action_space = lambda name: self.envs[name].action_space

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, ...]:
        self.agents = list(self.possible_agents)
        return self._by_player([env.reset() for env in self.envs.values()])

    def step(self, actions: dict) -> tuple[dict, ...]:
        step = self._by_player([env.step(actions[name]) for name, env in self.envs.items()])
        self.agents = [name for name in self.agents if not step[3][name]]
        return step

    def _by_player(self, results: list[tuple]) -> tuple[dict, ...]:
        return tuple(dict(zip(self.envs, x, strict=True)) for x in zip(*results, strict=True))


def fitting(agent: tfl.Agent, steps: int) -> float:
    return microseconds(lambda: agent.fit(steps, verbose=False), steps)


def start_up(settings: dict) -> float:
    """From the command to the end of the first update, with nothing compiled on disk."""
    program = f"import tfagents_lite as tfl; tfl.PPO({ENV!r}, **{settings}).fit(512, verbose=False)"
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
    return 1e6 * (time.perf_counter() - start)


def ours(kind: str, folder: Path) -> dict[str, float]:
    env, sets = Showing(kind), {"picks": "none", "max_items": 12} if kind == "set" else {}
    made = {"env_args": {"kind": kind}}
    agent = tfl.PPO(ENV, **SETTINGS | made | sets)
    game = tfl.PPO(TwoShown, **SETTINGS | made | sets)
    log = tfl.record(env, lambda seen: 0, episodes=20, **sets)
    clone = tfl.Clone(demos=log, **CLONING | sets)
    steps = 512 if kind == "image" else 8_192
    env.reset()
    times = {
        "simulator": microseconds(lambda: env.step(0)),
        "start-up": start_up(SETTINGS | made | sets),
        "fit": fitting(agent, steps),
        "fit, a game": fitting(game, steps),
        "fit, a log": fitting(clone, 4 * steps),
        "evaluate": microseconds(lambda: agent.evaluate(8), 800),
        "save": microseconds(lambda: agent.save(folder / "run")),
        "load": microseconds(lambda: tfl.load(folder / "run")),
        "ask and tell": own_loop(agent, env),
    }
    policy = tfl.load_policy(agent.export(folder / "policy"))
    players = {"act": agent.act, "SavedModel": policy.act}
    if kind != "text":  # ONNX takes no sentences
        players["ONNX"] = through_onnx(agent, folder / "onnx")
    for name, act in players.items():
        one = env.batch(1) if name == "ONNX" else env.samples[0]
        times[name] = microseconds(functools.partial(act, one))
        times[f"{name}, 1,000"] = microseconds(functools.partial(act, env.batch(1_000)), 1_000)
    return times


def through_onnx(agent: tfl.Agent, folder: Path) -> Callable:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    file = agent.export(folder, format="onnx") / "policy.onnx"
    session = onnxruntime.InferenceSession(file, options)
    return lambda batch: session.run(None, agent.spaces.named(batch))


def theirs(kind: str) -> dict[str, float]:
    if kind in ("text", "set"):
        return {}
    job = {"script": "interfaces", "kind": kind, "threads": 1}
    times = json.loads(environments.start("suite", job).communicate()[0].splitlines()[-1])
    start = time.perf_counter()
    environments.start("suite", job | {"once": True}).communicate()
    return times | {"start-up": 1e6 * (time.perf_counter() - start)}


def main() -> None:
    cells = {}
    for kind in sys.argv[1:] or SPACES:
        with tempfile.TemporaryDirectory() as folder:
            times, peer = ours(kind, Path(folder)), theirs(kind)
        cells[kind] = {
            name: f"{x:,.{int(x < 100)}f}" + (f" ({peer[name] / x:.2g}x)" if name in peer else "")
            for name, x in times.items()
        }
    table = pd.DataFrame(cells).fillna("").reset_index(names="")
    for row in (table.columns, ["---"] * table.shape[1], *table.to_numpy()):
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
