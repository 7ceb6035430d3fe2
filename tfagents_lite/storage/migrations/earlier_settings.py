"""The settings of a run that an earlier format stored, as the present one would store them."""

from collections.abc import Mapping
from typing import Any

from tfagents_lite.configs import registry
from tfagents_lite.configs.base import Config
from tfagents_lite.configs.settings import settings_of

# What a run did if it is too old to have the setting, wherever that is not today's default
_BEFORE_FORMAT_3 = {
    "muon": False,
    "bfloat16": False,
    "layer_norm": False,
    "action_emphasis": None,
    "pessimism": "always",
    "policy_delay": 1,
    "entropy_per_action": -1.0,
    "margin": None,
    "staging": False,
    "move_blocking": False,
    "rollouts": 0,
    "learn_weights": False,
    "learn_forecasts": False,
    "export_weight": 0.0,
    "tariff_weight": 0.0,
    "tank_target": 0.5,
    "adapt_to_batteries": False,
    "change_cost": 0.0,
    "max_starts": None,
    "holdout": 0.0,
}


def upgraded(
    description: Mapping[str, Any], config_class: type[Config] | None = None
) -> dict[str, Any]:
    """Of a config.json. A user's own agent is not imported for this, so give its `config_class`."""
    settings, version = dict(description["settings"]), description["format_version"]
    if version == 1 and description.get("network"):
        settings["network"] = description["network"]
    if version < 3:
        if config_class is None and description.get("agent") in registry.AGENTS:
            config_class = registry.config_class(description["agent"])
        known = settings_of(config_class or Config)
        settings = {n: x for n, x in _BEFORE_FORMAT_3.items() if n in known} | settings
        settings["learning_rate_decay_steps"] = settings.get("learning_rate_decay_steps") or 0
    return with_earlier_protocol(settings)


def with_earlier_protocol(settings: dict[str, Any]) -> dict[str, Any]:
    """In format 1, nothing pressed FIRE in an Atari game. Before 3, only images were stacked."""
    if settings.get("frame_stack") or settings.get("frame_difference"):
        settings = {"stack_images_only": True} | settings
    return {"fire_reset": False} | settings if settings.get("frame_skip") else settings
