"""The settings that DQN, SAC and TD3 share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfagents_lite.configs.base import ReplayConfig
from tfagents_lite.configs.objectives import ObjectiveConfig
from tfagents_lite.configs.offline import Defaults, OfflineConfig
from tfagents_lite.configs.settings import setting
from tfagents_lite.errors import InputError

# The defaults for an environment were chosen on benchmarks/suite.py. These keep a log's plain.
PLAIN_ON_A_LOG: Defaults = {
    **OfflineConfig.OFFLINE,
    "num_envs": 1,
    "n_step": 1,
    "learning_rate_decay_steps": 0,
}


@dataclass(frozen=True, kw_only=True)
class OffPolicyConfig(ReplayConfig, ObjectiveConfig):
    TITLE = "replay"
    NOT_IN_GAMES = (*ObjectiveConfig.NOT_IN_GAMES, "hindsight")

    hindsight: bool = setting(False, "Replay steps with goals that were achieved later.")


def check_sequences(config: Any, excluded: Sequence[str]) -> None:
    """For a config with `recurrent`, under which the `excluded` settings cannot be changed."""
    if config.burn_in >= config.sequence_length:
        raise InputError("burn_in leaves no step to learn from. Raise sequence_length.")
    for name in excluded:
        if getattr(config, name) != getattr(type(config), name):
            raise InputError(f"recurrent does not go with {name}. Drop one.")
