"""Running statistics of observations and rewards."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfagents_lite.core.transition import Transition

_ROUNDING = 1e-14  # a spread this small beside the mean is float64's rounding, not variation
_EVER = 1e30
_ASSUMED_ROWS = 1e5


def _zeros(shape: Sequence[int]) -> tf.Variable:
    return tf.Variable(tf.zeros(shape, tf.float64), trainable=False)


class RunningMoments:
    """Mean and standard deviation in float64 and with no fixed epsilon, so any units will do."""

    def __init__(self, shape: Sequence[int]):
        self.count, self.mean, self.squares = _zeros(()), _zeros(shape), _zeros(shape)

    def update(self, values: tf.Tensor, counted: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Take in the counted rows. Return the mean, and 1 / deviation (0 if nothing varies)."""
        values, counted = tf.cast(values, tf.float64), tf.cast(counted, tf.float64)
        values = tf.reshape(values, (-1, *self.mean.shape))
        count = tf.maximum(self.count.assign_add(tf.reduce_sum(counted)), 1.0)
        counted = tf.reshape(counted, [-1] + [1] * self.mean.shape.rank)
        # The second pass corrects the first one's rounding, which a large offset would magnify.
        mean = self.mean + tf.reduce_sum(counted * (values - self.mean), 0) / count
        earlier = count - tf.reduce_sum(counted)
        mean += (tf.reduce_sum(counted * (values - mean), 0) + earlier * (self.mean - mean)) / count
        added = tf.reduce_sum(counted * tf.square(values - mean), 0)
        variance = self.squares.assign_add(added + earlier * tf.square(self.mean - mean)) / count
        self.mean.assign(mean)
        varies = variance > tf.square(_ROUNDING * mean)
        return mean, tf.where(varies, tf.math.rsqrt(variance), tf.constant(0.0, tf.float64))

    def assume(self, mean: tf.Tensor, inverse_deviation: tf.Tensor) -> None:
        """Go on from these, as if they came from many rows."""
        mean, inverse = (tf.cast(x, tf.float64) for x in (mean, inverse_deviation))
        count = self.count.assign(tf.maximum(self.count, _ASSUMED_ROWS))
        self.mean.assign(mean)
        self.squares.assign(tf.math.divide_no_nan(count, tf.square(inverse)))

    def parts(self) -> dict[str, Any]:
        return {"count": self.count, "mean": self.mean, "squares": self.squares}


class RewardScale:
    """Divides rewards by the root mean square of the discounted return so far.

    The usual divisor is its standard deviation, which vanishes when every return is the same.
    """

    def __init__(self, num_envs: int, discount: float):
        self._discount = discount
        self.spans_time_limits = False  # as values do, which matters where they have bounds
        self._returns, self._count, self._squares = _zeros([num_envs]), _zeros(()), _zeros(())

    def update(self, transition: Transition) -> None:
        returns = self._returns * self._discount + tf.cast(transition.reward, tf.float64)
        self._count.assign_add(returns.shape[0])
        self._squares.assign_add(tf.reduce_sum(tf.square(returns)))
        done = transition.terminated | (transition.truncated & (not self.spans_time_limits))
        self._returns.assign(tf.where(done, tf.zeros_like(returns), returns))

    def fix(self, size: float) -> None:
        """Divide by this for good: it counts as more steps than any run will add."""
        self._count.assign(_EVER)
        self._squares.assign(_EVER * float(size or 1) ** 2)

    def __call__(self, reward: tf.Tensor) -> tf.Tensor:
        return reward * tf.cast(1 / self._size(), reward.dtype)

    def undo(self, value: tf.Tensor) -> tf.Tensor:
        """A value of scaled rewards, in the environment's units."""
        return value * tf.cast(self._size(), value.dtype)

    def _size(self) -> tf.Tensor:
        """It is 1 until there has been a reward."""
        size = tf.sqrt(tf.math.divide_no_nan(self._squares, self._count))
        return tf.where(size > 0, size, tf.ones_like(size))

    def parts(self) -> dict[str, Any]:
        return {"returns": self._returns, "count": self._count, "squares": self._squares}
