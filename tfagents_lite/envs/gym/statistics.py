"""Keep, lend and hold still the statistics of the normalising wrappers in a pool."""

import contextlib
import functools
from collections.abc import Iterator

import numpy as np

from tfagents_lite.core.state import Arrays, within
from tfagents_lite.envs.gym.pools import Pool
from tfagents_lite.envs.wrappers.normalizers import UPDATING, set_statistics, statistics_of


class Statistics:
    """Those of Gymnasium's NormalizeObservation and NormalizeReward. Most pools have none."""

    def __init__(self, pool: Pool):
        self._pool, self._indices = pool, list(range(pool.num_envs))
        self._indices = [index for index, arrays in self._get().items() if arrays]

    @property
    def follow_observations(self) -> bool:
        """Whether some of them are of observations, and are not held still by the user."""
        entries = (entry for arrays in self._get().values() for entry in arrays.items())
        return any(name.endswith(f"obs_rms/{UPDATING}") and on for name, on in entries)

    def snapshot(self) -> Arrays:
        return {
            f"{index}/{name}": array
            for index, arrays in self._get().items()
            for name, array in arrays.items()
            if not name.endswith(UPDATING)  # that switch is the user's
        }

    def restore(self, arrays: Arrays) -> None:
        self._set({index: within(arrays, str(index)) for index in self._indices})

    @contextlib.contextmanager
    def frozen(self, lender: "Statistics | None" = None) -> Iterator[None]:
        """Hold them still: as they are, or as the lender's first environment has them."""
        before = self._get()
        lent = within(lender.snapshot(), "0") if lender and before else {}
        self._set(
            {
                index: lent | {name: np.array(False) for name in own if name.endswith(UPDATING)}
                for index, own in before.items()
            }
        )
        try:
            yield
        finally:
            self._set(before)

    def _get(self) -> dict[int, Arrays]:
        return (
            self._pool.visit(dict.fromkeys(self._indices, statistics_of)) if self._indices else {}
        )

    def _set(self, each: dict[int, Arrays]) -> None:
        if each:
            setters = {i: functools.partial(set_statistics, arrays=x) for i, x in each.items()}
            self._pool.visit(dict(setters))
