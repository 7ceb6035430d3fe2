"""The setting `opponent`: make its player, store its name, and decide whether to trust that."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tfagents_lite.configs.games import RANDOM
from tfagents_lite.configs.imports import import_object
from tfagents_lite.core.entries import without
from tfagents_lite.core.spaces import Spaces
from tfagents_lite.envs import naming, trust
from tfagents_lite.envs.games.match import Player
from tfagents_lite.envs.games.players import FunctionPlayer, at_random
from tfagents_lite.envs.games.seating import Seating
from tfagents_lite.errors import InputError
from tfagents_lite.policies.players import PolicyPlayer


def resolved(opponent: Any) -> Any:
    """A folder's whole path, so that the run can be resumed from anywhere."""
    if not isinstance(opponent, str | os.PathLike) or naming.is_placeholder(opponent):
        return opponent
    name = os.fspath(opponent).strip()
    if name.lower() == RANDOM:
        return RANDOM
    folder = Path(name).expanduser()
    if folder.is_dir():
        return os.path.abspath(folder)
    if _names_function(name):
        return name
    raise InputError(f"opponent must be {RANDOM}, a run's folder or module:function, got {name}.")


def player_for(
    opponent: Any, env: Any, seating: Seating, open_policy: Callable[[Path], Any]
) -> Player:
    """`opponent` is `resolved`. `open_policy` finds the policy in a folder."""
    if opponent is None or opponent == RANDOM:
        return at_random
    if naming.is_placeholder(opponent):
        raise InputError(
            f"This run's opponent, {opponent[1:-1]}, cannot be made from what is stored. Give it "
            "again, with opponent= or --opponent."
        )
    if isinstance(opponent, str):
        found = import_object if _names_function(opponent) else lambda x: open_policy(Path(x))
        opponent = found(opponent)
    if hasattr(opponent, "act") and hasattr(opponent, "spaces"):
        return _of_policy(opponent, env, seating)
    if not callable(opponent):
        raise InputError(f"opponent must be {RANDOM}, a run or a function, got {opponent!r}.")
    trust.remember(opponent)
    return FunctionPlayer(opponent)


def trusted(stored: object, stored_in: Path) -> str | None:
    """A stored name, or its placeholder if it is not to be trusted or found here."""
    name = None if stored is None else str(stored)
    if name is None or name == RANDOM or naming.is_placeholder(name):
        return name
    if not _names_function(name):  # a SavedModel is a program, so none that came with the folder
        folder = Path(name).resolve()
        usable = os.path.isabs(name) and folder.is_dir()
        return (
            name
            if usable and not folder.is_relative_to(stored_in.resolve())
            else naming.placeholder(name)
        )
    try:
        trust.require_trusted(name, stored_in)
    except InputError:
        return naming.placeholder(name)
    return name


def _names_function(name: str) -> bool:
    return ":" in name and name.rpartition(":")[2].isidentifier() and not os.path.isabs(name)


def _of_policy(given: Any, env: Any, seating: Seating) -> Player:
    """Of an agent or an exported policy."""
    settings = getattr(given, "description", {}).get("settings") or vars(
        getattr(given, "config", given)
    )
    identifies, ignored = settings.get("agent_id", False), settings.get("ignore_observation", ())
    for seat in seating.rivals:
        observed = without(seating.observed_by(seat, identifies), ignored)
        spaces = Spaces(observed, env.action_space(seat), given.spaces.mask_dtype)
        try:
            given.spaces.require_same(spaces, str(seat))
        except InputError as error:
            raise InputError(f"opponent: {error}") from None
    return PolicyPlayer(getattr(given, "policy", given), seating, identifies)
