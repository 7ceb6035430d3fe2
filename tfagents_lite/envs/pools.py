"""Ways to hold Gymnasium environments so that each can be reset and stepped by its index."""

import contextlib
import os
import pickle
import subprocess
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import cloudpickle
import gymnasium as gym

from tfagents_lite.errors import InputError, TrainingError, first_line

Start = tuple[Any, dict[str, Any]]  # observation, info
Step = tuple[Any, Any, Any, Any, dict[str, Any]]  # as Env.step returns it
INFO_KEYS = ("action_mask", "lives")  # all that is read from an info


class Pool(Protocol):
    num_envs: int
    observation_space: gym.Space
    action_space: gym.Space
    max_episode_steps: int | None
    resets_singly: bool  # whether one environment can be reset with a seed while others go on

    def reset(self, seeds: dict[int, int]) -> dict[int, Start]:
        """Reset the environments named: all of them, unless `resets_singly`."""

    def restart(self, seeds: dict[int, int]) -> dict[int, Start]:
        """Go on after episodes have ended. One left out of the result resets in its next step."""

    def step(self, actions: dict[int, Any]) -> dict[int, Step]: ...

    def assign(self, attributes: dict[int, tuple[str, Any]]) -> object:
        """Set a named attribute of each environment to a value."""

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

    def reset(self, seeds: dict[int, int]) -> dict[int, Start]:
        return {index: self.envs[index].reset(seed=seed) for index, seed in seeds.items()}

    restart = reset

    def step(self, actions: dict[int, Any]) -> dict[int, Step]:
        return {index: self.envs[index].step(action) for index, action in actions.items()}

    def assign(self, attributes: dict[int, tuple[str, Any]]) -> dict[int, Start]:
        for index, (name, value) in attributes.items():
            if not self.envs[index].set_wrapper_attr(name, value, force=False):
                raise InputError(f"The environment has no attribute named {name}.")
        return dict.fromkeys(attributes, (None, {}))  # a worker's reply needs this form

    def close(self) -> None:
        for env in self.envs:
            env.close()


class ProcessPool:
    """Environments dealt out to worker processes, which step at the same time.

    A worker is a fresh interpreter. A fork would inherit TensorFlow's threads and locks, and
    `multiprocessing` would run the user's script again in each.
    """

    resets_singly = True

    def __init__(self, makers: Sequence[Callable[[], gym.Env]], workers: int):
        self.num_envs = len(makers)
        count = min(workers, self.num_envs)
        try:
            shares = [cloudpickle.dumps(makers[worker::count]) for worker in range(count)]
        except (TypeError, pickle.PicklingError) as error:
            raise InputError(
                f"The environment cannot be sent to worker processes: {first_line(error)}. "
                "Pass an id, or a function that makes it."
            ) from None
        self._workers = [_start_worker() for _ in shares]
        self._stop_workers = weakref.finalize(self, _stop_workers, self._workers)
        replies = self._ask({worker: ("make", share) for worker, share in enumerate(shares)})
        self.observation_space, self.action_space, self.max_episode_steps = replies[0]

    def reset(self, seeds: dict[int, int]) -> dict[int, Start]:
        return self._spread("reset", seeds)

    restart = reset

    def step(self, actions: dict[int, Any]) -> dict[int, Step]:
        return self._spread("step", actions)

    def assign(self, attributes: dict[int, tuple[str, Any]]) -> None:
        self._spread("assign", attributes)

    def close(self) -> None:
        self._stop_workers()

    def _spread(self, method: str, arguments: dict[int, Any]) -> dict[int, Any]:
        count = len(self._workers)
        shares: dict[int, dict[int, Any]] = {}
        for index, argument in arguments.items():
            shares.setdefault(index % count, {})[index // count] = argument
        replies = self._ask({worker: (method, share) for worker, share in shares.items()})
        return {index: replies[index % count][index // count] for index in arguments}

    def _ask(self, requests: dict[int, tuple[str, Any]]) -> dict[int, Any]:
        replies = {}
        try:
            for worker, request in requests.items():
                pickle.dump(request, self._workers[worker].stdin)
                self._workers[worker].stdin.flush()
            for worker in requests:
                replies[worker] = pickle.load(self._workers[worker].stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            code = self._workers[worker].wait()
            raise TrainingError(f"Environment worker {worker} died with exit code {code}") from None
        for reply in replies.values():
            if isinstance(reply, BaseException):
                raise reply
        return replies


def _start_worker() -> Any:
    return subprocess.Popen(
        [sys.executable, "-m", "tfagents_lite.envs.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )


def _stop_workers(workers: list[Any]) -> None:
    for worker in workers:
        with contextlib.suppress(OSError):
            worker.stdin.close()  # a worker ends when its input does
    for worker in workers:
        try:
            worker.wait(timeout=5)
        except subprocess.TimeoutExpired:
            worker.kill()
        worker.stdout.close()


def time_limit(env: gym.Env) -> int | None:
    if env.spec is not None and env.spec.max_episode_steps:
        return env.spec.max_episode_steps
    while isinstance(env, gym.Wrapper):  # an environment that was not registered has no spec
        if isinstance(env, gym.wrappers.TimeLimit):
            return env._max_episode_steps
        env = env.env
    return None
