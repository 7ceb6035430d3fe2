"""Small grids, such as boards and maps: which hold category numbers, and how they are laid out."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from gymnasium.spaces import Box, MultiDiscrete
from keras import layers

from tfagents_lite.core.kinds import is_image
from tfagents_lite.core.spaces import Spaces
from tfagents_lite.errors import InputError

_MOST_CATEGORIES = 32  # a range of more is taken for a bound that nobody chose
_USUAL_CATEGORIES = 15  # told apart within such a range
_SMALLEST_DRAWING = 32  # pixels on a side of one of MiniGrid's true pictures
_CELL_FEATURES = 16
_MOST_FEATURES = 2**16  # of a grid whose categories are found unasked


def is_grid(space: Any) -> bool:
    """Whether it has two sides, and perhaps channels or frames."""
    return len(space.shape) in (2, 3, 4) and sum(side > 1 for side in space.shape) > 1


def category_count(space: Box) -> int:
    """The features of one cell. In a wide range, the last stands for all the higher numbers."""
    span = int(space.high.max()) - int(space.low.min()) + 1
    return span if span <= _MOST_CATEGORIES else _USUAL_CATEGORIES + 1


def holding_categories(spaces: Spaces, env: object) -> list[str]:
    """The integer grids with a narrow range, and MiniGrid's, which only claim to be pictures."""
    bare = type(getattr(env, "unwrapped", env))
    is_minigrid = any(kind.__module__.startswith("minigrid.") for kind in bare.__mro__)

    def qualifies(space: Any) -> bool:
        if not (isinstance(space, Box) and space.dtype.kind in "iu" and is_grid(space)):
            return False
        if math.prod(space.shape) * category_count(space) > _MOST_FEATURES:
            return False
        if is_image(space):
            return is_minigrid and space.shape[-1] == 3 and max(space.shape) < _SMALLEST_DRAWING
        return 2 <= int(space.high.max()) - int(space.low.min()) < _MOST_CATEGORIES

    return [name for name, (_, space) in spaces.leaves.items() if qualifies(space)]


def category_shape(space: Box) -> tuple[int, ...]:
    """The shape of `one_hot`, less the batch axis: rows, columns and the rest, for a grid."""
    sides = [space.shape[axis] for axis in _sides(space.shape)] if is_grid(space) else []
    return (*sides, math.prod(space.shape) * category_count(space) // math.prod(sides))


def one_hot(values: tf.Tensor, space: Box) -> tf.Tensor:
    count, low, high = category_count(space), int(space.low.min()), int(space.high.max())
    values = tf.cast(values, tf.float32)
    if is_grid(space):
        values = tf.transpose(values, [0, *(axis + 1 for axis in _sides_first(space.shape))])
    first = low if high - low < count else max(low, 0)
    numbers = tf.reshape(values - first, (-1, math.prod(space.shape), 1))
    features = tf.cast(numbers == tf.range(count, dtype=tf.float32), tf.float32)
    if high - low >= count:  # no number is lost: the others keep their size
        others = tf.where((numbers < 0) | (numbers >= count - 1), numbers / count, 0.0)
        features = tf.where(tf.range(count) == count - 1, others, features)
    return tf.reshape(features, (-1, *category_shape(space)))


def embedded(cells: Any, text: Any, dense: Callable[..., Any]) -> Any:
    """The same small layer for each cell. A text scales and shifts it (Perez et al., 2018).

    So a cell that holds what the text names looks alike wherever it is.
    """
    # Few inputs are ever set, so the usual first weights would give next to nothing.
    features = dense(cells, _CELL_FEATURES, gain=math.sqrt(cells.shape[-1]))
    if text is not None:
        scale, shift = (dense(text, _CELL_FEATURES)[:, None, None] for _ in range(2))
        features = features * (1 + scale) + shift
    return layers.ReLU()(features)


def channels_last(features: Any, space: Any, stack: int) -> Any:
    """An encoded grid that is neither an image nor of categories, ready for convolutions."""
    shape, order = space.shape, _sides_first(space.shape)
    if isinstance(space, MultiDiscrete) and np.ptp(space.nvec):
        raise InputError("cnn needs the same number of options in each cell of a grid.")
    if stack > 1:  # from along the last axis to an axis of its own, at the end
        whole = (1, stack, -1) if isinstance(space, MultiDiscrete) else (-1, stack, shape[-1])
        features = layers.Permute((1, 3, 2))(layers.Reshape(whole)(features))
    apart = layers.Reshape((*shape, -1))(features)
    moved = layers.Permute([axis + 1 for axis in (*order, len(shape))])(apart)
    return layers.Reshape((shape[order[0]], shape[order[1]], -1))(moved)


def _sides(shape: tuple[int, ...]) -> tuple[int, int]:
    """Frames come first, and so do channels before a square."""
    return (
        (1, 2)
        if len(shape) == 4 or (len(shape) == 3 and shape[0] != shape[1] == shape[2])
        else (0, 1)
    )


def _sides_first(shape: tuple[int, ...]) -> list[int]:
    return [*_sides(shape), *(axis for axis in range(len(shape)) if axis not in _sides(shape))]
