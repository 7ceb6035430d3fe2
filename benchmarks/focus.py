"""Branch focusing on worm and paul15, under TFAGENTS_LITE_DATA, and on simulated trees.

    python benchmarks/focus.py [real] [baselines] [trees] [palantir] [scfocus] [million]

palantir and scfocus are installed into benchmarks/.peers on first use.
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
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.mixture import GaussianMixture
from trees import tree

import tfagents_lite as tfl
from tfagents_lite.applications.focus.cells import star
from tfagents_lite.applications.focus.graph import Graph
from tfagents_lite.applications.focus.tour import Tour

DATA, COLUMNS = Path(os.environ.get("TFAGENTS_LITE_DATA", ".")), ["umap_1", "umap_2"]
FATES = {
    "worm": [["ADL"], ["AWC", "AWC_ON"], ["AWA"], ["AWB"], ["ASG"]],
    "paul15": [["Erythrocyte"], ["Monocytes", "Neutrophils"]],
}
ROOTS = {"worm": "Neuroblast_ASG_AWA", "paul15": "Multipotent progenitors"}
CLUSTERS = {"worm": [5], "paul15": [3, 6]}


def file_of(name: str) -> Path:
    return DATA / name / f"{name}.csv"


def areas(groups: list, scores: np.ndarray) -> np.ndarray:
    """Each group's AUC, when each has a column of its own. Left without one, it has 0.5."""
    table = np.array([[roc_auc_score(group, column) for column in scores.T] for group in groups])
    table = np.pad(table, [(0, 0), (0, max(len(groups) - table.shape[1], 0))], constant_values=0.5)
    return table[linear_sum_assignment(table, maximize=True)]


def report(
    name: str, method: str, scores: np.ndarray, note: str = "", times: object = None
) -> None:
    table = pd.read_csv(file_of(name))
    found = areas([table.cell_type.isin(fate) for fate in FATES[name]], scores)
    agreement = adjusted_rand_score(table.cell_type, scores.argmax(axis=1))
    if times is not None:
        mature, root = table.cell_type.isin(np.hstack(FATES[name])), table.cell_type == ROOTS[name]
        order = roc_auc_score(mature[mature | root], times[mature | root])
        note += f", pseudotime puts fates after the root with AUC {order:.3f}"
    if times is not None and name == "paul15":
        myeloid = table.sling_weight_a > table.sling_weight_b
        slingshot = table.sling_time_a.where(myeloid, table.sling_time_b)
        note += f", Spearman with Slingshot {spearmanr(times, slingshot).statistic:.2f}"
    cells = (name, method, scores.shape[1], found.round(3), f"{agreement:.2f}", note)
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def searched(cells: np.ndarray, foci: int | None, seed: int = 0) -> np.ndarray:
    """Scores from so many foci at random cells in place of the agents', or from all cells."""
    tour = Tour(graph := Graph(cells, 0.015, seed))
    places = np.random.default_rng(seed).permutation(np.flatnonzero(tour.depth))[:foci]
    return graph.field(tour.scores(tour.distinct(places)[:8])).at(cells)[0]


def run_peer(name: str, cells: np.ndarray, scratch: Path, argument: object) -> dict:
    np.save(scratch / "cells.npy", cells)
    job = [python_of(name), Path(__file__).parent / "peers" / f"{name}_job.py"]
    files = [scratch / "cells.npy", scratch / "theirs.npz"]
    subprocess.run([*job, *files, str(argument)], check=True, stdout=subprocess.DEVNULL)
    return dict(np.load(files[1]))


def command(file: Path, out: Path, *flags: object) -> float:
    start, words = time.perf_counter(), ["focus", file, "--out", out, "--overwrite", *flags]
    subprocess.run(
        [sys.executable, "-m", "tfagents_lite", *map(str, words)], check=True, capture_output=True
    )
    return time.perf_counter() - start


def margin(model: tfl.BranchFocus) -> float:
    """By how many standard errors the weakest agent's reward beats its untrained one."""
    return min((c[-1, 1] - c[0, 1]) / np.hypot(c[-1, 2], c[0, 2]) for c in model.curves_)


def real(scratch: Path) -> None:
    for name in FATES:
        for seed in range(5):
            seconds = command(file_of(name), scratch, "--seed", seed, "--root", ROOTS[name])
            model = tfl.BranchFocus.load(scratch / "model.npz")
            note = f"{seconds:.0f} s, reward +{margin(model):.0f} s.e."
            scores = model.transform(pd.read_csv(file_of(name)))
            report(name, f"seed {seed}", scores, note, model.pseudotime_)


def baselines(_: Path) -> None:
    for name in FATES:
        cells = pd.read_csv(file_of(name))[COLUMNS].to_numpy()
        model = tfl.BranchFocus(episodes=0, random_state=0, verbose=False)
        report(name, "untrained", model.fit_transform(cells))
        report(name, "24 random foci", searched(cells, 24))
        report(name, "every cell a focus", searched(cells, None))
        for k in CLUSTERS[name]:
            report(name, f"k-means {k}", -KMeans(k, n_init=10, random_state=0).fit_transform(cells))
            mixture = GaussianMixture(k, random_state=0).fit(cells)
            report(name, f"Gaussian mixture {k}", mixture.predict_proba(cells))


def trees(_: Path) -> None:
    """A tip is found if it has a column of its own with an AUC of 0.9. Others are spurious."""
    rows = []
    for dimensions, seed, noise in ((2, 0, None), (10, 0, None), (2, 1, None), (10, 1, 0.1)):
        for tips in range(2, 8):
            cells, tip = tree(tips, dimensions, seed, noise=noise)
            ours = tfl.BranchFocus(dimensions=dimensions, random_state=seed, verbose=False)
            for method, scores in {
                "default": ours.fit_transform(cells),
                "24 random foci": searched(cells, 24, seed),
                "every cell a focus": searched(cells, None),
                "k-means": -KMeans(tips, n_init=10, random_state=0).fit_transform(cells),
            }.items():
                found = np.sum(areas([tip == each for each in range(tips)], scores) >= 0.9)
                rows.append((noise or 0, dimensions, method, tips, found, scores.shape[1] - found))
    table = pd.DataFrame(
        rows, columns=["thick", "dimensions", "method", "tips", "found", "spurious"]
    )
    print(table.groupby(["thick", "dimensions", "method"]).sum().to_string(), flush=True)


def palantir(scratch: Path) -> None:
    """At its defaults, on the same two columns, from the middle cell of the same root."""
    for name in FATES:
        table = pd.read_csv(file_of(name))
        roots = table[table.cell_type == ROOTS[name]][COLUMNS]
        root = roots.index[cdist(roots, roots).sum(axis=1).argmin()]
        theirs = run_peer("palantir", table[COLUMNS].to_numpy(), scratch, root)
        report(
            name, "Palantir", theirs["scores"], f"{theirs['seconds']:.0f} s", theirs["pseudotime"]
        )


def scfocus(scratch: Path) -> None:
    """One agent at the published settings. Each side's time leaves out its imports."""
    cells, episodes = pd.read_csv(file_of("paul15"))[COLUMNS].to_numpy(), 1_000
    theirs = run_peer("scfocus", cells, scratch, episodes)
    note = f"{theirs['seconds']:.1f} s, {theirs['episodes']} episodes"
    report("paul15", "scfocus", theirs["scores"], note)
    model = tfl.BranchFocus(
        method="published", agents=1, episodes=episodes, random_state=0, verbose=False
    )
    start = time.perf_counter()
    scores = model.fit_transform(cells)
    note = f"{time.perf_counter() - start:.1f} s, {model.curves_[0][-1, 0]:.0f} episodes"
    report("paul15", "published", scores, note)


def million(scratch: Path) -> None:
    pd.DataFrame(star(4, 1_000_000)[0], columns=COLUMNS).to_csv(scratch / "million.csv")
    seconds = command(scratch / "million.csv", scratch)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    print(f"A million cells from a CSV: {seconds:.0f} s, {peak:.2f} GiB", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (million, real, baselines, trees, palantir, scfocus)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    tf.config.threading.set_intra_op_parallelism_threads(1)
    print("| data | method | branches | the fates' AUCs | ARI | |")
    for name in parser.parse_args().parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
