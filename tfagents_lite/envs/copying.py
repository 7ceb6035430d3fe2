"""Copy an environment without harming the original."""

import abc
import copy
import functools
import io
import pickle
import subprocess
import types
import typing
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

import gymnasium as gym

from tfagents_lite.errors import InputError, first_line

_IMMUTABLE = frozenset({int, float, bool, str, bytes, type(None)})


def copy_env(env: Any) -> Any:
    return _copy(env, "Several environments are needed", "Pass a function that makes it.")


def copy_quickly(env: gym.Env, memo: dict[int, Any]) -> gym.Env:
    """As `copy.deepcopy`, in a third of the time for an environment with no rules for copies."""
    kind: Any = type(env)
    if not _copied_plainly(kind):
        return copy.deepcopy(env, memo)
    memo[id(env)] = twin = object.__new__(kind)
    for name, value in vars(env).items():
        if type(value) not in _IMMUTABLE:
            value = (
                memo[id(value)]
                if id(value) in memo
                else (copy_quickly if name == "env" else copy.deepcopy)(value, memo)
            )
        twin.__dict__[name] = value
    return twin


@functools.cache
def _copied_plainly(kind: Any) -> bool:
    rules = {
        "__deepcopy__",
        "__reduce__",
        "__reduce_ex__",
        "__getstate__",
        "__setstate__",
        "__new__",
        "__slots__",
    }
    own = [base for base in kind.__mro__ if base not in (object, typing.Generic, abc.ABC)]
    return issubclass(kind, gym.Env) and not any(rules & vars(base).keys() for base in own)


def require_branchable(env: gym.Env) -> None:
    """Refuse an environment whose copy would not go on from where the original is."""
    need, mend = "Search and relative_reward look ahead in copies", "Give it a __deepcopy__."
    inner = env.unwrapped
    if isinstance(inner, gym.utils.EzPickle) and not hasattr(inner, "__deepcopy__"):
        raise InputError(f"{need}, and a copy of {type(inner).__name__} starts anew. {mend}")
    if not hasattr(inner, "__deepcopy__"):
        _copy(env, need, mend)


def layers_of(env: Any) -> list[Any]:
    """An environment's wrappers from the outside in, and then the environment itself."""
    return [env, *layers_of(env.env)] if isinstance(env, gym.Wrapper) else [env]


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
        for cell in value.__closure__ or () if isinstance(value, types.FunctionType) else ():
            if isinstance(cell.cell_contents, gym.Env):  # in a copy it would act on the original
                raise TypeError(f"its function {value.__name__} is tied to it")
        shared = isinstance(value, type | types.FunctionType)  # deepcopy does not enter these
        return 0 if shared else None
