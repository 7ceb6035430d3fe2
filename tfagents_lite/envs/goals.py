"""Ask a goal environment what a step would have earned, had its goal been another."""

import copy
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from tfagents_lite.core.spaces import Spaces
from tfagents_lite.envs.copying import layers_of
from tfagents_lite.errors import InputError, first_line

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"
Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of batches of those two

_SCALING_REWARDS = (gym.wrappers.NormalizeReward, gym.wrappers.vector.NormalizeReward)
_TRIALS = 5  # rows on which a method shows whether it takes batches


def require_goals(spaces: Spaces) -> None:
    leaves = spaces.leaves
    shapes = [leaves[name].space.shape for name in (ACHIEVED, DESIRED) if name in leaves]
    if len(shapes) < 2 or shapes[0] != shapes[1]:
        raise InputError(
            f"hindsight needs a Dict observation with {ACHIEVED} and {DESIRED} of one shape. "
            f"This one has {', '.join(leaves)}. Turn off hindsight."
        )


def rule_of(env: Any, method: str, spaces: Spaces) -> Rule | None:
    """The environment's compute_reward or compute_terminated over batches, if it has that."""
    inner = getattr(env, "unwrapped", None)
    env = inner.envs[0] if isinstance(inner, gym.vector.SyncVectorEnv) else env
    layers = layers_of(env)
    depth = next((i for i, layer in enumerate(layers) if hasattr(layer, method)), None)
    if depth is None:
        return None
    found = _without_effects(getattr(layers[depth], method), layers[-1])
    for wrapper in reversed(layers[:depth]):
        _require_same_units(wrapper, method)
        if method == "compute_reward" and isinstance(wrapper, gym.RewardWrapper):
            found = _followed(found, np.vectorize(wrapper.reward, [float]))

    def one_by_one(achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        answers = [found(*goals, {}) for goals in zip(achieved, desired, strict=True)]
        return np.reshape(answers, len(achieved))

    def at_once(achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        return np.reshape(found(achieved, desired, [{}] * len(achieved)), len(achieved))

    goals = _trial_goals(spaces.leaves[DESIRED].space)
    try:
        expected = one_by_one(*goals)
    except KeyError as error:
        raise InputError(
            f"{method} reads {error} from the info, which replay does not keep."
        ) from error
    except Exception as error:
        try:
            at_once(*goals)
        except Exception:
            raise InputError(
                f"{method}(achieved, desired, info) failed: {first_line(error)}."
            ) from error
        return at_once
    try:
        return at_once if np.allclose(at_once(*goals), expected) else one_by_one
    except Exception:  # it was written for one step
        return one_by_one


def _without_effects(method: Callable[..., Any], env: Any) -> Callable[..., Any]:
    """Some tasks draw a new goal when they are asked about one that is reached."""
    spare = np.random.default_rng(0)

    def call(*arguments: Any) -> Any:
        attributes, env.np_random = vars(env).copy(), spare
        try:
            return method(*arguments)
        finally:
            vars(env).clear()
            vars(env).update(attributes)

    return call if isinstance(env, gym.Env) else method


def _followed(method: Callable[..., Any], change: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda *arguments: change(method(*arguments))


def _require_same_units(wrapper: Any, method: str) -> None:
    """Replay holds what the wrapper gives, and the method takes what lies inside it."""
    changes = isinstance(wrapper, _SCALING_REWARDS)
    if isinstance(wrapper, gym.ObservationWrapper):
        space = copy.deepcopy(wrapper.env.observation_space)
        space.seed(0)
        inner = space.sample()
        if isinstance(inner, dict) and DESIRED in inner:
            outer = wrapper.observation(copy.deepcopy(inner))
            changes = not all(np.allclose(outer[x], inner[x]) for x in (ACHIEVED, DESIRED))
    if changes:
        raise InputError(
            f"{type(wrapper).__name__} changes the goals or the rewards, and {method} does not "
            f"know of it. For hindsight, drop that wrapper or give it a {method} of its own."
        )


def _trial_goals(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of which every other is reached, so that a mix-up of rows shows."""
    space = copy.deepcopy(space)
    space.seed(0)
    achieved, desired = (np.array([space.sample() for _ in range(_TRIALS)]) for _ in range(2))
    desired[::2] = achieved[::2]
    return achieved, desired
