"""A Connect Four player that wins if it can, blocks if it must, and otherwise moves at random."""

import numpy as np

_random = np.random.default_rng(0)


def takes_and_blocks(observation: dict[str, np.ndarray]) -> int:
    planes, legal = observation["observation"], np.flatnonzero(observation["action_mask"])
    landing = (planes.sum(2) == 0).sum(0) - 1  # row 0 is the top
    for plane in (0, 1):  # its own pieces, then the rival's
        for column in legal:
            if _makes_four(planes[..., plane], landing[column], column):
                return column
    return _random.choice(legal)


def _makes_four(pieces: np.ndarray, row: int, column: int) -> bool:
    def run(down: int, right: int) -> int:
        count, r, c = 0, row + down, column + right
        while 0 <= r < 6 and 0 <= c < 7 and pieces[r, c]:
            count, r, c = count + 1, r + down, c + right
        return count

    return any(run(a, b) + run(-a, -b) >= 3 for a, b in ((0, 1), (1, 0), (1, 1), (1, -1)))
