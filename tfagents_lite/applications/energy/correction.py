"""A network that learns what the forecasts miss, from each series' last day.

One network serves all series, in units of their own errors, so every building teaches the others.
A series' situation is a row: its forecast, that unit, four labels, some late surprises, and its
loads from the newest.
"""

from collections import deque

import keras
import numpy as np
import tensorflow as tf

from tfagents_lite.applications.energy.district import DAY_CLASSES
from tfagents_lite.applications.energy.forecast import HORIZON, History
from tfagents_lite.core.state import Arrays
from tfagents_lite.networks.mlp import DenseLayers

_LABELS = (4, 24, DAY_CLASSES, DAY_CLASSES)  # the kind of load, the hour, today and tomorrow
_OWN_LAGS, _SHARED_LAGS = (0, 1, 2, 3, 22, 23), 2  # of its surprises, and of its kind's mean one
_SURPRISES = len(_OWN_LAGS) + _SHARED_LAGS
_UNIT, _PAST = HORIZON, HORIZON + 1 + len(_LABELS) + _SURPRISES  # columns
_FEATURES, _WIDTH = 2 * HORIZON + 2 + _SURPRISES + sum(_LABELS), 64
_BLIND_HOURS = 72  # an episode's first forecasts have no measure of their errors yet
_LARGEST_INPUT, _LARGEST_MISS = 5.0, 8.0  # units
_KEPT = 200_000  # situations, or 30 MB: two thirds of a year for nine buildings
_STEPS, _BATCH = 100, 512  # of a round
_URGENCY = np.float32(1 / (1 + np.arange(HORIZON) / 3))  # Later hours will be planned again.


def network(layers: DenseLayers) -> keras.Model:
    """Make a model from features to each lead's miss. Until it learns, it corrects nothing."""
    features = keras.Input((_FEATURES,))
    hidden = layers.dense(layers.dense(features, _WIDTH, "relu"), _WIDTH, "relu")
    return keras.Model(features, layers.dense(hidden, HORIZON, gain=0.0))


def situations(history: History, loads: tf.Tensor, hour: tf.Tensor, days: tf.Tensor) -> tf.Tensor:
    """Return the rows [N, S, columns] for forecasts [N, 4, B, H] and classes of day [N, 2]."""
    buildings = loads.shape[2]
    kinds = np.arange(4, dtype=np.float32).repeat(buildings)
    loads = tf.reshape(loads, (-1, len(kinds), HORIZON))
    unit = tf.sqrt(tf.reduce_mean(history["variances"], 1)) + 0.02 * tf.reduce_mean(loads, 2)
    unit = tf.where(history["hours"][:, None] < _BLIND_HOURS, 0.0, unit)
    calendar = (tf.cast(x, tf.float32)[:, None] for x in (hour, days[:, 0], days[:, 1]))
    labels = [label + tf.zeros_like(unit) for label in (kinds, *calendar)]
    surprises, past = (tf.transpose(history[name], [0, 2, 1]) for name in ("surprises", "loads"))
    by_kind = tf.reshape(surprises[..., :_SHARED_LAGS], (-1, 4, buildings, _SHARED_LAGS))
    shared = tf.repeat(tf.reduce_mean(by_kind, axis=2), buildings, axis=1)
    own = tf.gather(surprises, _OWN_LAGS, axis=2)
    return tf.concat([loads, tf.stack([unit, *labels], axis=2), own, shared, past], axis=2)


def corrected(model: keras.Model, loads: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Return better forecasts [N, 4, B, H]. This hour's plug load and solar power are known."""
    rows = tf.reshape(rows, (-1, rows.shape[2]))
    misses = tf.reshape(rows[:, _UNIT, None] * model(_features(rows)), (-1, *loads.shape[1:]))
    known = (np.arange(4) >= 2)[:, None, None] & (np.arange(HORIZON) == 0)
    return tf.where(known, loads, tf.nn.relu(loads + misses))


class Teacher:
    """Keeps past situations, and fits the model to the loads that followed them."""

    def __init__(self, model: keras.Model, series: int):
        self._model = model
        self._past = _Past(max(_KEPT // series, 4 * HORIZON))
        self._optimizer = keras.optimizers.AdamW(2e-3, 1.0, use_ema=True, ema_momentum=0.98)
        self._optimizer.build(model.trainable_variables)
        self._fit = tf.function(self._steps, autograph=False, jit_compile=True)

    def add(self, rows: np.ndarray) -> None:
        """Keep an hour's situations. Of their past loads, only the newest are new."""
        self._past.hours.append(rows[:, : _PAST + 1].copy())

    def teach(self, random: np.random.Generator) -> None:
        kept = np.array(self._past.hours)
        # The unit is zero for a load that does not exist, and if the episode is a new one.
        counts = kept[..., _UNIT] > 0
        usable = np.argwhere(counts[HORIZON:-HORIZON] & counts[2 * HORIZON :])
        if len(usable):
            hour, series = np.split(random.choice(usable, (_STEPS, _BATCH)), 2, axis=2)
            hour, leads = hour + HORIZON, np.arange(HORIZON)
            past, came = (kept[hour + step, series, _PAST] for step in (-leads, leads + 1))
            self._fit(np.concatenate([kept[hour[..., 0], series[..., 0], :_PAST], past], 2), came)

    def parts(self) -> dict[str, object]:
        return {"past": self._past, "optimizer": self._optimizer}

    def _steps(self, rows: tf.Tensor, came: tf.Tensor) -> None:
        weights = self._model.trainable_variables
        misses = (came - rows[..., :HORIZON]) / rows[..., _UNIT, None]
        misses = tf.clip_by_value(misses, -_LARGEST_MISS, _LARGEST_MISS)

        def step(index: tf.Tensor) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                errors = self._model(_features(rows[index])) - misses[index]
                loss = tf.reduce_mean(_URGENCY * errors**2)
            self._optimizer.apply(tape.gradient(loss, weights))
            return [index + 1]

        tf.while_loop(lambda index: index < _STEPS, step, [0])
        self._optimizer.finalize_variable_values(weights)  # The average is the less noisy.


class _Past:
    def __init__(self, hours: int):
        self.hours: deque[np.ndarray] = deque(maxlen=hours)

    def snapshot(self) -> Arrays:
        return {"hours": np.array(self.hours, np.float32)}

    def restore(self, arrays: Arrays) -> None:
        self.hours = deque(arrays["hours"], self.hours.maxlen)


def _features(rows: tf.Tensor) -> tf.Tensor:
    widths = [HORIZON, 1, len(_LABELS), _SURPRISES, HORIZON]
    loads, unit, labels, surprises, past = tf.split(rows, widths, axis=1)
    shape = tf.math.divide_no_nan(loads, tf.reduce_mean(loads, 1, keepdims=True) + unit) - 1
    # How each hour went a day earlier, and the last two beside the coming one
    changes = tf.concat([past[:, ::-1] - loads, past[:, :2] - loads[:, :1]], axis=1)
    changes = tf.clip_by_value(
        tf.math.divide_no_nan(changes, unit), -_LARGEST_INPUT, _LARGEST_INPUT
    )
    labels = tf.cast(labels, tf.int32)
    one_hots = (tf.one_hot(labels[:, i], count) for i, count in enumerate(_LABELS))
    return tf.concat([shape, changes / 2, surprises / 2, *one_hots], axis=1)
