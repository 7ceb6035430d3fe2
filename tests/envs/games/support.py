import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv, ParallelEnv


class Duel(AECEnv):
    """Each player moves once, and sees whose turn it is.

    The first earns 1 for its action 1. The second's move then moves 2 from the first to itself,
    or 3 if it plays 1. With `ending` truncated, both are shown the first position again.
    """

    metadata = {"name": "duel"}  # noqa: RUF012

    def __init__(self, ending="terminations"):
        self.possible_agents, self._ending = ["first", "second"], ending

    def observation_space(self, agent):
        return Box(0, 1, (2,))

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection = self.possible_agents[:], "first"
        self.rewards, self._cumulative_rewards = (dict.fromkeys(self.agents, 0) for _ in range(2))
        self.terminations, self.truncations = (dict.fromkeys(self.agents, False) for _ in range(2))
        self.infos = {x: {} for x in self.agents}

    def observe(self, agent):
        return np.float32([agent == "first", agent == "second"])

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            return self._was_dead_step(action)
        self._cumulative_rewards[mover] = 0
        if mover == "first":
            self.rewards, self.agent_selection = {"first": action, "second": 0}, "second"
        else:
            self.rewards = {"first": -2 - action, "second": 2 + action}
            self.agent_selection = "first"
            setattr(self, self._ending, dict.fromkeys(self.agents, True))
        return self._accumulate_rewards()


class Shifts(ParallelEnv):
    """Agent n works from step 2n for three steps, and is paid n + 1 whenever it plays n % 2."""

    metadata = {"name": "shifts"}  # noqa: RUF012

    def __init__(self, blind=False, fails_at=None):
        self.possible_agents, self._blind, self._fails_at = ["a0", "a1", "a2"], blind, fails_at
        self._steps = 0

    def observation_space(self, agent):
        return Box(0, 9, (2,))

    def action_space(self, agent):
        return Discrete(2)

    def reset(self, seed=None, options=None):
        self.time, self.agents = 0, ["a0"]
        self.secret = np.random.default_rng(seed).integers(2)
        return self._seen(self.agents), {"a0": {}}

    def state(self):
        return np.float32([self.time, 1000 + self.secret])

    def step(self, actions):
        assert sorted(actions) == self.agents
        self.time, self._steps = self.time + 1, self._steps + 1
        if self._steps == self._fails_at:
            raise OSError("The line is down.")
        self.agents = [f"a{n}" for n in range(3) if 2 * n <= self.time < 2 * n + 3]
        shown = sorted({*actions, *self.agents})
        rewards = {x: self._pay(int(x[1]), actions.get(x)) for x in shown}
        left = {x: x not in self.agents for x in shown}
        return self._seen(shown), rewards, left, dict.fromkeys(shown, False), {x: {} for x in shown}

    def _pay(self, n, action):
        return (n + 1) * (action == n % 2)

    def _seen(self, agents):
        return {x: np.float32([0, 0] if self._blind else [int(x[1]), self.time]) for x in agents}


class Secret(Shifts):
    """Each step pays the secret, which only state() shows."""

    def _pay(self, n, action):
        return 0 if action is None else self.secret


def first_legal(observation):
    return int(np.flatnonzero(observation["action_mask"])[0])
