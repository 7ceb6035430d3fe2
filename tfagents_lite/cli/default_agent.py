"""Choose an agent where the command names none, and the default cannot serve."""

import contextlib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tfagents_lite.cli.flags import Parser
from tfagents_lite.cli.train_flags import read_file
from tfagents_lite.configs import presets, registry
from tfagents_lite.configs.base import Config
from tfagents_lite.configs.settings import read_settings, settings_of
from tfagents_lite.core.kinds import action_kind, brief
from tfagents_lite.envs import making
from tfagents_lite.envs.games.conventions import is_game
from tfagents_lite.errors import InputError

_SHAPE_ACTIONS = ("env_args", "wrappers")


def better_agent(arguments: Sequence[str]) -> tuple[str, str] | None:
    """Its name and the reason, or None if the default stands.

    This makes the environment once more, so it is asked only after the default has failed.
    """
    if arguments and not arguments[0].startswith("-"):
        return None
    try:
        options = _options(arguments)
        if options.keys() & {"agent", "resume"} or not options.keys() & {"env", "preset"}:
            return None
        space = _action_space(options)
    except InputError:
        return None
    serving, preset = registry.SERVING[action_kind(space)], options.get("preset")
    owners = [name for name in (*serving, *registry.AGENTS) if preset in presets.presets_of(name)]
    chosen = (owners or serving)[0]
    if chosen == registry.DEFAULT_AGENT:
        return None
    if registry.DEFAULT_AGENT in serving:
        return chosen, f"{registry.DEFAULT_AGENT} has no preset {preset}"
    return chosen, f"{registry.DEFAULT_AGENT} cannot act in {brief(space)}"


def _options(arguments: Sequence[str]) -> dict[str, Any]:
    parser = Parser("train", add_help=False)
    for name in ("env", "preset", "config", "resume"):
        parser.add_argument(f"--{name}")
    parser.add_settings("", (settings_of(Config)[name] for name in _SHAPE_ACTIONS))
    flags = parser.read_known(arguments)
    from_file = read_file(Path(flags["config"])) if "config" in flags else {}
    if isinstance(from_file.get("env_args"), dict):
        flags["env_args"] = from_file["env_args"] | flags.get("env_args", {})
    return from_file | flags


def _action_space(options: dict[str, Any]) -> Any:
    settings = read_settings(Config, {n: options[n] for n in _SHAPE_ACTIONS if n in options})
    with contextlib.redirect_stdout(sys.stderr):
        env = making.resolve(str(options.get("env", Config.DEFAULT_ENV)), Config(**settings))()
        getattr(env, "close", bool)()
    if is_game(env):
        return env.action_space(env.possible_agents[0])
    if not hasattr(env, "action_space"):
        raise InputError("It is no environment.")
    return getattr(env, "single_action_space", env.action_space)
