"""PlannerTD3 beside its baselines, on the CityLearn data under TFAGENTS_LITE_DATA.

    python benchmarks/energy.py [ROW ...] [--out FOLDER]

A ROW is a key of RUNS, or "scaling". Each run is a year, online.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import keras
import numpy as np
import psutil
import tensorflow as tf

import tfagents_lite as tfl
from tfagents_lite.applications.energy.environment import make_district
from tfagents_lite.applications.energy.scores import KPIS
from tfagents_lite.training.run import run_of

DATA = Path(os.environ.get("TFAGENTS_LITE_DATA", "."))
YEAR, OFFICES = 8_760, {"data": str(DATA / "citylearn_challenge_2021")}
BAD_PRICES = ([0] * 6 + [8] * 6) * 2
UNTUNED = {
    **{f"year-{n + 1}": {"env_args": OFFICES | {"start": n * YEAR}} for n in (1, 2, 3)},
    "homes": {"env_args": {"data": str(DATA / "citylearn_challenge_2022_phase_1")}},
}
# Of cooling, hot water, plug load and solar power, those that are known in advance
FORESIGHT = {
    "foresight-thermal": [0, 1],
    "foresight-plugs": [2],
    "foresight-solar": [3],
    "foresight": [0, 1, 2, 3],
}
FORECAST_ALONE = {
    "margin": None,
    "staging": False,
    "move_blocking": False,
    "rollouts": 0,
    "learn_weights": False,
    "effort_weight": 0.3,
    "replay_days": 60,
}
RUNS = {
    "default": {},
    "frozen": {"gradient_steps": 0},
    "frozen-margin-1": {"gradient_steps": 0, "margin": 1},
    "no-staging": {"staging": False},
    "forecast-alone": FORECAST_ALONE,
    "network": {},
    "identify": {"identify": True},
    "bad-frozen": {"prices": BAD_PRICES, "gradient_steps": 0},
    "bad-learned": {"prices": BAD_PRICES},
    **{name: {} for name in FORESIGHT},
    "sac": {},
    "day-ahead": {"dispatch": "day-ahead"},
    **UNTUNED,
    **{f"{name}-forecast-alone": each | FORECAST_ALONE for name, each in UNTUNED.items()},
}


def grant_foresight(agent: tfl.Agent, kinds: list[int]) -> None:
    """Put true loads in place of their forecasts. The COPs still come from the weather's."""
    district = run_of(agent).envs.ledger.district
    loads = np.concatenate(
        [district.demand, district.plug_load[:, None], district.solar[:, None]], 1
    )
    truth, own = tf.Variable(np.float32(loads)), agent.policy.forecast

    def forecast(history: dict, *others: object) -> tf.Tensor:
        rows = tf.cast(history["hours"], tf.int32)[:, None] + tf.range(24)
        true = tf.transpose(tf.gather(truth, rows), [0, 2, 3, 1])
        return tf.where(np.isin(range(4), kinds)[:, None, None], true, own(history, *others))

    agent.policy.forecast = forecast


def measure(name: str, out: Path | None) -> None:
    start, kind = time.perf_counter(), tfl.SAC if name == "sac" else tfl.PlannerTD3
    network = keras.Sequential([keras.layers.Dense(32, "tanh")]) if name == "network" else None
    agent = kind("District-v0", network=network, **{"env_args": OFFICES} | RUNS[name])
    if name in FORESIGHT:
        grant_foresight(agent, FORESIGHT[name])
    agent.fit(YEAR, out=out / name if out and name not in FORESIGHT else None, verbose=False)
    figures, minutes = run_of(agent).envs.ledger.figures(), (time.perf_counter() - start) / 60
    cells = [f"{figures.pop(key):.3f}" for key in ("score", *KPIS)]
    others = ", ".join(f"{key} {value:.3g}" for key, value in (figures | agent.figures()).items())
    print(f"| {name} | {' | '.join(cells)} | {minutes:.1f} | {others} |", flush=True)


def measure_size(buildings: int) -> None:
    env = make_district(buildings=buildings)
    env.reset()
    action, start = env.action_space.sample(), time.perf_counter()
    for _ in range(5_000):
        env.step(action)
    speed = 5_000 / (time.perf_counter() - start)
    agent = tfl.PlannerTD3("District-v0", env_args={"buildings": buildings}, warmup_days=2)
    agent.fit(160, verbose=False)
    hour = 1000 / agent.fit(288, verbose=False).steps_per_second
    memory = psutil.Process().memory_info().rss / 2**20
    print(f"| {buildings} | {speed:,.0f} | {hour:.1f} | {memory:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", default=[*RUNS, "scaling"])
    parser.add_argument("--out", type=Path, help="keep the runs here")
    parser.add_argument("--buildings", type=int, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    if arguments.buildings:
        measure_size(arguments.buildings)
        return
    print(f"| run | score | {' | '.join(KPIS)} | minutes | |")
    for name in arguments.rows:
        if name != "scaling":
            measure(name, arguments.out)
            continue
        print(
            "| buildings | simulator steps a second | ms an hour, with learning | MiB |",
            flush=True,
        )
        for buildings in (9, 30, 90):  # each in a process of its own, for its memory
            subprocess.run([sys.executable, __file__, "--buildings", str(buildings)], check=True)


if __name__ == "__main__":
    main()
