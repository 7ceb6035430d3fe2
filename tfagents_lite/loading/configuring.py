"""Settle a new agent's settings, and make the Keras objects that they name."""

import dataclasses
from typing import Any, NamedTuple

import keras
import numpy as np
from keras.optimizers.schedules import LearningRateSchedule

from tfagents_lite.configs import presets, registry
from tfagents_lite.configs.base import Config, shared, shares
from tfagents_lite.configs.offline import learns_from_log, names_a_log
from tfagents_lite.configs.settings import read_settings, settings_of
from tfagents_lite.core import seeds, storage
from tfagents_lite.core.spaces import Spaces
from tfagents_lite.envs import making
from tfagents_lite.envs.source import EnvSource
from tfagents_lite.errors import InputError
from tfagents_lite.loading import keras_objects, transfer
from tfagents_lite.loading.games import game_stage
from tfagents_lite.networks.grids import holding_categories
from tfagents_lite.networks.own.models import OwnModels
from tfagents_lite.training import optimizers
from tfagents_lite.training.learner import Learner
from tfagents_lite.training.log_source import LogSource
from tfagents_lite.training.spaces_stage import LogStage, SpacesStage
from tfagents_lite.training.stage import EmptyStage, Stage


class Configured(NamedTuple):
    env: object
    preset: str | None
    config: Config
    given: frozenset[str]  # the names of the settings that no default or preset chose


def configure(
    agent_class: type[Learner], env: object, preset: str | None, settings: dict[str, Any]
) -> Configured:
    """What comes with `init` lies over the preset."""
    family = registry.family_of(agent_class)
    inherited = transfer.inherited(agent_class, settings) if transfer.begins_anew() else {}
    # An environment's preset is tuned to begin with nothing.
    from_log = any(names_a_log(agent_class.config_class, x) for x in (inherited, settings))
    settings, env_id = inherited | settings, ""
    read = read_settings(agent_class.config_class, settings)  # before an environment is made
    if transfer.begins_anew():
        env, env_id = making.identify(env, read.get("env_args", {}))
    preset = presets.choose_preset(family, "" if from_log else env_id, preset)
    config = presets.resolve(agent_class.config_class, family, preset, settings)
    return Configured(env, preset, config, frozenset(settings))


def with_objects(config: Config, given: frozenset[str]) -> tuple[Config, OwnModels]:
    """The `network` is kept out of the config, which stays plain data for whoever logs it."""
    names = [name for name in keras_objects.KINDS if shares(type(config), name)]
    found = {name: keras_objects.find(name, getattr(config, name)) for name in names}
    maker = found.get("critic_network")
    made = {
        name: keras_objects.made(name, value, seeds.derive(config.seed, name))
        for name, value in found.items()
    }
    origin = transfer.origin(config)
    own = OwnModels(
        **{name: made.get(name) for name in keras_objects.MODELS},
        new_critic=None if maker is made.get("critic_network") else maker,
        rules=origin.get("model_rules", 1) if origin else storage.FORMAT_VERSION,
    )
    if own.network is not None and own.network is own.torso:
        raise InputError("network and torso are one model. Give it as the torso alone.")
    changes: dict[str, Any] = (
        made | {"network": None} | ({"critic_network": maker} if maker else {})
    )
    config = dataclasses.replace(config, **{name: changes[name] for name in names})
    return _fitted_to_optimizer(config, given), own


def staged(
    env: Any, config: Config, own: OwnModels, source: LogSource | None, *, num_envs_chosen: bool
) -> tuple[Stage | EmptyStage, Config]:
    """The agent's environments, and its settings with all that depends on them filled in."""
    if isinstance(env, EmptyStage):
        return env, config
    origin = transfer.origin(config)
    earlier = Spaces.from_description(origin["spaces"]) if origin else None
    resumed = not transfer.begins_anew()
    stage: Stage | SpacesStage
    if env is None and source:
        env, resumed = earlier or source.spaces, bool(earlier)
    if env is None:
        raise InputError(
            "Give the agent an environment, or Spaces"
            + ", or data" * shares(type(config), "data")
            + "."
        )
    if isinstance(env, Spaces):
        kind = LogStage if learns_from_log(config) else SpacesStage
        stage = kind(env, config, earlier, resumed=resumed, num_envs_chosen=num_envs_chosen)
        config, first = stage.config, {}
    else:
        envs = EnvSource(env, config, num_envs_chosen=num_envs_chosen)
        if envs.is_game:
            stage = game_stage(envs, earlier)
            config = stage.config
        else:
            stage, config = Stage(envs, earlier, resumed=resumed), envs.config
        first = {name: x.numpy() for name, x in stage.envs.observation().items()}
    # Earlier weights, and the user's own models, are made for the features that they had.
    free = not origin and all(getattr(own, name) is None for name in keras_objects.MODELS)
    used = shares(type(config), "categories") and "categories" not in config.UNUSED
    if free and used and config.categories is None:
        config = dataclasses.replace(
            config, categories=holding_categories(stage.spaces, first) or None
        )
    return stage, config


def _fitted_to_optimizer(config: Config, given: frozenset[str]) -> Config:
    """What the user's optimiser or schedule says goes before a default or a preset."""
    optimizer, rate = shared(config, "optimizer"), config.learning_rate
    overruled, conflicts = set(), {}
    if isinstance(optimizer, keras.Optimizer):
        inner = optimizers.stepping_part(optimizer)
        if getattr(inner, "_exclude_from_weight_decay", None) is not None:
            raise InputError(
                "Keras keeps exclude_from_weight_decay in no config, so each network's own "
                "optimizer would lack it. Drop it: the setting weight_decay spares biases."
            )
        rate = rate if "learning_rate" in given else _rate_of(inner)
        overruled.add("critic_learning_rate")
        if optimizers.clips(optimizer):
            conflicts["max_grad_norm"] = "an optimizer that clips"
    if isinstance(rate, LearningRateSchedule):
        overruled.add("critic_learning_rate")
        conflicts["learning_rate_decay_steps"] = "a schedule"
    for name in conflicts.keys() & given:
        if getattr(config, name):
            raise InputError(f"{name} and {conflicts[name]} do the same job. Drop one.")
    optional = {name for name, each in settings_of(type(config)).items() if each.optional}
    unset: dict[str, Any] = dict.fromkeys((overruled | conflicts.keys()) & optional - given)
    return dataclasses.replace(config, learning_rate=rate, **unset)


def _rate_of(optimizer: keras.Optimizer) -> Any:
    rate = optimizer._learning_rate  # the public one would be a schedule's first value
    if isinstance(rate, keras.Variable):
        return float(str(np.float32(rate.numpy())))
    if not isinstance(rate, LearningRateSchedule):
        raise InputError("optimizer's rate is a function, which no run can keep. Give a schedule.")
    return rate
