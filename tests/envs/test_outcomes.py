from types import SimpleNamespace

import pytest
from pettingzoo import ParallelEnv, make

from tfagents_lite.envs import lookup
from tfagents_lite.envs.games.game import Game
from tfagents_lite.envs.games.match import Match


class Paying(ParallelEnv):
    """One round, in which those who have a reward take part. It has no state afterwards."""

    def __init__(self, rewards):
        self.possible_agents = list(range(len(rewards)))
        self.rewards = {seat: x for seat, x in enumerate(rewards) if x is not None}

    def reset(self, seed=None, options=None):
        self.agents, self.world = list(self.rewards), SimpleNamespace(height=[1.0])
        return self.each(0), self.each({})

    def step(self, actions):
        self.agents, self.world = [], None
        return self.each(0), self.rewards, self.each(True), self.each(False), self.each({})

    def each(self, value):
        return dict.fromkeys(self.rewards, value)

    def state(self):
        return self.world.height


@pytest.mark.parametrize(
    ("rewards", "outcomes"),
    [
        ([1, 1, -1, -1], [1, 1, -1, -1]),
        ([0, 0, 0], [0, 0, 0]),
        ([3, 2, 1], [1, -1, -1]),
        ([-1, -2, None], [1, -1]),
    ],
)
def test_who_has_won(rewards, outcomes):
    match = Match(game := Game(Paying(rewards), with_state=True), seed=0)
    match.play(dict.fromkeys(game.waiting, 0))
    assert [match.outcome([seat]) for seat in range(len(outcomes))] == outcomes


def test_a_game_from_the_registry_has_the_name_of_its_module():
    name = lookup.preset_id(make, {"env_type": "aec", "id": "classic/tictactoe-v3"})
    assert name == "pettingzoo.classic.tictactoe_v3:env"
