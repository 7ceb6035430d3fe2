"""Tell environments apart, by their names or by what they are made of."""

from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from tfagents_lite.envs import lookup
from tfagents_lite.envs.copying import layers_of
from tfagents_lite.envs.frames import Frames
from tfagents_lite.registration import NAMESPACE

# What `gymnasium.make` and the settings add
_USUAL = (
    *(gym.wrappers.OrderEnforcing, gym.wrappers.PassiveEnvChecker, gym.wrappers.TimeLimit),
    *(gym.wrappers.HumanRendering, Frames),
)


def is_same(stored: str | None, given: Any) -> bool:
    """Whether `given` is the environment that a run names, however either is spelled.

    One that had no name is taken to be the one that is given again. `stored` is not imported.
    """
    if stored is None or stored == given:
        return True
    target = lookup.look_up(given) if isinstance(given, str) else given
    if not (isinstance(target, EnvSpec) or callable(target) or own_wrappers(target)):
        target = getattr(target, "spec", None) or type(getattr(target, "unwrapped", target))
    if isinstance(target, EnvSpec):
        spellings = (target.id, target.id.rpartition("-v")[0])
        name = stored.rpartition(":")[2]
        return name in spellings or f"{NAMESPACE}/{name}" in spellings
    return callable(target) and lookup.name_of_factory(target) == stored


def own_wrappers(env: Any) -> list[str]:
    """The names of the wrappers that the user has put around it, innermost first."""
    wrappers = reversed(layers_of(env)[:-1])
    return [type(layer).__name__ for layer in wrappers if not isinstance(layer, _USUAL)]


def label_of(env: Any) -> str:
    """What to call an environment that has no name to make it by."""
    bare = getattr(env, "unwrapped", env)
    bare = getattr(bare, "envs", [bare])[0] if isinstance(bare, gym.vector.VectorEnv) else bare
    spec = getattr(bare, "spec", None)
    name = spec.id if isinstance(spec, EnvSpec) else type(getattr(bare, "unwrapped", bare)).__name__
    return " in ".join([name, *own_wrappers(env)])
