"""Show a critic an action of any space."""

import math

import numpy as np
import tensorflow as tf
from gymnasium.spaces import Box

from tfagents_lite.core.actions import choosing
from tfagents_lite.core.kinds import bounded
from tfagents_lite.core.spaces import Spaces


class ActionFeatures:
    """From the agent's units to [B, size]: choices one-hot, and amounts as they took effect."""

    def __init__(self, spaces: Spaces, clip: bool = True):
        choice, parts = np.array(choosing(spaces)), [x.space for x in spaces.action_parts.values()]
        self._choices = list(zip(np.flatnonzero(choice), spaces.choices, strict=True))
        self._amounts, self._width = np.flatnonzero(~choice), spaces.action_size
        clipped = [
            bounded(x).ravel() if isinstance(x, Box) else [False] * math.prod(x.shape)
            for x in parts
        ]
        self._limits = np.float32(np.where(np.concatenate(clipped) & clip, 1, np.inf))[
            self._amounts
        ]
        self.size = sum(spaces.choices) + len(self._amounts)

    def __call__(self, action: tf.Tensor) -> tf.Tensor:
        row = tf.reshape(tf.cast(action, tf.float32), (-1, self._width))
        parts = [tf.one_hot(tf.cast(row[:, i], tf.int32), count) for i, count in self._choices]
        if len(self._amounts):
            amounts = tf.gather(row, self._amounts, axis=1)
            parts.append(tf.clip_by_value(amounts, -self._limits, self._limits))
        return tf.concat(parts, axis=1)
