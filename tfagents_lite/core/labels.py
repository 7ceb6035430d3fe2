"""Choices that go by name. Inside they are indices, and at the boundary as a log spells them."""

import functools
import logging
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

UNKNOWN = -1  # its one-hot vector is all zeros

_log = logging.getLogger(__name__)


class Labels(Discrete):
    """Options that are texts, or numbers that need not follow each other."""

    def __init__(self, labels: Iterable[Any]):
        self.labels = np.array(list(labels))
        super().__init__(len(self.labels))
        self._places = {_key(label): place for place, label in enumerate(self.labels.tolist())}

    def __repr__(self) -> str:
        return f"Labels({', '.join(map(str, self.labels))})"

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Labels):
            return self._places == other._places
        return super().__eq__(other)

    @property
    def spelled_dtype(self) -> str:
        """That of an exported policy's input or output."""
        return {"U": "string", "f": "float64"}.get(self.labels.dtype.kind, "int64")

    def index_of(self, values: Any) -> np.ndarray:
        """Of one label or an array of them. One that is not among ours is UNKNOWN."""
        if isinstance(values, str):
            return np.array(self._places.get(values, UNKNOWN))
        import pandas as pd

        codes, found = pd.factorize(np.ravel(values), use_na_sentinel=False)
        places = np.int64([self._places.get(_key(label), UNKNOWN) for label in found])
        return places[codes].reshape(np.shape(values))


def indexed(name: str, values: Any, space: Labels) -> Any:
    """As `index_of`, in Python or in a graph."""
    import tensorflow as tf

    if tf.is_tensor(values):
        same = values[..., None] == tf.constant(space.labels.tolist(), values.dtype)
        return tf.reduce_max(tf.where(same, np.arange(space.n), UNKNOWN), axis=-1)
    indices = space.index_of(values)
    if (unknown := indices == UNKNOWN).any():
        _warn_of(name, _key(np.asarray(values)[unknown][0]))
    return indices


def spelled(indices: Any, space: Any) -> Any:
    """The inverse of `indexed`. What is of another space stays as it is."""
    import tensorflow as tf

    if not isinstance(space, Labels):
        return indices
    if tf.is_tensor(indices):
        return tf.gather(tf.constant(space.labels.tolist(), space.spelled_dtype), indices)
    labels = space.labels[indices]
    return labels if np.ndim(labels) else labels.item()


def _key(label: Any) -> str:
    """Files do not keep 3, 3.0 and "3" apart."""
    if isinstance(label, bytes):
        return label.decode(errors="replace")
    whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return str(int(label) if whole else label)


@functools.lru_cache(maxsize=1_024)
def _warn_of(name: str, label: str) -> None:
    _log.warning("The log had no %s %r, so it counts as none of those that it had.", name, label)
