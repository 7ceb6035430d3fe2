"""A point in a maze, and a log in which no episode goes from the start to the goal.

    python examples/maze.py

Offline learning joins the pieces into the whole way, which cloning cannot.
"""

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium.spaces import Box, Discrete

import tfagents_lite as tfl

LAYOUT = ["S..#...", "##.#.#.", "...#.#.", ".#...#G", ".#.####", "......."]
MOVES = np.float32([[0, 1], [1, 0], [0, -1], [-1, 0]])
FREE = [(y, x) for y, row in enumerate(LAYOUT) for x, cell in enumerate(row) if cell != "#"]
START, GOAL = (next(at for at in FREE if LAYOUT[at[0]][at[1]] == mark) for mark in "SG")
STRIDE = 0.5  # of a cell, so the goal is some 30 steps from the start


def cell_of(position):
    return tuple(np.rint(position).astype(int).tolist())


class Maze(gym.Env):
    """Pays 1 at the goal. An action is one of four directions, or if `continuous` a velocity."""

    observation_space = Box(-1, 7, (2,))

    def __init__(self, continuous=False):
        self.continuous = continuous
        self.action_space = Box(-1, 1, (2,)) if continuous else Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = np.float32((options or {}).get("cell", START) + self._noise(0.3))
        self.steps = 0
        return self.position, {}

    def step(self, action):
        move = STRIDE * (action if self.continuous else MOVES[action]) + self._noise(0.05)
        for along_one_axis in np.diag(move):  # so that it slides along a wall
            if cell_of(moved := np.float32(self.position + along_one_axis)) in FREE:
                self.position = moved
        self.steps, arrived = self.steps + 1, cell_of(self.position) == GOAL
        return self.position, float(arrived), arrived, self.steps == 100, {"is_success": arrived}

    def _noise(self, size):
        return self.np_random.uniform(-size, size, 2)


def short_walks(continuous=False, episodes=3_000, steps=10, seed=0):
    """Each begins anywhere, and is a random walk over cells that turns back only at a dead end."""
    env, random, rows = Maze(continuous), np.random.default_rng(seed), []
    starts = [cell for cell in FREE if cell != GOAL]
    for episode in range(episodes):
        aim = before = starts[random.integers(len(starts))]
        seen, _ = env.reset(seed=int(random.integers(2**31)), options={"cell": aim})
        for step in range(steps):
            if cell_of(seen) == aim:
                near = [cell for cell in map(cell_of, aim + MOVES) if cell in FREE]
                onward = [cell for cell in near if cell != before] or near
                before, aim = aim, onward[random.integers(len(onward))]
            heading = (aim - seen) / np.abs(aim - seen).max() + random.normal(0, 0.4, 2)
            action = np.clip(heading, -1, 1) if continuous else np.argmax(MOVES @ heading)
            reached, reward, terminated, *_ = env.step(action)
            rows.append((episode, step, seen, action, reward, reached, terminated))
            seen = reached
            if terminated:
                break
    names = ["episode", "step", "observation", "action", "reward", "next_observation", "terminated"]
    return pd.DataFrame(rows, columns=names)


if __name__ == "__main__":
    log = short_walks()
    for agent in (tfl.Clone(Maze, data=log), tfl.IQL(Maze, data=log, steps=10_000)):
        agent.fit(verbose=False)
        print(type(agent).__name__, "reaches the goal:", agent.evaluate(100).success_rate)
