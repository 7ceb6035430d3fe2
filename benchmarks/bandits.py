"""Mistakes in 10,000 rounds of scikit-learn's digits as a bandit, beside Vowpal Wabbit's.

    python benchmarks/bandits.py [FORM ...] [--seeds S ...] [--no-peer]

A round shows a random digit's pixels, and pays 1 for naming it. Ours has its defaults. Vowpal
Wabbit runs each of its options on every seed, and is credited with the one that proves best.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from gymnasium.spaces import Box, Discrete
from peers import environments
from sklearn.datasets import load_digits

import tfagents_lite as tfl

ROUNDS = 10_000
FORMS = {
    "thompson": {},
    "linucb": {"method": "linucb"},
    "neural": {"method": "neural"},
    "greedy-linear": {"exploration": 0},
    "greedy-neural": {"method": "neural", "exploration": 0},
}
EXPLORERS = (
    *("--epsilon 0", "--epsilon 0.05", "--bag 4 --greedify", "--cover 4 --nounif --psi 0.01"),
    *("--regcbopt --mellowness 0.001 --cb_min_cost -1 --cb_max_cost 0", "--squarecb"),
    "--squarecb --gamma_scale 1000",
)


def stream(seed: int) -> tuple[np.ndarray, np.ndarray]:
    pixels, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(seed).integers(len(labels), size=ROUNDS)
    return np.float32(pixels[order] / 16), labels[order]


def ours(form: str, seed: int) -> tuple[int, float]:
    """The mistakes, and the mean milliseconds of an ask and a tell after the first."""
    agent = tfl.Bandit(tfl.Spaces(Box(0, 1, (64,)), Discrete(10)), seed=seed, **FORMS[form])
    wrong, times = 0, []
    for row, label in zip(*stream(seed), strict=True):
        decision = agent.ask(row)
        agent.tell(decision, float(decision.action == label))
        wrong += int(decision.action != label)
        times.append(time.perf_counter())
    return wrong, 1_000 * np.diff(times).mean()


def theirs(seed: int) -> dict[str, int]:
    options = [f"{explorer} -l {rate}" for explorer in EXPLORERS for rate in (0.1, 0.5, 2)]
    with tempfile.TemporaryDirectory() as folder:
        rows, labels = stream(seed)
        np.savez(file := Path(folder, "stream.npz"), rows=rows, labels=labels)
        job = {"stream": str(file), "options": options, "seed": seed, "threads": 1}
        output, _ = environments.start("vowpalwabbit", job).communicate()
    if not output.rstrip().endswith("}"):
        raise SystemExit(output)
    return json.loads(output.splitlines()[-1])


def show(name: str, mistakes: list[int], milliseconds: str = "") -> None:
    each = ", ".join(f"{count:,}" for count in mistakes)
    print(f"| {name} | {np.mean(mistakes):,.0f} | {each} | {milliseconds} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("forms", nargs="*", metavar="FORM", default=list(FORMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    print("| learner | mean mistakes | each seed | ms for ask and tell |\n|---|---|---|---|")
    for form in arguments.forms:
        mistakes, times = zip(*(ours(form, seed) for seed in arguments.seeds), strict=True)
        show(form, list(mistakes), f"{np.mean(times):.2f}")
    if not arguments.no_peer:
        runs = [theirs(seed) for seed in arguments.seeds]
        for options in sorted(runs[0], key=lambda x: sum(run[x] for run in runs)):
            show(f"Vowpal Wabbit `{options}`", [run[options] for run in runs])


if __name__ == "__main__":
    main()
