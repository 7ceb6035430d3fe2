"""Copy an environment without harming the original."""

import copy
import io
import pickle
import subprocess
import types
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from tfagents_lite.errors import InputError, first_line


def copy_env(env: Any) -> Any:
    try:
        _Inspector(io.BytesIO()).dump(env)
        return copy.deepcopy(env)
    except Exception as error:
        raise InputError(
            f"Several environments are needed, and this one cannot be copied: {first_line(error)}. "
            "Pass a function that makes it."
        ) from None


class _Inspector(pickle.Pickler):
    """Walks what deepcopy would. A copy of a pipe closes the original when it is collected."""

    def persistent_id(self, value: Any) -> int | None:
        if isinstance(value, Connection | BaseProcess | subprocess.Popen):
            raise TypeError(f"it holds a {type(value).__name__}")
        shared = isinstance(value, type | types.FunctionType)  # deepcopy does not enter these
        return 0 if shared else None
