"""Many arrays as one, because each result of `tf.numpy_function` costs as much as a small step."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lite.core.actions import parts_of
from tfagents_lite.core.entries import nest
from tfagents_lite.core.spaces import Spaces

ExecutionPlan = tuple[tuple[int, ...], Any]  # shape, NumPy dtype


class Packet:
    """Arrays of fixed forms that share one run of bytes."""

    def __init__(self, forms: Sequence[ExecutionPlan]):
        self._forms = [(shape, np.dtype(dtype)) for shape, dtype in forms]
        sizes = [math.prod(shape) * dtype.itemsize for shape, dtype in self._forms]
        # Widest elements first, so that each array is aligned without padding.
        self._order = sorted(range(len(sizes)), key=lambda i: -self._forms[i][1].itemsize)
        self._sizes = [sizes[i] for i in self._order]
        self.bytes = np.zeros(sum(sizes), np.uint8)
        pieces = self._in_given_order(np.split(self.bytes, np.cumsum(self._sizes)[:-1]))
        self.arrays = [
            piece.view(dtype).reshape(shape)
            for piece, (shape, dtype) in zip(pieces, self._forms, strict=True)
        ]

    def unpack(self, packed: tf.Tensor) -> list[tf.Tensor]:
        """In the graph: the tensors that a copy of `bytes` holds."""

        def typed(piece: tf.Tensor, shape: tuple[int, ...], dtype: np.dtype) -> tf.Tensor:
            if dtype.itemsize > 1:
                return tf.bitcast(tf.reshape(piece, (*shape, dtype.itemsize)), dtype)
            return tf.cast(piece if len(shape) == 1 else tf.reshape(piece, shape), dtype)

        packed.set_shape(self.bytes.shape)
        # Slices, since a split copies pieces that are not used, and on other threads.
        spans = zip(np.cumsum([0, *self._sizes[:-1]]).tolist(), self._sizes, strict=True)
        pieces = self._in_given_order([tf.slice(packed, [at], [size]) for at, size in spans])
        return [typed(piece, *form) for piece, form in zip(pieces, self._forms, strict=True)]

    def pack(self, tensors: Sequence[tf.Tensor]) -> tf.Tensor:
        """In the graph: what `bytes` would be if the arrays held these."""
        return tf.concat([tf.reshape(_as_bytes(tensors[i]), [-1]) for i in self._order], 0)

    def _in_given_order(self, pieces: Sequence[Any]) -> list[Any]:
        return [pieces[self._order.index(i)] for i in range(len(pieces))]


class ActionRows:
    """A batch of actions as one array with a row for each. Those of a Dict or Tuple are records."""

    def __init__(self, spaces: Spaces):
        self._spaces, self._nested = spaces, spaces.nests_actions
        fields = [(name, x.dtype, x.shape) for name, (_, x) in spaces.action_parts.items()]
        self._dtype = np.dtype(fields) if self._nested else spaces.action.dtype
        self._shape = () if self._nested else spaces.action.shape

    def packed(self, action: Any, count: int) -> tf.Tensor:
        """In the graph: a tensor with the bytes of those rows."""
        if not self._nested:
            return action
        parts = parts_of(self._spaces, action).values()
        return tf.concat([tf.reshape(_as_bytes(x), (count, -1)) for x in parts], 1)

    def read(self, content: bytes | bytearray) -> np.ndarray:
        return np.frombuffer(content, self._dtype).reshape(-1, *self._shape).copy()

    def each(self, rows: np.ndarray) -> Any:
        """The rows as the environment takes them."""
        if not self._nested:
            return rows
        columns = [rows[name].copy() for name in self._spaces.action_parts]
        return [nest(self._spaces.action, parts) for parts in zip(*columns, strict=True)]


def _as_bytes(tensor: tf.Tensor) -> tf.Tensor:
    return tf.cast(tensor, tf.uint8) if tensor.dtype == tf.bool else tf.bitcast(tensor, tf.uint8)
