"""The private names of Gymnasium that the toolkit relies on. This needs no TensorFlow."""

import gymnasium as gym

from tfagents_lite.errors import needing_internals

FILLED_BY_USE = ("_np_random", "_np_random_seed", "_cached_spec")  # attributes of its objects


def has_generator(env: gym.Env) -> bool:
    """Whether it has been seeded or has drawn a number. Reading `np_random` would make one."""
    with needing_internals("Telling whether an environment was changed", "gymnasium"):
        return env._np_random is not None


def limit_of(wrapper: gym.wrappers.TimeLimit) -> int:
    with needing_internals("Reading a time limit", "gymnasium"):
        return wrapper._max_episode_steps
