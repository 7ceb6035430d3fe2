"""PlannerTD3 beside its baselines, on the CityLearn data under TFAGENTS_LITE_DATA.

    python benchmarks/energy.py [ROW ...] [--out FOLDER]

A ROW is a key of RUNS. Each run is a year, online.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import tensorflow as tf

import tfagents_lite as tfl
from tfagents_lite.applications.energy.scores import KPIS
from tfagents_lite.training.run import run_of

DATA = Path(os.environ.get("TFAGENTS_LITE_DATA", "."))
YEAR, OFFICES = 8_760, {"data": str(DATA / "citylearn_challenge_2021")}
BAD_PRICES = ([0] * 6 + [8] * 6) * 2
UNTUNED = {
    **{f"year-{n + 1}": {"env_args": OFFICES | {"start": n * YEAR}} for n in (1, 2, 3)},
    "homes": {"env_args": {"data": str(DATA / "citylearn_challenge_2022_phase_1")}},
}
FROZEN = {"gradient_steps": 0}
RUNS = {
    **{f"seed-{seed}": {"seed": seed} for seed in range(3)},
    "frozen": FROZEN,
    **{
        f"{name}-seed-{seed}": each | {"seed": seed}
        for name, each in UNTUNED.items()
        for seed in range(3)
    },
    **{f"{name}-zeta": each | {"learn_forecasts": False} for name, each in UNTUNED.items()},
    **{f"{name}-frozen": each | FROZEN for name, each in UNTUNED.items()},
    "unlimited-starts": FROZEN | {"max_starts": None},
    "no-staging": {"staging": False},
    "forecast-alone": {"preset": "forecast-alone"},
    "identify": {"identify": True},
    "bad-frozen": FROZEN | {"prices": BAD_PRICES},
    "bad-learned": {"prices": BAD_PRICES},
    "foresight": FROZEN,
    "sac": {},
}


def grant_foresight(agent: tfl.Agent) -> None:
    """Put the true thermal loads in place of their forecasts."""
    district = run_of(agent).envs.env_report.district
    loads = np.concatenate(
        [district.demand, district.plug_load[:, None], district.solar[:, None]], 1
    )
    truth, own = tf.Variable(np.float32(loads)), agent.policy.forecast

    def forecast(history: dict, *others: object) -> tf.Tensor:
        rows = tf.cast(history["hours"], tf.int32)[:, None] + tf.range(24)
        true = tf.transpose(tf.gather(truth, rows), [0, 2, 3, 1])
        return tf.where((np.arange(4) < 2)[:, None, None], true, own(history, *others))

    agent.policy.forecast = forecast


def measure(name: str, out: Path | None) -> None:
    start, kind = time.process_time(), tfl.SAC if name == "sac" else tfl.PlannerTD3
    agent = kind("District-v0", **{"env_args": OFFICES} | RUNS[name])
    if name == "foresight":
        grant_foresight(agent)
    agent.fit(YEAR, out=out / name if out and name != "foresight" else None, verbose=False)
    figures, minutes = run_of(agent).envs.env_report.figures(), (time.process_time() - start) / 60
    cells = [f"{figures.pop(key):.4f}" for key in ("score", *KPIS)]
    others = ", ".join(f"{key} {value:.3g}" for key, value in (figures | agent.figures()).items())
    print(f"| {name} | {' | '.join(cells)} | {minutes:.1f} | {others} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", nargs="*", default=list(RUNS))
    parser.add_argument("--out", type=Path, help="keep the runs here")
    arguments = parser.parse_args()
    tf.config.threading.set_intra_op_parallelism_threads(1)
    print(f"| run | score | {' | '.join(KPIS)} | CPU minutes | |")
    for name in arguments.rows:
        measure(name, arguments.out)


if __name__ == "__main__":
    main()
