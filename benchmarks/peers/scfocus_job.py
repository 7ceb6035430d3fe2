"""Run one agent of scfocus on an .npy of cells. focus.py runs this in its own environment."""

import sys
import time

import numpy as np
import scfocus
import torch


def main(cells: str, scores: str, episodes: str) -> None:
    torch.manual_seed(0)
    np.random.seed(0)
    torch.set_num_threads(1)
    start = time.perf_counter()
    model = scfocus.focus(np.load(cells), num_episodes=int(episodes))
    model.meta_focusing(1)
    model.merge_fp2()
    seconds = time.perf_counter() - start
    np.savez(scores, scores=np.hstack(model.mfp), seconds=seconds, episodes=len(model.r[0]))


if __name__ == "__main__":
    main(*sys.argv[1:])
