"""From an agent's name to its classes, without importing it until it is needed."""

from typing import Any

from tfagents_lite.configs import algorithms, tasks
from tfagents_lite.configs.base import Config
from tfagents_lite.configs.finetuning import CloneConfig
from tfagents_lite.configs.imports import import_object
from tfagents_lite.errors import InputError, suggest

DEFAULT_AGENT = "dqn"
AGENTS: dict[str, tuple[str, type[Config]]] = {
    "dqn": ("tfagents_lite.agents.dqn:DQN", algorithms.DQNConfig),
    "pqn": ("tfagents_lite.agents.pqn:PQN", algorithms.PQNConfig),
    "sac": ("tfagents_lite.agents.sac:SAC", algorithms.SACConfig),
    "td3": ("tfagents_lite.agents.td3:TD3", algorithms.TD3Config),
    "ppo": ("tfagents_lite.agents.ppo:PPO", algorithms.PPOConfig),
    "reinforce": ("tfagents_lite.agents.reinforce:Reinforce", algorithms.ReinforceConfig),
    "actor-critic": ("tfagents_lite.agents.reinforce:ActorCritic", algorithms.ActorCriticConfig),
    "iql": ("tfagents_lite.agents.iql:IQL", algorithms.IQLConfig),
    "bandit": ("tfagents_lite.agents.bandit:Bandit", algorithms.BanditConfig),
    "clone": ("tfagents_lite.agents.clone:Clone", CloneConfig),
    "planner-td3": ("tfagents_lite.tasks.energy.agent:PlannerTD3", tasks.PlannerTD3Config),
    "shaping": ("tfagents_lite.tasks.throwing.agent:Shaping", tasks.ShapingConfig),
}
# For each kind of action, the agents to advise. The first is taken where none is named.
SERVING = {"discrete": ("dqn", "ppo"), "box": ("sac", "td3", "ppo"), "any": ("ppo",)}


def agent_class(name: str) -> Any:
    """The class for a built-in name such as `dqn`, or for a user's `module:Class`."""
    if name not in AGENTS and ":" not in name:
        remedy = suggest(name, AGENTS) or f" Choose from {', '.join(AGENTS)}, or give module:Class."
        raise InputError(f"There is no agent named {name}.{remedy}")
    found = import_object(AGENTS[name][0] if name in AGENTS else name)
    if not (isinstance(found, type) and hasattr(found, "config_class")):
        raise InputError(f"{name} is not an agent. Name a subclass of tfagents_lite.Agent.")
    return found


def config_class(name: str) -> type[Config]:
    return AGENTS[name][1] if name in AGENTS else agent_class(name).config_class


def name_of(agent: type) -> str:
    """The name under which `agent_class` finds a class again."""
    path = f"{agent.__module__}:{agent.__qualname__}"
    return next((name for name, (known, _) in AGENTS.items() if known == path), path)


def family_of(agent: type) -> str:
    """The built-in agent that a class is or descends from, whose presets it has; or else ""."""
    return next((name for name in map(name_of, agent.__mro__) if name in AGENTS), "")


def names_with(config: type[Config]) -> str:
    """For a message: the built-in agents that have these settings."""
    *others, last = (name for name, (_, own) in AGENTS.items() if issubclass(own, config))
    return f"{', '.join(others)} or {last}" if others else last
