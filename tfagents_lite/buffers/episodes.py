"""Whole episodes, each from its first step, as Monte-Carlo returns and recurrent actors need."""

from typing import Any

import tensorflow as tf

from tfagents_lite.buffers.table import Table, read
from tfagents_lite.core.tensors import counter
from tfagents_lite.core.transition import Transition


class EpisodeBuffer:
    """Hands out episodes in batches, in the order in which they ended.

    Each environment writes into a slot of its own, and swaps it for a free one when the episode
    ends. An episode that outgrows its slot is cut there as if truncated.
    """

    def __init__(self, example: Transition, num_envs: int, batch_size: int, longest: int):
        self._batch_size, self._longest = batch_size, longest
        self._queue_size = batch_size - 1 + num_envs  # all may end when one more was needed
        slots = num_envs + self._queue_size
        self._table = Table(example, slots * longest, remedy="batch_size or trajectory_steps")
        self._slots = tf.Variable(tf.range(num_envs, dtype=tf.int64), trainable=False)
        self._positions = counter([num_envs])
        self._lengths = counter([slots])
        # Full slots, then free ones, then a spare entry for episodes that go on to write to.
        self._queue = tf.Variable(tf.range(num_envs, slots + 1, dtype=tf.int64), trainable=False)
        self._full = counter()

    def add(self, transition: Transition) -> None:
        slots, positions = self._slots.value(), self._positions.value()
        lengths = positions + tf.cast(transition.valid, tf.int64)  # an idle step is written over
        truncated = transition.truncated | (lengths == self._longest)
        self._table.write(
            slots * self._longest + positions, transition._replace(truncated=truncated)
        )
        self._lengths.scatter_update(tf.IndexedSlices(lengths, slots))

        done = transition.valid & (transition.terminated | truncated)
        ended = tf.cast(done, tf.int64)
        places = tf.where(done, self._full + tf.cumsum(ended) - 1, self._queue_size)
        self._slots.assign(tf.where(done, tf.gather(self._queue, places), slots))
        self._queue.scatter_update(tf.IndexedSlices(slots, places))
        self._full.assign_add(tf.reduce_sum(ended))
        self._positions.assign(lengths * (1 - ended))

    def ready(self) -> tf.Tensor:
        return self._full >= self._batch_size

    def take(self) -> Transition:
        """Every field as [longest, batch_size, ...]. Past its end an episode repeats, not valid."""
        taken, waiting, extra = tf.split(self._queue, [self._batch_size, -1, 1])
        self._queue.assign(tf.concat([waiting, taken, extra], axis=0))
        self._full.assign_sub(self._batch_size)
        steps, lengths = (
            tf.range(self._longest, dtype=tf.int64)[:, None],
            read(self._lengths, taken),
        )
        episodes = read(self._table.columns, taken * self._longest + steps % lengths)
        return episodes._replace(valid=steps < lengths)

    def truncate_episodes(self) -> None:
        """Drop the open episodes, whose returns will never be known."""
        self._positions.assign(tf.zeros_like(self._positions))

    def parts(self) -> dict[str, Any]:
        return {
            "table": self._table,
            "slots": self._slots,
            "positions": self._positions,
            "lengths": self._lengths,
            "queue": self._queue,
            "full": self._full,
        }
