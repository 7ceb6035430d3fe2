"""Which agents of a game learn, and who plays the rest."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from gymnasium.spaces import Dict, Discrete

from tfagents_lite.configs.base import Config
from tfagents_lite.core.kinds import brief
from tfagents_lite.core.stored_spaces import describe
from tfagents_lite.envs.games.game import Seat, takes_turns
from tfagents_lite.errors import InputError

AGENT_ID = "agent_id"


class Seating:
    """The `team` shares the policy, and the other agents are its rivals.

    If the team is everybody and there is an opponent or self-play, each agent has a game in turn
    against all the others.

    Attributes:
        sides: For each kind of game, the agents that the policy plays.
        lineups: For each kind of training game, the agents that it learns from, and their side.
    """

    def __init__(self, env: Any, config: Config):
        if not getattr(env, "possible_agents", None):
            raise InputError("A PettingZoo environment must list its possible_agents.")
        self._env, self.seats = env, list(env.possible_agents)
        self.identifies, self.in_turns = config.agent_id, takes_turns(env)
        self.team = self._team(config.train_agents)
        self._places, team = {seat: i for i, seat in enumerate(self.seats)}, set(self.team)
        others = [seat for seat in self.seats if seat not in team]
        self_play, opponent = config.self_play, config.opponent
        if self_play and (unlike := [x for x in others if not self._alike(x, self.team[0])]):
            raise InputError(
                f"self_play needs agents with the same spaces, and {self._contrast(unlike[0])}. "
                "Train each side in turn, with the other's run as the opponent."
            )
        if others and not (self_play or opponent):
            unlike = [x for x in others if not self._alike(x, self.team[0])]
            why = f", since {self._contrast(unlike[0])}" if unlike else ""
            raise InputError(
                f"One policy is trained at a time, and it does not play {_listed(others)}{why}. "
                "Give an opponent for those: random, a run or a function. train_agents chooses "
                "who learns."
            )
        rotates = not others and bool(self_play or opponent)
        if rotates and len(self.seats) < 2:
            raise InputError("self_play and opponent need two agents or more. Drop them.")
        self.sides = [(seat,) for seat in self.team] if rotates else [tuple(self.team)]
        self.rivals = self.seats if rotates else others
        # In turns, only one agent's step can be finished before the policy is asked again.
        self.lineups = [
            (learners, side)
            for side in self.sides
            for learners in ([(seat,) for seat in side] if self.in_turns else [side])
        ]
        self.observation_space = self.observed_by(self.team[0], self.identifies)
        self.action_space = env.action_space(self.team[0])

    def observed_by(self, seat: Seat, identified: bool) -> Any:
        space = self._env.observation_space(seat)
        if not identified:
            return space
        entries = list(space.items()) if isinstance(space, Dict) else [("observation", space)]
        if AGENT_ID in dict(entries):
            raise InputError(f"The observation has an entry {AGENT_ID} already. Drop the setting.")
        return Dict([*entries, (AGENT_ID, Discrete(len(self.seats)))])

    def identified(self, observation: Any, seat: Seat) -> dict[str, Any]:
        nested = isinstance(self._env.observation_space(seat), Dict)
        entries = dict(observation) if nested else {"observation": observation}
        return entries | {AGENT_ID: self._places[seat]}

    def _team(self, patterns: Sequence[str]) -> list[Seat]:
        def named(seat: Seat, pattern: str) -> bool:
            return str(seat) == pattern or fnmatchcase(str(seat), pattern)

        for pattern in patterns:
            if not any(named(seat, pattern) for seat in self.seats):
                raise InputError(
                    f"train_agents names {pattern}. Choose from {_listed(self.seats)}."
                )
        if not patterns:
            return [seat for seat in self.seats if self._alike(seat, self.seats[0])]
        self.team = [seat for seat in self.seats if any(named(seat, x) for x in patterns)]
        for seat in self.team:
            if not self._alike(seat, self.team[0]):
                raise InputError(
                    f"train_agents share one policy, but {self._contrast(seat)}. Train one kind "
                    "at a time."
                )
        return self.team

    def _spaces(self, seat: Seat) -> tuple[Any, Any]:
        return self._env.observation_space(seat), self._env.action_space(seat)

    def _alike(self, one: Seat, other: Seat) -> bool:
        pairs = zip(self._spaces(one), self._spaces(other), strict=True)
        return all(ours == theirs or describe(ours) == describe(theirs) for ours, theirs in pairs)

    def _contrast(self, seat: Seat) -> str:
        ours, theirs = (" and ".join(map(brief, self._spaces(x))) for x in (self.team[0], seat))
        return f"{self.team[0]} has {ours}, where {seat} has {theirs}"


def _listed(seats: Sequence[Seat]) -> str:
    return ", ".join(map(str, seats[:8])) + (" and more" if len(seats) > 8 else "")
