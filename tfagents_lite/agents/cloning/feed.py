"""Demonstrations in an agent's units, split by episode and handed out in batches."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lite.configs.actors import ImitationConfig
from tfagents_lite.core import seeds
from tfagents_lite.core.spaces import MASK, STATE, Observation, Spaces
from tfagents_lite.core.state import Arrays, sealed, unsealed
from tfagents_lite.core.tensors import counter
from tfagents_lite.data.dataset import Dataset
from tfagents_lite.data.demonstrations import Demonstrations, column_of
from tfagents_lite.data.logged import read_logged
from tfagents_lite.data.minari import is_named_by
from tfagents_lite.data.sources import PARQUET
from tfagents_lite.data.units import Units
from tfagents_lite.errors import InputError

_ROWS_AT_ONCE = 4096  # when a whole split is scored


class Sequences(NamedTuple):
    """Sequences of equal length, as rows in the order of time. Padding has the weight 0."""

    observation: Observation
    action: tf.Tensor
    weight: tf.Tensor


def are_demonstrations(source: Any) -> bool:
    """Whether `demonstrations_of` reads it. Any other log is a `Dataset`'s to read."""
    if isinstance(source, str | os.PathLike):
        return Path(source).suffix.lower() not in PARQUET and not (
            Path(source).is_dir() or is_named_by(Path(source))
        )
    return isinstance(source, Demonstrations | tf.data.Dataset)


def demonstrations_of(source: Any, spaces: Spaces) -> Demonstrations:
    if isinstance(source, Demonstrations):
        return source
    if isinstance(source, tf.data.Dataset):
        return Demonstrations.from_dataset(source)
    if not isinstance(source, str):
        raise InputError(
            "This agent needs demos or data: a file that record wrote, or a log of your own."
        )
    path = Path(source)
    return Demonstrations.load(path) if path.suffix.lower() == ".npz" else read_logged(path, spaces)


class DemonstrationFeed:
    """A sequence is an episode for a recurrent policy, and otherwise one step.

    Checkpoints hold the demonstrations, once, so a run does not depend on their file. If a
    checkpoint has lost them, `refill` is called to `fill` it again.
    """

    def __init__(self, config: ImitationConfig, spaces: Spaces, refill: Callable[[], None]):
        self._config, self._spaces, self._refill = config, spaces, refill
        self._arrays: Arrays = {}
        self._sealed: Arrays = {}
        self._taken = counter()  # sequences, in this epoch

    def fill(self, demonstrations: Demonstrations | Dataset) -> None:
        labels = demonstrations.columns.get("episode", range(demonstrations.steps))
        _, first_rows, episode = np.unique(labels, True, True)
        episode = np.argsort(np.argsort(first_rows))[episode]  # numbered as they first appear
        order = np.argsort(episode, kind="stable")
        arrays = _in_agent_units(demonstrations, self._spaces) | {"episode": episode}
        self._take({name: array[order] for name, array in arrays.items()})

    def steps_in(self, split: str) -> int:
        return int(self._sequences[split][:, 1].sum())

    def upload(self) -> None:
        """Make the variables that graphs read."""
        if not self._arrays:
            self._refill()
        self._columns = {n: tf.Variable(a, trainable=False) for n, a in self._arrays.items()}
        if self._spaces.history:
            episode = self._arrays["episode"]
            self._first_rows = tf.Variable(np.searchsorted(episode, episode), trainable=False)
        self._order = tf.Variable(
            self._padded(self._sequences["train"], self._batch), trainable=False
        )
        self._shuffled_for: int | None = None

    def shuffle(self, epoch: int) -> None:
        if epoch == self._shuffled_for:
            return
        self._shuffled_for = epoch
        random = np.random.default_rng(seeds.derive(self._config.seed, "epoch", epoch))
        self._order.assign(self._padded(random.permutation(self._sequences["train"]), self._batch))

    def due(self) -> tf.Tensor:
        """Whether the epoch has batches left."""
        return self._taken < len(self._sequences["train"])

    def truncate_episodes(self) -> None:
        """No episode of the environment is among them."""

    def rewind(self) -> None:
        self._taken.assign(0)

    def next_batch(self) -> Sequences:
        rows = self._taken + tf.range(self._batch, dtype=tf.int64)
        self._taken.assign_add(self._batch)
        return self.read(tf.gather(self._order, rows))

    def batches_of(self, split: str) -> np.ndarray:
        """[batches, size, 2], for `read`. The size is the same for every split."""
        size = min(max(_ROWS_AT_ONCE // self.longest, 1), max(map(len, self._sequences.values())))
        return self._padded(self._sequences[split], size).reshape(-1, size, 2)

    def read(self, sequences: tf.Tensor) -> Sequences:
        """Of the first rows and the lengths [count, 2] of some sequences."""
        steps = tf.range(self.longest, dtype=tf.int64)[:, None]
        real = steps < sequences[:, 1]
        rows = tf.reshape(sequences[:, 0] + steps * tf.cast(real, tf.int64), [-1])
        observation = self._observed(rows)
        if self._spaces.history:
            first = tf.gather(self._first_rows, rows)
            earlier = (
                tf.maximum(rows - back, first) for back in range(self._spaces.stack - 1, 0, -1)
            )
            frames = [self._spaces.as_history(self._observed(each)) for each in earlier]
            observation[STATE] = tf.concat(frames, axis=1)
        weight = tf.cast(tf.reshape(real, [-1]), tf.float32)
        return Sequences(observation, tf.gather(self._columns["action"], rows), weight)

    def snapshot(self) -> Arrays:
        return {"taken": self._taken.numpy(), **self._sealed}

    def restore(self, arrays: Arrays) -> None:
        self._taken.assign(arrays["taken"])
        if stored := unsealed(arrays):
            self._take(stored)

    def _observed(self, rows: tf.Tensor) -> Observation:
        return {
            name: tf.gather(self._columns[column_of(name)], rows) for name in self._spaces.inputs
        }

    def _take(self, arrays: Arrays) -> None:
        config, self._arrays = self._config, arrays
        self._sealed = sealed(arrays)
        episode = arrays["episode"]
        _, starts, lengths = np.unique(episode, return_index=True, return_counts=True)
        count = len(starts)
        held_out = round(config.validation_share * count) or int(config.validation_share > 0)
        validation = min(held_out, count - 1)
        test = min(round(config.test_share * count), count - 1 - validation)
        shuffled = np.random.default_rng(seeds.derive(config.seed, "split")).permutation(count)
        parts = np.split(shuffled, [validation, validation + test])

        self._sequences = {}
        for split, episodes in zip(("validation", "test", "train"), parts, strict=True):
            rows = np.flatnonzero(np.isin(episode, episodes))
            whole = np.stack([starts[episodes], lengths[episodes]], axis=1)
            single = np.stack([rows, np.ones_like(rows)], axis=1)
            self._sequences[split] = whole if config.recurrent else single
        self.longest = int(lengths.max()) if config.recurrent else 1
        self._batch = min(config.batch_size, len(self._sequences["train"]))

    @staticmethod
    def _padded(sequences: np.ndarray, size: int) -> np.ndarray:
        return np.pad(sequences, ((0, -len(sequences) % size), (0, 0)))


def _in_agent_units(source: Demonstrations | Dataset, spaces: Spaces) -> Arrays:
    def where(row: int) -> str:
        return f"In row {row} of the demonstrations (episode {source.columns['episode'][row]})"

    units = Units(
        source.columns, spaces, source._rows.where if isinstance(source, Dataset) else where
    )
    arrays = {
        column_of(name): values.astype(spaces.inputs[name].dtype.as_numpy_dtype, copy=False)
        for name, values in units.observation().items()
    }
    action = units.action(arrays.get(MASK) if spaces.mask_dtype else None)
    return arrays | {"action": action.astype(spaces.agent_action.dtype.as_numpy_dtype, copy=False)}
