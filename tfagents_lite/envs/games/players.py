"""The players that need no network: a random one, and the user's function."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete

from tfagents_lite.core import entries
from tfagents_lite.core.kinds import brief, options_of
from tfagents_lite.envs.boundary.faults import shown
from tfagents_lite.envs.boundary.observations import find_mask
from tfagents_lite.envs.games.match import Turn
from tfagents_lite.errors import InputError


def at_random(turns: list[Turn]) -> Iterator[Any]:
    """Any legal action. It follows from the game's seed, so nothing need be stored."""
    for turn in turns:
        space, mask = _space_and_mask(turn)
        random, parts, first = np.random.default_rng(turn.seed), [], 0
        for _, part in entries.walk(space):
            chosen = []
            for count in options_of(part):
                legal = (
                    np.arange(count) if mask is None else mask[first : first + count].nonzero()[0]
                )
                chosen.append(legal[random.integers(len(legal))])
                first += count
            if chosen:
                value = np.reshape(chosen, part.shape) + part.start
            elif isinstance(part, Box):
                low, high = np.nan_to_num(part.low, neginf=-1), np.nan_to_num(part.high, posinf=1)
                value = random.uniform(low, np.maximum(low, high))
            else:
                value = random.integers(2, size=part.shape)
            parts.append(np.asarray(value, part.dtype)[()])
        yield entries.nest(space, parts)


class FunctionPlayer:
    """The function takes an observation and, if it has those parameters, `agent` and the mask."""

    def __init__(self, function: Callable[..., Any]):
        signature = inspect.signature(function)
        self._function, self._wanted = function, signature.parameters.keys() & _OFFERED
        try:
            signature.bind(None, **dict.fromkeys(self._wanted))
        except TypeError:
            raise InputError(
                f"The opponent must take an observation, and may take {' and '.join(_OFFERED)} "
                f"by name. This one takes {signature}."
            ) from None

    def __call__(self, turns: list[Turn]) -> Iterator[Any]:
        for turn in turns:
            space, mask = _space_and_mask(turn)
            offered = dict(zip(_OFFERED, (turn.seat, mask), strict=True))
            given = self._function(turn.view.observation, **{n: offered[n] for n in self._wanted})
            action = given
            if isinstance(space, Box):
                action = np.asarray(given, space.dtype)
            masked = isinstance(space, Discrete) and mask is not None
            if not space.contains(action) or (masked and not mask[int(action) - space.start]):
                raise InputError(
                    f"The opponent chose {shown(given)} for {turn.seat}, which is no legal action "
                    f"in {brief(space)}."
                )
            yield action


_OFFERED = ("agent", "action_mask")


def _space_and_mask(turn: Turn) -> tuple[Any, Any]:
    space = turn.match.game.env.action_space(turn.seat)
    mask = find_mask(turn.view.observation, turn.view.info, space)
    return space, None if mask is None else mask.ravel()
