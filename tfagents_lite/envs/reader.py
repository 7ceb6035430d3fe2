"""Copy what a Gymnasium environment returns into batched arrays, and check it on the way."""

from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from tfagents_lite.errors import InputError, TrainingError
from tfagents_lite.spaces import MASK, Spaces


def find_mask(observation: Any, info: dict[str, Any]) -> np.ndarray | None:
    """The mask in a Dict observation or in the info. A MultiDiscrete one may come in parts."""
    in_observation = isinstance(observation, dict) and MASK in observation
    mask = observation[MASK] if in_observation else info.get(MASK)
    if mask is None:
        return None
    return np.hstack(mask) if isinstance(mask, tuple | list) else np.asarray(mask)


class ObservationReader:
    """Fills one array for each input of the policy, in the order of `Spaces.inputs`."""

    def __init__(self, spaces: Spaces, num_envs: int):
        self._spaces = spaces
        self._names = list(spaces.inputs)
        self._plain = self._names == ["observation"] and not spaces.leaves["observation"].path
        self._forms = [
            ((num_envs, *spec.shape[1:]), spec.dtype.as_numpy_dtype)
            for spec in spaces.inputs.values()
        ]
        self._floats = [
            i for i, spec in enumerate(spaces.inputs.values()) if spec.dtype.is_floating
        ]
        self._ranges = [
            (i, space.start, space.start + (space.n if isinstance(space, Discrete) else space.nvec))
            for i, (_, space) in enumerate(spaces.leaves.values())
            if isinstance(space, Discrete | MultiDiscrete)
        ]

    def empty(self) -> list[np.ndarray]:
        return [np.zeros(shape, dtype) for shape, dtype in self._forms]

    def read(
        self, arrays: list[np.ndarray], row: int, observation: Any, info: dict[str, Any]
    ) -> None:
        values = [observation] if self._plain else self._take_apart(observation, info)
        for name, array, value in zip(self._names, arrays, values, strict=True):
            if np.shape(value) != array.shape[1:]:
                if np.size(value) != array[row].size:
                    raise InputError(
                        f"The environment gave {name} of shape {np.shape(value)} in place of "
                        f"{array.shape[1:]}. Make it agree with the environment's spaces."
                    )
                value = np.reshape(value, array.shape[1:])
            array[row] = value

    def check(self, arrays: list[np.ndarray]) -> None:
        for i in self._floats:
            if not np.isfinite(arrays[i]).all():
                raise TrainingError("The environment gave an observation that is NaN or infinite")
        for i, start, end in self._ranges:
            outside = (arrays[i] < start) | (arrays[i] >= end)
            if outside.any():
                raise TrainingError(
                    f"The environment gave {self._names[i]} {arrays[i][outside][0]}, "
                    "which is outside its space,"
                )

    def check_playable(self, arrays: list[np.ndarray], idle: set[int]) -> None:
        """Require a legal action in each environment that is about to act."""
        if self._spaces.mask_dtype:
            playable = self._spaces.playable(arrays[self._names.index(MASK)])
            if set(np.flatnonzero(~playable)) - idle:
                raise TrainingError("The environment gave an action mask with no legal action")

    def _take_apart(self, observation: Any, info: dict[str, Any]) -> list[Any]:
        mask = None
        if self._spaces.mask_dtype:
            mask = find_mask(observation, info)
            if mask is None:  # many environments give none with a final observation
                mask = np.ones(sum(self._spaces.choices))
        flat = self._spaces.flatten(observation, mask)
        return [flat[name] for name in self._names]
