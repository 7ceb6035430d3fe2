"""Run Palantir on an .npy of cells, from a root. focus.py runs this in its own environment."""

import sys
import time

import numpy as np
import palantir
import pandas as pd


def main(cells: str, results: str, root: str) -> None:
    table = pd.DataFrame(np.load(cells)).rename(index=str)
    start = time.perf_counter()
    maps = palantir.utils.run_diffusion_maps(table)
    space = palantir.utils.determine_multiscale_space(maps)
    found = palantir.core.run_palantir(space, root, n_jobs=1)
    np.savez(
        results,
        scores=found.branch_probs.loc[table.index].to_numpy(float),
        pseudotime=found.pseudotime.loc[table.index].to_numpy(float),
        seconds=time.perf_counter() - start,
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
