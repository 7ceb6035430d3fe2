"""Ways to hold Gymnasium environments so that each can be reset and stepped by its index."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import gymnasium as gym

from tfagents_lite.backend.gym_internals import limit_of
from tfagents_lite.envs.boundary.steps import Start, Step, read_start
from tfagents_lite.envs.wrappers.reporting import SCORE
from tfagents_lite.errors import InputError

INFO_KEYS = ("action_mask", "lives", SCORE)  # all that is read from an info, but for numbers
LONGEST_REPLAY = 100_000  # steps; without a bound, an endless episode would fill the memory

Seeds = Mapping[int, int | None]  # with None, an environment's generator goes on


class Pool(Protocol):
    num_envs: int
    observation_space: gym.Space
    action_space: gym.Space
    max_episode_steps: int | None
    resets_singly: bool  # whether one environment can be seeded, or rest, while others go on

    def reset(self, seeds: Seeds) -> dict[int, Start]:
        """Reset the environments named: all of them, unless `resets_singly`."""

    def restart(self, seeds: Seeds) -> dict[int, Start]:
        """Go on after episodes have ended. One left out of the result resets in its next step."""

    def step(self, actions: dict[int, Any]) -> dict[int, Step]: ...

    def assign(self, attributes: dict[int, tuple[str, Any]]) -> object:
        """Set a named attribute of each environment to a value."""

    def visit(self, functions: dict[int, Callable[[Any], Any]]) -> dict[int, Any]:
        """Call a function with each environment that can be reached. A vector counts as one."""

    def close(self) -> None: ...


class LocalPool:
    """Environments in this process."""

    resets_singly = True

    def __init__(self, envs: Sequence[gym.Env]):
        self.envs = envs
        self.num_envs = len(envs)
        self.observation_space = envs[0].observation_space
        self.action_space = envs[0].action_space
        self.max_episode_steps = time_limit(envs[0])

    def reset(self, seeds: Seeds) -> dict[int, Start]:
        return {i: read_start(self.envs[i].reset(seed=seed)) for i, seed in seeds.items()}

    restart = reset

    def step(self, actions: dict[int, Any]) -> dict[int, Step]:
        return {index: self.envs[index].step(action) for index, action in actions.items()}

    def assign(self, attributes: dict[int, tuple[str, Any]]) -> dict[int, None]:
        for index, (name, value) in attributes.items():
            if not self.envs[index].set_wrapper_attr(name, value, force=False):
                raise no_attribute(name)
        return dict.fromkeys(attributes)

    def visit(self, functions: dict[int, Callable[[Any], Any]]) -> dict[int, Any]:
        return {index: function(self.envs[index]) for index, function in functions.items()}

    def close(self) -> None:
        for env in self.envs:
            with contextlib.suppress(SystemExit):  # as often follows pygame.quit()
                env.close()


def no_attribute(name: str) -> InputError:
    return InputError(f"The environment has no attribute named {name}.")


def time_limit(env: gym.Env) -> int | None:
    if env.spec is not None and env.spec.max_episode_steps:
        return env.spec.max_episode_steps
    while isinstance(env, gym.Wrapper):  # an environment that was not registered has no spec
        if isinstance(env, gym.wrappers.TimeLimit):
            return limit_of(env)
        env = env.env
    return None
