"""Describe an agent, for config.json and for an exported policy."""

import contextlib
import functools
import json
import os
import platform
from importlib import metadata
from typing import Any

import keras
import tensorflow as tf

import tfagents_lite
from tfagents_lite.configs.base import Config
from tfagents_lite.configs.settings import settings_of, values_as_json, values_of
from tfagents_lite.core.spaces import Spaces
from tfagents_lite.envs import making, naming
from tfagents_lite.envs.wrappers.own import names_of
from tfagents_lite.errors import InputError
from tfagents_lite.networks.own.models import OwnModels

NOT_STORABLE = {"class_name": None}  # its weights are still saved, and `load` takes it again
_PACKAGES = ("tensorflow", "keras", "tensorflow-probability", "gymnasium", "numpy", "ale-py")


def of_settings(config: Config, own: OwnModels) -> dict[str, Any]:
    """Return the settings as JSON. Models, optimisers and schedules become Keras configs."""
    values, declared = values_of(config), settings_of(type(config))
    values |= {"network": own.network, "critic_network": own.critic_network} | _by_name(config)
    values["baseline"] = _name_of(config.baseline)
    for name, value in values.items():
        if declared[name].takes_object and hasattr(value, "get_config"):
            values[name] = _keras_config(value)
    return values_as_json(values)


def of_software() -> dict[str, Any]:
    return {
        "threads": tf.config.threading.get_intra_op_parallelism_threads(),
        "onednn": os.environ.get("TF_ENABLE_ONEDNN_OPTS"),
        "versions": dict(_versions()),
    }


@functools.cache
def _versions() -> dict[str, str]:
    versions = {"tfagents_lite": tfagents_lite.__version__, "python": platform.python_version()}
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[package] = metadata.version(package)
    return versions


def of_environment(name: str | None, config: Config, spaces: Spaces) -> dict[str, Any]:
    """Return what eval.py needs to make the environment of an exported policy."""
    try:
        settings = values_as_json(config.of_environment() | _by_name(config))
    except InputError:
        return {"env": None, "settings": {}}
    frames = None if spaces.history else making.describe_frames(config)
    return {"env": name, "settings": settings, "frames": frames}


def _by_name(config: Config) -> dict[str, Any]:
    """Return names in place of the settings that may hold code."""
    return {"wrappers": names_of(config.wrappers), "opponent": _name_of(config.opponent)}


def _name_of(player: object) -> str | None:
    return player if isinstance(player, str | None) else naming.storable(player)


def _keras_config(thing: object) -> dict[str, Any]:
    try:
        return json.loads(json.dumps(keras.saving.serialize_keras_object(thing)))
    except (TypeError, ValueError, NotImplementedError):
        return NOT_STORABLE
