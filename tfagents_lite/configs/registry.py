"""From an agent's name to its classes, without importing it until it is needed."""

from collections.abc import Iterable
from typing import Any

from tfagents_lite.configs.base import Config
from tfagents_lite.configs.imports import import_object
from tfagents_lite.configs.settings import settings_of
from tfagents_lite.errors import InputError, suggest

DEFAULT_AGENT = "dqn"
_PACKAGE = __name__.partition(".")[0]
_TUNING = "applications.finetuning"
# The class of each agent, and the module with its config, which needs no TensorFlow
AGENTS = {
    "dqn": ("agents.dqn:DQN", "configs.q_learning"),
    "pqn": ("agents.pqn:PQN", "configs.q_learning"),
    "sac": ("agents.sac:SAC", "configs.twin_critics"),
    "td3": ("agents.td3:TD3", "configs.twin_critics"),
    "ppo": (f"{_TUNING}.agents:PPO", f"{_TUNING}.config"),
    "reinforce": (f"{_TUNING}.agents:Reinforce", f"{_TUNING}.config"),
    "actor-critic": (f"{_TUNING}.agents:ActorCritic", f"{_TUNING}.config"),
    "klent": ("agents.klent:KLENT", "configs.boards"),
    "iql": ("agents.iql:IQL", "configs.iql"),
    "bandit": ("agents.bandit:Bandit", "configs.bandit"),
    "clone": ("agents.cloning.clone:Clone", "configs.actors"),
    "planner-td3": ("applications.energy.agent:PlannerTD3", "applications.energy.config"),
    "shaping": ("applications.throwing.agent:Shaping", "applications.throwing.config"),
}
# Where no agent is named, the first of these that can serve is taken.
UNNAMED = ("dqn", "sac", "td3", "ppo", "pqn", "klent")
# For each kind of action, the agents to advise
SERVING = {"discrete": ("dqn", "ppo"), "box": ("sac", "td3", "ppo"), "any": ("ppo",)}


def agent_class(name: str) -> Any:
    """The class for a built-in name such as `dqn`, or for a user's `module:Class`."""
    if name not in AGENTS and ":" not in name:
        remedy = suggest(name, AGENTS) or f" Choose from {', '.join(AGENTS)}, or give module:Class."
        raise InputError(f"There is no agent named {name}.{remedy}")
    found = import_object(f"{_PACKAGE}.{AGENTS[name][0]}" if name in AGENTS else name)
    if not (isinstance(found, type) and hasattr(found, "config_class")):
        raise InputError(f"{name} is not an agent. Name a subclass of tfagents_lite.Agent.")
    return found


def config_class(name: str) -> type[Config]:
    if name not in AGENTS:
        return agent_class(name).config_class
    agent, module = AGENTS[name]
    return import_object(f"{_PACKAGE}.{module}:{agent.partition(':')[2]}Config")


def has_all(name: str, settings: Iterable[str]) -> bool:
    """Whether an agent has a use for each of these settings."""
    config = config_class(name)
    return all(x in settings_of(config) and x not in config.UNUSED for x in settings)


def name_of(agent: type) -> str:
    """The name under which `agent_class` finds a class again."""
    path = f"{agent.__module__}:{agent.__qualname__}"
    return next(
        (name for name, (known, _) in AGENTS.items() if f"{_PACKAGE}.{known}" == path), path
    )


def family_of(agent: type) -> str:
    """The built-in agent that a class is or descends from, whose presets it has; or else ""."""
    return next((name for name in map(name_of, agent.__mro__) if name in AGENTS), "")


def names_with(config: type) -> str:
    """For a message: the built-in agents that have these settings."""
    *others, last = (name for name in AGENTS if issubclass(config_class(name), config))
    return f"{', '.join(others)} or {last}" if others else last
