"""Copy an environment without harming the original."""

import copy
import io
import pickle
import subprocess
import types
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import gymnasium as gym

from tfagents_lite.errors import InputError, first_line


def copy_env(env: Any) -> Any:
    return _copy(env, "Several environments are needed", "Pass a function that makes it.")


def require_branchable(env: gym.Env) -> None:
    """Refuse an environment whose copy would not go on from where the original is."""
    need, mend = "Search and relative_reward look ahead in copies", "Give it a __deepcopy__."
    inner = env.unwrapped
    if isinstance(inner, gym.utils.EzPickle) and not hasattr(inner, "__deepcopy__"):
        raise InputError(f"{need}, and a copy of {type(inner).__name__} starts anew. {mend}")
    if not hasattr(inner, "__deepcopy__"):
        _copy(env, need, mend)


def _copy(env: Any, need: str, mend: str) -> Any:
    try:
        _Inspector(io.BytesIO()).dump(env)
        return copy.deepcopy(env)
    except Exception as error:
        raise InputError(
            f"{need}, and this environment cannot be copied: {first_line(error)}. {mend}"
        ) from None


class _Inspector(pickle.Pickler):
    """Walks what deepcopy would. A copy of a pipe closes the original when it is collected."""

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, Connection | BaseProcess | subprocess.Popen):
            raise TypeError(f"it holds a {type(value).__name__}")
        shared = isinstance(value, type | types.FunctionType)  # deepcopy does not enter these
        return 0 if shared else None
