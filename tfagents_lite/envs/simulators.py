"""Look ahead in copies of environments, without disturbing the live ones."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np
import tensorflow as tf

from tfagents_lite.core.spaces import Spaces
from tfagents_lite.core.state import Arrays
from tfagents_lite.envs.boundary.observations import ObservationReader
from tfagents_lite.envs.boundary.steps import read_step
from tfagents_lite.envs.copying import copy_quickly, layers_of, require_branchable
from tfagents_lite.envs.wrappers.reporting import MaskReporter, reporting
from tfagents_lite.envs.wrappers.video import Filmed

_FIXED = ("observation_space", "action_space", "metadata", "spec", "cached_spec", "saved_kwargs")
# Wrappers that change nothing, and so need not be copied
_ONLOOKERS = (gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker, Filmed)


class Branch(NamedTuple):
    """All of one environment's state, and how many steps its episode has had."""

    state: Any
    steps: int


class Moved(NamedTuple):
    branches: list[Branch]
    observation: Arrays
    reward: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Simulator(Protocol):
    """Copies draw their own random numbers, so nobody learns what the live one will draw."""

    def roots(self, indices: Sequence[int], seed: int) -> list[Branch]:
        """Where these live environments are now. `seed` seeds the steps that follow."""

    def step(self, branches: Sequence[Branch], actions: np.ndarray, spend: bool = False) -> Moved:
        """Take the environment's actions. With `spend`, the branches given may be used up."""


class GymSimulator:
    """Steps deep copies of Gymnasium environments. `lengths` gives their episodes' steps."""

    def __init__(
        self,
        envs: Sequence[gym.Env],
        spaces: Spaces,
        limit: int | None = None,
        lengths: Callable[[int], int] = lambda _: 0,
    ):
        self._envs, self._use_mask = envs, bool(spaces.mask_dtype)
        self._reader = functools.cache(functools.partial(ObservationReader.of_size, spaces))
        self._lengths = lengths
        require_branchable(_bare(envs[0]))
        self._limit = limit or np.inf

    def roots(self, indices: Sequence[int], seed: int) -> list[Branch]:
        random = np.random.default_rng(seed)
        self._shared: dict[int, Any] = {id(random): random}  # what a copy need not have anew
        roots = []
        for index in indices:
            env = reporting(_bare(self._envs[index]), self._use_mask)
            self._shared[id(env.unwrapped.np_random)] = random
            for layer in layers_of(env):
                for name, part in vars(layer).items():
                    self._share(name.lstrip("_"), part, random)
            root = self._copy(env)
            root.unwrapped.render_mode = None
            roots.append(Branch(root, self._lengths(index)))
        return roots

    def step(self, branches: Sequence[Branch], actions: np.ndarray, spend: bool = False) -> Moved:
        moved, outcomes, reader = [], [], self._reader(len(branches))
        for row, ((env, steps), action) in enumerate(zip(branches, actions, strict=True)):
            env = env if spend else self._copy(env)
            observation, reward, terminated, truncated, info = read_step(env.step(action))
            truncated = truncated or steps + 1 >= self._limit
            reader.read(row, observation, info, terminated or truncated)
            moved.append(Branch(env, steps + 1))
            outcomes.append((reward, terminated, truncated))
        reader.check()
        batch = {name: array.copy() for name, array in reader.named.items()}
        reward, terminated, truncated = np.array(outcomes, np.float64).T
        return Moved(moved, batch, reward, terminated != 0, truncated != 0)

    def _share(self, name: str, part: Any, random: np.random.Generator) -> None:
        """Say what stands for one attribute in all the copies of this search."""
        if isinstance(part, np.random.Generator):
            stand_in: Any = random
        elif isinstance(part, gym.Space) and name == "action_space":  # an opponent may sample it
            stand_in = copy.deepcopy(part)
            stand_in.seed(int(random.integers(2**31)))
        elif type(part).__module__.startswith("pygame"):
            stand_in = None
        elif name in _FIXED:
            stand_in = part
        else:
            return
        self._shared |= {id(part): stand_in, id(stand_in): stand_in}

    def _copy(self, env: gym.Env) -> gym.Env:
        return copy_quickly(env, dict(self._shared))


class CompiledSimulator:
    """Steps rows of a compiled environment's state, in batches padded to a power of two."""

    def __init__(
        self,
        live: Callable[[], tuple[Any, np.ndarray]],
        step: Callable[..., Any],
        limit: int | None,
    ):
        self._live, self._limit = live, limit or np.inf
        self._step = tf.function(step, autograph=False)
        self._graphs: dict[int, Any] = {}

    def roots(self, indices: Sequence[int], seed: int) -> list[Branch]:
        self._structure, lengths = self._live()
        self._seed = np.int32([seed, 0])
        leaves = [leaf.numpy() for leaf in tf.nest.flatten(self._structure)]
        return [Branch([leaf[i] for leaf in leaves], int(lengths[i])) for i in indices]

    def step(self, branches: Sequence[Branch], actions: np.ndarray, spend: bool = False) -> Moved:
        count = len(branches)
        rows = np.arange(max(32, 1 << (count - 1).bit_length())) % count
        leaves = zip(*(branch.state for branch in branches), strict=True)
        state = tf.nest.pack_sequence_as(self._structure, [np.array(x)[rows] for x in leaves])
        self._seed[1] += 1
        arguments = tf.nest.map_structure(tf.constant, (state, actions[rows], self._seed))
        if len(rows) not in self._graphs:
            self._graphs[len(rows)] = self._step.get_concrete_function(*arguments)
        results = self._graphs[len(rows)](*arguments)
        state, observation, reward, terminated = tf.nest.map_structure(
            lambda x: x.numpy()[:count], results
        )
        steps = np.array([branch.steps for branch in branches]) + 1
        moved = list(map(Branch, zip(*tf.nest.flatten(state), strict=True), steps.tolist()))
        return Moved(moved, observation, reward, terminated, steps >= self._limit)


def _bare(env: gym.Env) -> gym.Env:
    return _bare(env.env) if isinstance(env, (*_ONLOOKERS, MaskReporter)) else env
