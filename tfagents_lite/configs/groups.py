"""The order in which a help page shows an agent's settings."""

from tfagents_lite.configs.base import Config
from tfagents_lite.configs.settings import Setting, settings_of

_MAIN_COUNT = 12
# The most important first. An agent shows the first dozen that it has.
_MAIN = (
    *("demos", "steps", "minutes", "seed", "env_args", "num_envs", "hidden_units"),
    *("learning_rate", "discount", "batch_size", "eval_every", "eval_episodes", "init"),
    *("target_return", "max_episode_steps", "checkpoint_every", "episodes"),
)
# Each of these opens a group, which those declared after it in its class join.
_OPENERS = {
    "the run": ("seed",),
    "learning from a log": ("data", "log_share"),
    "the environment": ("env_args",),
    "networks and optimisation": ("hidden_units",),
    "replay": ("buffer_size", "hindsight"),
    "the actor and its memory": ("recurrent",),
    "tree search": ("simulations", "search"),
    "fine-tuning": ("transfer", "relative_reward", "critic_warmup"),
    "several agents": ("self_play",),
    "images and Atari": ("frame_size",),
}
_OPENED_BY = {name: title for title, names in _OPENERS.items() for name in names}


def grouped(config_class: type[Config], own_title: str) -> dict[str, list[Setting]]:
    """The settings that an agent uses, by title. Those in no other group go under `own_title`."""
    settings = {n: s for n, s in settings_of(config_class).items() if n not in config_class.UNUSED}
    main = [name for name in _MAIN if name in settings][:_MAIN_COUNT]
    groups = {"main settings": [settings[name] for name in main], own_title: []}
    groups |= {title: [] for title in _OPENERS}
    seen: set[str] = set()
    for base in reversed(config_class.__mro__):
        title = "the run" if issubclass(Config, base) else own_title
        for name in getattr(base, "__dataclass_fields__", ()):
            if name not in seen:
                seen.add(name)
                title = _OPENED_BY.get(name, title)
                if name in settings and name not in main:
                    groups[title].append(settings[name])
    return {title: members for title, members in groups.items() if members}
