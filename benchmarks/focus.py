"""Branch focusing on paul15, under TFAGENTS_LITE_DATA, and on synthetic stars.

    python benchmarks/focus.py [paul15] [baselines] [stars] [peer] [million]

peer installs scfocus into benchmarks/.peers on first use.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf
from peers.environments import python_of
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.mixture import GaussianMixture

import tfagents_lite as tfl
from tfagents_lite.tasks.focus.cells import star

PAUL15 = Path(os.environ.get("TFAGENTS_LITE_DATA", "."), "paul15", "paul15.csv")
COLUMNS = ["umap_1", "umap_2"]


def areas(groups: list, scores: np.ndarray) -> np.ndarray:
    """Each group's AUC, when each has a column of its own."""
    table = np.array([[roc_auc_score(group, column) for column in scores.T] for group in groups])
    return table[linear_sum_assignment(table, maximize=True)]


def report(name: str, scores: np.ndarray, note: str = "") -> None:
    kinds = pd.read_csv(PAUL15).cell_type
    found = areas([kinds == "Erythrocyte", kinds.isin(["Monocytes", "Neutrophils"])], scores)
    agreement = adjusted_rand_score(kinds, scores.argmax(axis=1))
    cells = (name, str(scores.shape[1]), *(f"{x:.3f}" for x in found), f"{agreement:.2f}", note)
    print(f"| {' | '.join(cells)} |", flush=True)


def command(file: Path, out: Path, *flags: object) -> float:
    start, words = time.perf_counter(), ["focus", file, "--out", out, "--overwrite", *flags]
    subprocess.run(
        [sys.executable, "-m", "tfagents_lite", *map(str, words)], check=True, capture_output=True
    )
    return time.perf_counter() - start


def margin(model: tfl.BranchFocus) -> float:
    """By how many standard errors the weakest agent's reward beats its untrained one."""
    return min((c[-1, 1] - c[0, 1]) / np.hypot(c[-1, 2], c[0, 2]) for c in model.curves_)


def paul15(scratch: Path) -> None:
    for seed in range(5):
        seconds = command(PAUL15, scratch, "--seed", seed)
        model = tfl.BranchFocus.load(scratch / "model.npz")
        note = f"{seconds:.0f} s, reward +{margin(model):.0f} s.e."
        report(f"seed {seed}", model.transform(pd.read_csv(PAUL15)), note)


def baselines(_: Path) -> None:
    cells = pd.read_csv(PAUL15)[COLUMNS]
    for seed in range(3):
        untrained = tfl.BranchFocus(episodes=0, random_state=seed, verbose=False)
        report(f"untrained, seed {seed}", untrained.fit_transform(cells))
    report("k-means, k = 3", -KMeans(3, n_init=10, random_state=0).fit_transform(cells))
    report(
        "Gaussian mixture, k = 6",
        GaussianMixture(6, random_state=0).fit(cells).predict_proba(cells),
    )


def stars(_: Path) -> None:
    for arms, unit, offset in ((3, 1e-3, 0), (4, 1, -50), (5, 1e4, 1e6)):
        cells, arm = star(arms, seed=arms)
        model = tfl.BranchFocus(random_state=0, verbose=False)
        found = areas(
            [arm == each for each in range(arms)], model.fit_transform(cells * unit + offset)
        )
        print(
            f"{arms} arms: {model.n_branches_} branches, AUC {found.round(3)}, "
            f"reward +{margin(model):.0f} s.e.",
            flush=True,
        )


def peer(scratch: Path) -> None:
    """One agent at the published settings. Each side's time leaves out its imports."""
    cells, episodes = pd.read_csv(PAUL15)[COLUMNS].to_numpy(), 1_000
    np.save(scratch / "cells.npy", cells)
    job = [
        python_of("scfocus"),
        Path(__file__).parent / "peers" / "scfocus_job.py",
    ]
    subprocess.run(
        [*job, scratch / "cells.npy", scratch / "theirs.npz", str(episodes)],
        check=True,
        capture_output=True,
    )
    theirs = np.load(scratch / "theirs.npz")
    report("scfocus", theirs["scores"], f"{theirs['seconds']:.1f} s, {theirs['episodes']} episodes")
    model = tfl.BranchFocus(
        method="published", agents=1, episodes=episodes, random_state=0, verbose=False
    )
    start = time.perf_counter()
    scores = model.fit_transform(cells)
    report(
        "published",
        scores,
        f"{time.perf_counter() - start:.1f} s, {model.curves_[0][-1, 0]:.0f} episodes",
    )


def million(scratch: Path) -> None:
    pd.DataFrame(star(4, 1_000_000)[0], columns=COLUMNS).to_csv(scratch / "million.csv")
    seconds = command(scratch / "million.csv", scratch)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"A million cells from a CSV: {seconds:.0f} s, {peak:.2f} GiB", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (million, paul15, baselines, stars, peer)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    tf.config.threading.set_intra_op_parallelism_threads(1)
    print("| method | branches | erythroid AUC | myeloid AUC | ARI | |")
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
