"""Keras callbacks in a run: their batch hooks, and their state in its checkpoints."""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np

from tfagents_lite.core.state import Arrays, within
from tfagents_lite.training.algorithm import Algorithm
from tfagents_lite.training.run import Metrics

_BATCH_HOOKS = ("on_batch_begin", "on_batch_end", "on_train_batch_begin", "on_train_batch_end")
_PERIODS = {
    keras.callbacks.ModelCheckpoint: "save_freq",
    keras.callbacks.TensorBoard: "update_freq",
}
_NUMBERS = (bool, int, float, np.number, np.bool_)


class History(keras.callbacks.History):
    """What `fit` returns. `history` maps each column of metrics.csv to its values by epoch.

    Attributes:
        compile_seconds: Spent on tracing and compiling the loop.
        steps_per_second: Of training alone, without compilation, evaluation or checkpoints.
    """

    compile_seconds = 0.0
    steps_per_second = 0.0


class Callbacks(keras.callbacks.CallbackList):
    """An epoch is an evaluation period, and a batch is an update."""

    def __init__(self, agent: Algorithm, callbacks: Sequence[keras.callbacks.Callback]):
        self.history, self.given, self._batch = History(), list(callbacks), 0
        self.watching = any(map(_has_batch_hooks, callbacks))
        for callback in callbacks:
            if hasattr(callback, "set_agent"):
                callback.set_agent(agent)
        every = [*callbacks, self.history]
        super().__init__(every, model=agent.policy, verbose=0, epochs=None, steps=None)
        self._named, numbers = {}, collections.Counter[str]()
        for callback in callbacks:
            kind = f"{type(callback).__name__} {getattr(callback, 'monitor', '')}".strip()
            self._named[f"{kind} {numbers[kind]}".replace("/", " ")] = callback
            numbers[kind] += 1
        self._as_given = self._arrays()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._batch = 0
        super().on_epoch_begin(epoch, logs)

    def watch(self, update: Callable[[], Metrics]) -> bool:
        if self.watching:
            self.on_train_batch_begin(self._batch)
        metrics = update()
        if self.watching:
            self.on_train_batch_end(self._batch, dict(metrics))
            self._batch += 1
        return not self.model.stop_training

    def snapshot(self, earlier: Arrays) -> Arrays:
        """The numbers that they have changed, in this `fit` or an `earlier` one.

        The rest are their arguments, which the user may change when training goes on.
        """
        arrays = self._arrays()
        changed = [n for n, x in arrays.items() if not np.array_equal(x, self._as_given.get(n))]
        kept = set(map(_attribute_of, [*earlier, *changed]))
        return {name: array for name, array in arrays.items() if _attribute_of(name) in kept}

    def restore(self, arrays: Arrays) -> None:
        for name, callback in self._named.items():
            own = within(arrays, name)
            for attribute in {key.partition("/")[0] for key in own}:
                items = within(own, attribute)
                if attribute in own:
                    value = own[attribute] if own[attribute].ndim else own[attribute].item()
                elif "numbers" in items:
                    value = items["numbers"].tolist()
                else:
                    value = [items[str(number)] for number in range(len(items))]
                setattr(callback, attribute, value)

    def _arrays(self) -> Arrays:
        arrays = {}
        for name, callback in self._named.items():
            for attribute, value in vars(callback).items():
                path, items = f"{name}/{attribute}", value if type(value) is list else None
                if isinstance(value, _NUMBERS) or _is_array(value):
                    arrays[path] = np.array(value)
                elif items is not None and all(isinstance(item, _NUMBERS) for item in items):
                    arrays[f"{path}/numbers"] = np.array(items)
                elif items is not None and all(map(_is_array, items)):  # such as best weights
                    arrays |= {f"{path}/{i}": item.copy() for i, item in enumerate(items)}
        return arrays


def _attribute_of(path: str) -> tuple[str, ...]:
    return tuple(path.split("/")[:2])


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _has_batch_hooks(callback: keras.callbacks.Callback) -> bool:
    """Two of Keras's own have them even when they are set to act once an epoch."""
    idle = keras.callbacks.Callback
    for kind, period in _PERIODS.items():
        if isinstance(callback, kind) and getattr(callback, period) == "epoch":
            idle = kind
    methods = {name: getattr(getattr(callback, name), "__func__", None) for name in _BATCH_HOOKS}
    return any(method is not getattr(idle, name) for name, method in methods.items())
