"""Simulated lineages: curved limbs of unequal length and density, each forking from another."""

import numpy as np
from scipy.spatial.distance import cdist

_POINTS = 60  # of a limb
_SHORTEST = 0.5


def tree(
    tips: int, dimensions: int, seed: int, cells: int = 2_000, noise: float | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The cells, and for each its tip, or -1 between forks. The trunk's two ends are both tips.

    Half of the trees lie in a plane, whatever the dimensions of their noise.
    """
    random = np.random.default_rng([seed, tips, dimensions])
    noise, room = noise or random.uniform(0.02, 0.06), random.choice([2, dimensions])
    along = np.arange(_POINTS) / _POINTS

    def arc(start: np.ndarray, length: float) -> np.ndarray:
        plane = np.linalg.qr(random.normal(size=(room, 2)))[0].T * random.choice([-1, 1])
        angle = random.uniform(-2.2, 2.2) * along
        return start + np.cumsum(np.c_[np.cos(angle), np.sin(angle)] @ plane, 0) * length / _POINTS

    lengths = [random.uniform(1.5, 3)]
    limbs, forks = [arc(np.zeros(room), lengths[0])], [[]]
    while len(limbs) < tips - 1:
        parent, at = random.integers(len(limbs)), random.integers(10, 45)
        limb = arc(limbs[parent][at], length := random.uniform(_SHORTEST, 2))
        left = min(1 - along[at], 1 if parent else along[at]) * lengths[parent]
        apart = cdist(limb, np.vstack(limbs)).min(axis=1)
        if left >= _SHORTEST and np.all(apart >= np.minimum(0.7 * length * along, 0.4) - 0.02):
            limbs, lengths, forks = [*limbs, limb], [*lengths, length], [*forks, []]
            forks[parent].append(at)

    weights = np.array(lengths) * random.uniform(0.5, 1.5, len(limbs))
    own = random.choice(len(limbs), cells, p=weights / weights.sum())
    place, curves = random.uniform(0, _POINTS - 1, cells), np.array(limbs)
    before, after = (curves[own, place.astype(int) + step] for step in (0, 1))
    turned = np.linalg.qr(random.normal(size=(dimensions, dimensions)))[0][:room]
    points = (before + (place % 1)[:, None] * (after - before)) @ turned
    forks[0] = forks[0] or [_POINTS / 2]
    tip = np.where(place > np.array([max(each, default=0) for each in forks])[own], own, -1)
    tip[(own == 0) & (place < min(forks[0]))] = tips - 1
    return points + random.normal(0, noise, points.shape), tip
