"""The steps or minutes that a run is planned for. Schedules are fitted to them."""

from typing import Any

import tensorflow as tf

from tfagents_lite.core.tensors import counter

_GUESS = 100_000  # steps, where a run gives no hint of its length


class Budget:
    """Until `plan` is called, `steps` is only a guess, and nothing anneals.

    Its numbers are variables, so that a new plan compiles nothing anew.
    """

    def __init__(self, step: tf.Variable, steps: int | None):
        self._step, self._steps = step, counter()
        self._steps.assign(steps or _GUESS)
        self._seconds = tf.Variable(0.0, dtype=tf.float64, trainable=False)
        self._timed = tf.Variable(0.0, trainable=False)  # the share of the seconds that is gone
        self._restart = tf.Variable(1.0, trainable=False)  # the share at which annealing began

    @property
    def used(self) -> tf.Tensor:
        """The share that is gone, from 0 to 1."""
        step, steps = (tf.cast(x, tf.float32) for x in (self._step, self._steps))
        return tf.minimum(tf.maximum(tf.math.divide_no_nan(step, steps), self._timed), 1.0)

    @property
    def annealed(self) -> tf.Tensor:
        """As `used`, but from 0 again where a finished run was given more."""
        return tf.maximum(tf.math.divide_no_nan(self.used - self._restart, 1 - self._restart), 0.0)

    def covers(self, steps: int | None, seconds: float | None) -> bool:
        """Whether a goal lies within the plan, as a part of it."""
        within = (steps or 0) <= int(self._steps) and (seconds or 0) <= float(self._seconds)
        return within and float(self._restart) < 1 and bool(steps or seconds or self.used < 1)

    def plan(self, steps: int | None, seconds: float | None, elapsed: float) -> None:
        """Aim at these totals, whichever is reached first. With neither, annealing ends."""
        if not (steps or seconds):
            self._restart.assign(1.0)
            return
        anew = float(self._restart) == 1 or float(self.used) == 1
        self._steps.assign(steps or 0)
        self._seconds.assign(seconds or 0.0)
        self.spend(elapsed)
        used = float(self.used)
        self._restart.assign(used if anew else min(used, float(self._restart)))

    def spend(self, elapsed: float) -> None:
        """Note the seconds that the run has taken so far."""
        seconds = float(self._seconds)
        self._timed.assign(elapsed / seconds if seconds else 0.0)

    def parts(self) -> dict[str, Any]:
        planned = {"steps": self._steps, "seconds": self._seconds}
        return planned | {"timed": self._timed, "restart": self._restart}
