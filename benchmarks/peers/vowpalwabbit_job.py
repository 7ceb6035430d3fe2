"""Vowpal Wabbit on a stream of labelled rows, as a bandit. It prints each option's mistakes."""

import json
import sys

import numpy as np
import vowpalwabbit


def mistakes(options: str, rows: np.ndarray, labels: np.ndarray, seed: int) -> int:
    """Its own reduction from labels to a bandit, which pays 1 for the right one."""
    flags = f"--cbify {labels.max() + 1} --cb_explore_adf --loss0 -1 --loss1 0 --random_seed {seed}"
    learner = vowpalwabbit.Workspace(f"{flags} {options} --quiet")
    wrong = 0
    for row, label in zip(rows, labels, strict=True):
        features = " ".join(f"p{i}:{value:g}" for i, value in enumerate(row) if value)
        example = learner.parse(f"{label + 1} | {features}")
        learner.learn(example)
        wrong += int(example.get_multiclass_prediction() != label + 1)
        learner.finish_example(example)
    return wrong


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    stream = np.load(job["stream"])
    rows, labels = stream["rows"], stream["labels"]
    print(json.dumps({x: mistakes(x, rows, labels, job["seed"]) for x in job["options"]}))
