"""Who plays the agents that are not learning: a given player, or the policy's own past."""

import functools
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfagents_lite.core import seeds
from tfagents_lite.core.state import Arrays
from tfagents_lite.envs.games.match import Player
from tfagents_lite.envs.games.players import at_random
from tfagents_lite.envs.games.seating import Seating
from tfagents_lite.policies.players import PolicyPlayer
from tfagents_lite.policies.policy import Policy

_PRESENT, _RANDOM = -1, 0  # a past policy's number is the step at which it was kept
_SHARES = {_PRESENT: 0.5, _RANDOM: 0.1}  # of games; the past has the rest
_STEPS_WITH_ONE = 1_000  # past policies take turns, so that a step asks few networks
_RATING_STEP, _TENFOLD_ODDS = 2.0, 400.0


class Fixed:
    """The given `opponent`. See `Others`. Until `join`, the policy's moves are random."""

    def __init__(self, opponent: Player):
        self._opponent = opponent
        self.teammate: Player = at_random

    def join(self, policy: Policy, seating: Seating) -> None:
        self._policy = policy
        self.teammate = self._player = PolicyPlayer(
            policy, seating, seating.identifies, sample=True
        )

    def draw(self, seed: int) -> int:
        return 0

    def rival(self, number: int) -> Player:
        return self._opponent

    def after_step(self, step: int, outcomes: list[tuple[int, int]]) -> None:
        pass

    def figures(self) -> dict[str, float]:
        return {}

    def snapshot(self) -> Arrays:
        return {}

    def restore(self, arrays: Arrays) -> None:
        pass


class _Past(NamedTuple):
    weights: list[tf.Tensor]
    rating: float
    player: Player


class SelfPlay(Fixed):
    """The present policy, its latest `size` copies, and a random player.

    That one keeps odd positions in the data, and fixes the zero of the Elo rating. A copy keeps
    the rating that the policy had when it was made.
    """

    def __init__(self, size: int, every: int):
        super().__init__(at_random)
        self._size, self._every = size, every
        self._past: dict[int, _Past] = {}
        self._step, self._rating = 0, 0.0

    def draw(self, seed: int) -> int:
        chance = seeds.derive(seed, "rival") / 2**31
        for number, share in _SHARES.items():
            if (chance := chance - share) < 0:
                return number
        numbers = list(self._past) or [_RANDOM]
        return numbers[seeds.derive(self._step // _STEPS_WITH_ONE) % len(numbers)]

    def rival(self, number: int) -> Player:
        if number in self._past:
            return self._past[number].player
        return at_random if number == _RANDOM else self.teammate

    def after_step(self, step: int, outcomes: list[tuple[int, int]]) -> None:
        for number, outcome in outcomes:
            if number == _RANDOM or number in self._past:
                theirs = self._past[number].rating if number else 0.0
                expected = 1 / (1 + 10 ** ((theirs - self._rating) / _TENFOLD_ODDS))
                self._rating += _RATING_STEP * ((outcome + 1) / 2 - expected)
        if step // self._every > self._step // self._every:
            self._keep(step, [v.numpy() for v in self._policy.variables], self._rating)
            self._past = dict(list(self._past.items())[-self._size :])
        self._step = step

    def figures(self) -> dict[str, float]:
        return {"rating": self._rating}

    def snapshot(self) -> Arrays:
        ratings = [past.rating for past in self._past.values()]
        arrays = {"steps": np.array([*self._past, self._step])}
        arrays["ratings"] = np.array([*ratings, self._rating])
        for step, past in self._past.items():
            arrays |= {f"{step}/{i}": weight.numpy() for i, weight in enumerate(past.weights)}
        return arrays

    def restore(self, arrays: Arrays) -> None:
        *steps, self._step = arrays["steps"].tolist()
        *ratings, self._rating = arrays["ratings"].tolist()
        self._past, places = {}, range(len(self._policy.variables))
        for step, rating in zip(steps, ratings, strict=True):
            self._keep(step, [arrays[f"{step}/{i}"] for i in places], rating)

    def _keep(self, step: int, arrays: list[np.ndarray], rating: float) -> None:
        weights = list(map(tf.constant, arrays))
        self._past[step] = _Past(weights, rating, functools.partial(self._player, weights=weights))
