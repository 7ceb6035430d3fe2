"""The graph's side of environments that step in Python: actions go out, and a packet comes back."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfagents_lite.backend import ffi
from tfagents_lite.backend.graphs import only_if
from tfagents_lite.core.spaces import Observation, Spaces
from tfagents_lite.core.state import Arrays
from tfagents_lite.core.tensors import counter
from tfagents_lite.envs.batch import Episode, Outcome, Take
from tfagents_lite.envs.boundary.faults import located
from tfagents_lite.envs.boundary.observations import ObservationReader
from tfagents_lite.envs.gym.packet import ActionRows, Packet


class Bridge(abc.ABC):
    """The part of an `EnvBatch` that knows no environment. A subclass's `_step` fills the packet.

    `extras` are more entries of the observation, which are no inputs of the policy. `stored`
    are keys of the info.
    """

    compiled = stepping = False
    callback: Any
    _finished: list[Episode]
    _error: BaseException | None

    def __init__(
        self,
        spaces: Spaces,
        count: int,
        use_mask: bool,
        count_lives: bool = False,
        extras: Mapping[str, tf.TensorSpec] | None = None,
        stored: Sequence[str] = (),
    ):
        self.spaces, self.num_envs, self._count_lives = spaces, count, count_lives
        self._actions, self._specs = ActionRows(spaces), {**spaces.inputs, **(extras or {})}
        forms = [((count, *x.shape[1:]), x.dtype.as_numpy_dtype) for x in self._specs.values()]
        others = [((count,), np.float64), *[((count,), np.bool_)] * 4, ((), np.int64)]
        self._packet = Packet([*forms, *forms, *[((count,), np.float32)] * len(stored), *others])
        *arrays, rewards, terminated, truncated, valid, lost, ended = self._packet.arrays
        observations, infos = arrays[: 2 * len(forms)], arrays[2 * len(forms) :]
        self._stored = dict(zip(stored, infos, strict=True))
        self._ended, self._life_lost = ended, lost
        # Single items are quicker to write through a memoryview than through NumPy.
        views: list[Any] = [array.data for array in (rewards, terminated, truncated, valid)]
        self._rewards, self._terminated, self._truncated, self._valid = views
        # They differ where an episode has just ended.
        self._all_reached, self._all_current = (
            observations[: len(forms)],
            observations[len(forms) :],
        )
        self._reached, self._current = (
            ObservationReader(spaces, arrays[: len(spaces.inputs)], use_mask)
            for arrays in (self._all_reached, self._all_current)
        )

        truncated[:], ended[()] = True, -1
        self._failure = self._packet.bytes.copy()  # a step that is not valid, and holds no NaN
        self.callback = ffi.Callback(self._answer, self._failure.tobytes())

        self._observation = [tf.Variable(tf.zeros(*form), trainable=False) for form in forms]
        self.ended = counter()
        self.healthy = tf.Variable(True, trainable=False)

    @abc.abstractmethod
    def _step(self, played: bytes, step: int, scoring: bool) -> None:
        """Apply these rows of actions, add to `_finished`, and write the packet's arrays."""

    @abc.abstractmethod
    def _way_back(self) -> Callable[[], None]:
        """A function that brings the open episodes' records back to how they are now."""

    def observation(self) -> Observation:
        return self._named(list(map(tf.convert_to_tensor, self._observation)))

    def step(self, action: tf.Tensor, step: tf.Tensor, *, scoring: bool = False) -> Outcome:
        return self._outcome(self._call(action, step, xla=False, scoring=scoring))

    def step_then(self, action: tf.Tensor, step: tf.Tensor, take: Take, *, xla: bool) -> None:
        packed = self._call(action, step, xla=xla, scoring=False)
        # Unpacked in there: given many arrays at once, XLA hands their work to other threads.
        only_if(self.healthy, lambda: take(self._outcome(packed)))

    def take_episodes(self) -> list[Episode]:
        episodes, self._finished = self._finished, []
        self.ended.assign(0)
        return episodes

    def raise_fault(self, where: str) -> None:
        if self._error is not None:
            raise located(self._error, where)

    def fail(self, error: BaseException) -> None:
        self._error = error

    def _call(self, action: Any, step: tf.Tensor, *, xla: bool, scoring: bool) -> tf.Tensor:
        action = self._actions.packed(action, self.num_envs)
        if xla:
            packed = self.callback(action, step)
        else:
            packed = tf.numpy_function(
                lambda a, s: self._guarded(a.tobytes(), s, scoring).copy(), [action, step], tf.uint8
            )
        self.healthy.assign(self.ended.assign(self._packet.unpack(packed)[-1]) >= 0)
        return packed

    def _outcome(self, packed: tf.Tensor) -> Outcome:
        *arrays, reward, terminated, truncated, valid, lost, _ = self._packet.unpack(packed)
        count = len(self._observation)
        observations, info = arrays[: 2 * count], arrays[2 * count :]
        for variable, value in zip(self._observation, observations[count:], strict=True):
            variable.assign(value)
        reached, lost = self._named(observations[:count]), lost if self._count_lives else None
        return Outcome(
            reward,
            reached,
            terminated,
            truncated,
            valid,
            lost,
            dict(zip(self._stored, info, strict=True)),
        )

    def _named(self, values: list[tf.Tensor]) -> Observation:
        return dict(zip(self._specs, values, strict=True))

    def _publish(self) -> None:
        """Hand the current observations to the graph, from between its calls."""
        for variable, array in zip(self._observation, self._all_current, strict=True):
            variable.assign(array.copy())
        self.ended.assign(0)
        self.healthy.assign(True)

    def _published(self) -> Arrays:
        return {f"observation/{i}": v.numpy() for i, v in enumerate(self._observation)}

    def _answer(self, actions: bytes, step: int) -> bytes:
        return self._guarded(actions, step).tobytes()

    def _guarded(self, actions: bytes, step: Any, scoring: bool = False) -> np.ndarray:
        """Keep an exception for `raise_fault`, since TensorFlow would turn it into its own."""
        if self._error is None:
            go_back, finished = self._way_back(), len(self._finished)
            try:
                self.stepping = True
                self._step(actions, int(step), scoring)
            except BaseException as error:
                self._error = error
                go_back()
                del self._finished[finished:]
            self.stepping = False
        return self._packet.bytes if self._error is None else self._failure
