"""RandomLake-v0: cross a frozen lake whose holes are drawn anew for each episode."""

from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Dict, Discrete, MultiBinary

from tfagents_lite.configs.settings import read_count
from tfagents_lite.envs.wrappers.sparse import limited
from tfagents_lite.errors import InputError

FROZEN = 0.75  # the chance of each cell but the start and the goal
GOAL_REWARD, HOLE_REWARD, STEP_REWARD = 20.0, -10.0, -1.0
TEST_SHARE = 8  # one map in so many is a test map
_LARGEST = 64
_COLOURS = np.uint8([(205, 228, 245), (20, 45, 90), (70, 170, 90), (225, 90, 50)])
_CELL_PIXELS = 40


class LakeRules:
    """What the Gymnasium environment and its twin share. Cells are numbered row by row."""

    def __init__(self, size: int, maps: str):
        self.size = size = read_count("size", size, at_least=2)
        if size > _LARGEST:
            raise InputError(f"size must be at most {_LARGEST}, got {size}.")
        if maps not in ("all", "train", "test") or (maps != "all" and size < 4):
            raise InputError(f"maps must be all, or from size 4 train or test, got {maps!r}.")
        self.maps, self.cells, self.goal = maps, size * size, size * size - 1
        self.observation_space = Dict(map=MultiBinary((size, size)), position=Discrete(self.cells))

        row, column = np.divmod(np.arange(self.cells)[:, None], size)
        row, column = row + np.array([0, 1, 0, -1]), column + np.array([-1, 0, 1, 0])
        self.moves = row.clip(0, size - 1) * size + column.clip(0, size - 1)  # [cell, action]
        # A map is a test map if the keys of its holes sum to a multiple of TEST_SHARE.
        self.keys = np.arange(self.cells) ** 3 % 11 + 1

    def __deepcopy__(self, memo: Any) -> "LakeRules":
        return self


class RandomLake(gym.Env):
    """From the top left to the bottom right, by the actions left, down, right and up."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, rules: LakeRules, render_mode: str | None = None):
        self._rules, self.render_mode = rules, render_mode
        self.observation_space, self.action_space = rules.observation_space, Discrete(4)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        rules, self._position = self._rules, 0
        while True:
            holes = self.np_random.random(rules.cells) >= FROZEN
            holes[[0, rules.goal]] = False
            for_tests = rules.keys[holes].sum() % TEST_SHARE == 0
            self._holes = holes.tobytes()
            if rules.maps in ("all", "test" if for_tests else "train") and 0 in self._distances():
                return self._observe(), {}

    def step(self, action: Any) -> Any:
        self._position = cell = int(self._rules.moves[self._position, action])
        arrived, fell = cell == self._rules.goal, bool(self._holes[cell])
        reward = GOAL_REWARD if arrived else HOLE_REWARD if fell else STEP_REWARD
        return self._observe(), reward, arrived or fell, False, {}

    def expert_action(self) -> int:
        """The first action that lies on a shortest path."""
        distances = self._distances()
        ahead = self._rules.moves[self._position].tolist()
        return int(np.argmin([distances.get(cell, self._rules.cells) for cell in ahead]))

    def render(self) -> Any:
        kinds = np.frombuffer(self._holes, np.uint8).copy()
        kinds[self._rules.goal], kinds[self._position] = 2, 3
        cells = _COLOURS[kinds].reshape(self._rules.size, -1, 3)
        tile = np.pad(np.ones((_CELL_PIXELS - 2,) * 2, np.uint8), 1)
        return np.kron(cells, tile[..., None])

    def _observe(self) -> dict[str, Any]:
        holes = np.frombuffer(self._holes, np.int8).reshape(self._rules.size, -1)
        return {"map": holes.copy(), "position": np.int64(self._position)}

    def _distances(self) -> dict[int, int]:
        """Steps to the goal from each cell that leads there, by breadth-first search."""
        moves, goal = self._rules.moves.tolist(), self._rules.goal
        distances, waiting = {goal: 0}, deque([goal])
        while waiting:
            cell = waiting.popleft()
            for neighbour in moves[cell]:
                if neighbour not in distances and not self._holes[neighbour]:
                    distances[neighbour] = distances[cell] + 1
                    waiting.append(neighbour)
        return distances


def make_lake(
    size: int = 5,
    sparse: bool = True,
    maps: str = "all",
    max_steps: int | None = None,
    render_mode: str | None = None,
) -> gym.Env:
    rules = LakeRules(size, maps)
    return limited(RandomLake(rules, render_mode), max_steps or rules.cells, sparse)


make_lake.metadata = RandomLake.metadata  # type: ignore[attr-defined]
