"""Python values as JSON and back, keeping the types that an environment could tell apart."""

import math
import os
from typing import Any

import numpy as np


def to_json(value: Any) -> Any:
    """Raises TypeError for a value that `from_json` could not give back."""
    if isinstance(value, np.generic):
        return to_json(value.item())
    if isinstance(value, np.ndarray):
        return {"$array": [to_json(value.tolist()), value.dtype.str]}
    if isinstance(value, tuple):
        return {"$tuple": to_json(list(value))}
    if isinstance(value, list):
        return [to_json(item) for item in value]
    if isinstance(value, dict):
        if all(isinstance(key, str) for key in value):
            return {key: to_json(item) for key, item in value.items()}
        return {"$dict": [to_json(list(pair)) for pair in value.items()]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"a {type(value).__name__} is not a plain value")


def from_json(value: Any) -> Any:
    if type(value) is list:
        return [from_json(item) for item in value]
    if type(value) is not dict:
        return value
    table = {key: from_json(item) for key, item in value.items()}
    for tag, rebuild in _TAGS.items():
        if table.keys() == {tag}:
            return rebuild(table[tag])
    return table


_TAGS: dict[str, Any] = {
    "$array": lambda parts: np.array(*parts),
    "$dict": dict,
    "$float": float,
    "$tuple": tuple,
}
