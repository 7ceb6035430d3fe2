"""Evaluate what is stored in a folder, on the Gymnasium environment."""

import contextlib
import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tfagents_lite.agents.loading import opponents
from tfagents_lite.agents.loading.games import evaluate_in_game
from tfagents_lite.agents.loading.policies import find_policy, opened
from tfagents_lite.configs.base import Config
from tfagents_lite.configs.settings import read_settings
from tfagents_lite.core import devices
from tfagents_lite.envs import lookup, making, naming, trust
from tfagents_lite.envs.ledgers import Ledger
from tfagents_lite.envs.source import EnvSource
from tfagents_lite.envs.wrappers import own
from tfagents_lite.envs.wrappers.video import filming
from tfagents_lite.errors import InputError
from tfagents_lite.export.saved_model import (
    DetachedPlayer,
    is_policy,
)
from tfagents_lite.search.searches import search_of
from tfagents_lite.search.tree_search import SearchingPlayer, TreeSearch
from tfagents_lite.storage import run_folder
from tfagents_lite.storage.description import of_environment
from tfagents_lite.storage.migrations import earlier_settings
from tfagents_lite.training.evaluation import Evaluation, Evaluator
from tfagents_lite.training.run import run_of

DEFAULT_EPISODES = 20

_log = logging.getLogger(__name__)


@devices.placed("cpu")
def evaluate_stored(
    folder: Path,
    episodes: int | None,
    seed: int,
    env: str | None,
    changes: Mapping[str, Any],
    *,
    video: Path | None = None,
    search: float | None = None,
    simulations: int | None = None,
    policy: Any = None,
) -> tuple[Evaluation, Ledger | None]:
    """Play an exported policy, or a run's best one. `env` and `changes` replace its own.

    `video` receives the first episode. `search` needs a run, since a policy holds no critic.
    A `policy` that is given takes the place of the folder's.
    """
    tree_search = None
    if search is None:
        policy = policy or find_policy(folder)
        description = policy.description
    else:
        tree_search, description = _find_search(folder, search, simulations)
        policy = tree_search.policy
    env, settings = environment_of(description, folder, env, changes)
    settings["action_mask"] = bool(policy.spaces.mask_dtype)

    def play(source: EnvSource, episodes: int) -> tuple[Evaluation, Ledger | None]:
        count = 1 if source.config.render else source.evaluation_size(episodes)
        envs = (source.for_evaluation(count) if count > 1 else None) or source.for_training(seed)
        with contextlib.closing(envs):
            policy.spaces.require_same(envs.spaces)
            if not tree_search:
                policy.adopt(source.first_env)
            player: Any = policy
            if tree_search:
                player = SearchingPlayer(tree_search, envs)
            elif policy.has_control_flow:
                player = DetachedPlayer(policy)
            return Evaluator(player, envs)(episodes, seed), envs.ledger

    config = making.resolved(lookup.look_up(env), Config(**read_settings(Config, settings)))
    source = EnvSource(env, config, twin=False)
    if source.is_game:
        if tree_search:
            raise InputError("Search is for environments with one agent. Drop it.")
        with contextlib.closing(source.first_env):
            return evaluate_in_game(policy, source, episodes or DEFAULT_EPISODES, seed, video), None
    if video:
        with filming(env, config, video) as filmed:
            play(EnvSource(filmed, making.for_made_env(config)), 1)
    evaluation, ledger = play(source, episodes or (1 if source.deterministic else DEFAULT_EPISODES))
    return dataclasses.replace(evaluation, sticky_actions=config.sticky_actions), ledger


def environment_of(
    description: Mapping[str, Any], folder: Path, env: str | None, changes: Mapping[str, Any]
) -> tuple[str, dict[str, Any]]:
    """The name and settings of a stored policy's environment, under the user's changes."""
    settings = earlier_settings.with_earlier_protocol(dict(description["settings"]))
    settings["wrappers"] = own.trusted(settings.get("wrappers", ()), folder)
    settings["opponent"] = opponents.trusted(settings.get("opponent"), folder)
    if env is None:
        env = description["env"]
        if env is None:
            raise InputError(f"{folder} does not name its environment. Give it with --env.")
        trust.require_trusted(env, folder)
    elif not naming.is_same(description["env"], env):
        settings |= {"env_args": {}, "max_episode_steps": None, "sticky_actions": None}
    env_args = settings.get("env_args", {}) | changes.get("env_args", {})
    return env, settings | {**changes, "env_args": env_args}


def _find_search(folder: Path, threshold: float, simulations: int | None) -> tuple[TreeSearch, Any]:
    if is_policy(folder):
        raise InputError(f"Search needs a run's critic, and {folder} is a policy. Give the run.")
    with opened(folder) as agent:
        run = run_of(agent)
        best = run.record.best_weights
        run.record.restore_best(run.models())
        search = search_of(run, threshold, simulations)
        _log.info(
            "Searching with the %s models of %s", "best evaluated" if best else "last", folder
        )
        return search, of_environment(
            run_folder.read_config(folder)["env"], agent.config, agent.spaces
        )
