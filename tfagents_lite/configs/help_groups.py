"""The order in which a help page shows an agent's settings."""

import inspect

from tfagents_lite.configs.base import Config
from tfagents_lite.configs.settings import Setting, settings_of

_MAIN_COUNT = 12
# The most important first. An agent shows the first dozen that it has.
_MAIN = (
    *("demos", "steps", "minutes", "seed", "env_args", "num_envs", "hidden_units"),
    *("learning_rate", "discount", "batch_size", "eval_every", "eval_episodes", "init"),
    *("target_return", "max_episode_steps", "checkpoint_every", "episodes"),
)


def grouped(config_class: type[Config], own_title: str) -> dict[str, list[Setting]]:
    """The settings that an agent uses, by title. Those in no other group go under `own_title`."""
    settings = {n: s for n, s in settings_of(config_class).items() if n not in config_class.UNUSED}
    main = [name for name in _MAIN if name in settings][:_MAIN_COUNT]
    groups = {"main settings": [settings[name] for name in main], own_title: []}
    rest = {name: each for name, each in settings.items() if name not in main}
    for base in reversed(config_class.__mro__):  # each under the class that first declares it
        declared = [name for name in inspect.get_annotations(base) if name in rest]
        groups.setdefault(vars(base).get("TITLE", own_title), []).extend(map(rest.pop, declared))
    return {title: members for title, members in groups.items() if members}
