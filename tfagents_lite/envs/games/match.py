"""One game from its start, kept in such a way that it can be played again."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfagents_lite.core import entries, seeds
from tfagents_lite.core.state import Arrays, within
from tfagents_lite.envs.games.game import Game, Seat, View
from tfagents_lite.envs.gym.pools import LONGEST_REPLAY


class Match:
    """`lineup` and `rival` are numbers, whose meaning is the caller's.

    Attributes:
        memories: The states of recurrent players, by agent.
    """

    def __init__(self, game: Game, seed: int, lineup: int = 0, rival: int = 0):
        self.game, self.seed, self.lineup, self.rival = game, seed, lineup, rival
        self.memories: dict[Seat, np.ndarray] = {}
        self.history: list[dict[Seat, Any]] = []
        self.turns = 0
        game.reset(seed)

    def play(self, actions: dict[Seat, Any]) -> None:
        if self.turns <= LONGEST_REPLAY:
            self.history.append(actions)
        self.turns += 1
        self.game.play(dict(actions))

    def outcome(self, side: Sequence[Seat]) -> int:
        """-1 if another agent's return is above the side's mean, 1 if one is below, and else 0.

        So partners who share the best return have all won. Ask this once the game is over.
        """
        own, side_seats, returns = self.mean_return(side), set(side), self.game.returns
        best, worst = (
            next((returns[seat] for seat in order if seat not in side_seats), own)
            for order in (reversed(self._ranking), self._ranking)
        )
        return -1 if best > own else int(worst < own)

    def mean_return(self, side: Sequence[Seat]) -> float:
        """Of those who took part."""
        returns = [self.game.returns[seat] for seat in side if self._took_part(seat)]
        return sum(returns) / max(len(returns), 1)

    @functools.cached_property
    def _ranking(self) -> list[Seat]:
        """An agent that never came counts only if it was paid, or if there is nobody else."""
        returns, seats = self.game.returns, self.game.env.possible_agents
        present = [seat for seat in seats if self._took_part(seat) or returns[seat]]
        return sorted(present if len(present) > 1 else seats, key=returns.__getitem__)

    def _took_part(self, seat: Seat) -> bool:
        return seat in self.game.views or bool(self.game.moves[seat])

    def as_arrays(self) -> Arrays:
        env, rows = self.game.env, defaultdict(list)
        for actions in self.history:
            for seat, action in actions.items():
                leaves = entries.walk(env.action_space(seat))
                rows[seat].append(np.hstack([np.ravel(x.of(action)) for x in leaves], dtype=float))
        place = {seat: i for i, seat in enumerate(env.possible_agents)}.__getitem__
        arrays = {f"actions/{place(seat)}": np.array(each) for seat, each in rows.items()}
        arrays |= {f"memories/{place(seat)}": each for seat, each in self.memories.items()}
        return arrays | {"match": np.array([self.seed, self.lineup, self.rival, self.turns])}

    @classmethod
    def played_again(cls, game: Game, arrays: Arrays) -> "Match | None":
        """None if the game takes another course."""
        *start, turns = arrays["match"].tolist()
        match, seats = cls(game, *start), game.env.possible_agents
        match.memories = {seats[int(i)]: x for i, x in within(arrays, "memories").items()}
        rows = {seats[int(i)]: list(x[::-1]) for i, x in within(arrays, "actions").items()}
        while match.turns < turns:
            if not (game.waiting and all(map(rows.get, game.waiting))):
                return None
            match.play({x: _action(game.env.action_space(x), rows[x].pop()) for x in game.waiting})
        return match


class Turn(NamedTuple):
    """An agent that is to move."""

    match: Match
    seat: Seat

    @property
    def view(self) -> View:
        return self.match.game.views[self.seat]

    @property
    def seed(self) -> int:
        return seeds.derive(self.match.seed, self.match.turns, str(self.seat))


Player = Callable[[list[Turn]], Iterable[Any]]  # gives an action for each


def decide(turns: Iterable[Turn], player_of: Callable[[Turn], Player]) -> dict[Turn, Any]:
    """Each player is asked once, for all its turns."""
    asked = defaultdict(list)
    for turn in turns:
        asked[player_of(turn)].append(turn)
    pairs = (zip(each, player(each), strict=True) for player, each in asked.items())
    return {turn: action for each in pairs for turn, action in each}


def _action(space: Any, row: np.ndarray) -> Any:
    parts = [leaf.space for leaf in entries.walk(space)]
    pieces = np.split(row, np.cumsum([math.prod(part.shape) for part in parts])[:-1])
    typed = (x.astype(p.dtype).reshape(p.shape)[()] for x, p in zip(pieces, parts, strict=True))
    return entries.nest(space, typed)
