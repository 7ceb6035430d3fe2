"""Put a log's rows into episodes, and refuse one with a gap."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tfagents_lite.core.state import Arrays
from tfagents_lite.data.roles import Roles
from tfagents_lite.data.tables import Table
from tfagents_lite.errors import InputError

_ROWS_AT_ONCE = 2**14


def by_chunks(function: Callable[..., np.ndarray], *arrays: Any) -> np.ndarray:
    """`function` of some rows at a time, so that what it needs on the way stays small."""
    first = function(*(array[:1] for array in arrays))
    result = np.empty((len(arrays[0]), *first.shape[1:]), first.dtype)
    count = max(_ROWS_AT_ONCE * 64 // max(64, *(np.size(x[:1]) for x in arrays)), 1)
    for start in range(0, len(result), count):
        result[start : start + count] = function(*(x[start : start + count] for x in arrays))
    return result


def leads_on(observed: Arrays, reached: Arrays) -> np.ndarray:
    """Which rows but the last reach the observation of the row below."""

    def same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.all(first == second, axis=tuple(range(1, first.ndim)))

    pairs = (by_chunks(same, observed[name][1:], reached[name][:-1]) for name in reached)
    return np.logical_and.reduce(list(pairs))


def episodes_of(table: Table, roles: Roles, columns: Arrays) -> tuple[Arrays, np.ndarray | None]:
    """`episode`, `terminated` and `truncated`, and the order of rows if that is not the table's.

    The three are in that order. A log of single decisions has none of them.
    """
    flags = {
        role: _flags(table, *roles[role]) for role in ("terminated", "truncated") if roles[role]
    }
    if not (roles["episode"] or flags or roles["next"]):
        return {}, None
    count, order = len(next(iter(columns.values()))), None
    terminated, truncated = (
        flags.get(x, np.zeros(count, bool)) for x in ("terminated", "truncated")
    )
    if roles["terminated"] and table.keys[roles["terminated"][0]].startswith("done"):
        terminated = terminated & ~truncated  # the older name covers both
    last = terminated | truncated
    if roles["episode"]:
        order, changes = _order(table, roles, last)
        if order is not None:
            terminated, truncated, last = terminated[order], truncated[order], last[order]
        last[:-1] |= changes
    elif roles["next"]:
        reached = {n.removeprefix("next_"): x for n, x in columns.items() if n.startswith("next_")}
        last[:-1] |= ~leads_on(columns, reached)
    last[-1] = True
    if not roles["terminated"] and (roles["episode"] or flags):  # an end is then taken as one
        terminated = last & ~truncated
    episode = np.cumsum(last, dtype=np.int32)
    episode -= last
    return {"episode": episode, "terminated": terminated, "truncated": last & ~terminated}, order


def _flags(table: Table, column: int) -> np.ndarray:
    (values,) = table.numbers([column], np.float32)
    values = values.reshape(len(values), -1)[:, 0]
    table.require((values == 0) | (values == 1), column, values, "true or false")
    return values != 0


def _order(table: Table, roles: Roles, ended: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """Also return, in that order, which rows but the last have another label than the next."""
    labels = table.labels(*roles["episode"])
    if labels.dtype == object or (labels[1:] < labels[:-1]).any():
        labels = pd.factorize(labels)[0]
    steps = table.numbers(roles["step"], np.float64)
    changes = labels[1:] != labels[:-1]
    backwards = [labels[1:] < labels[:-1], *((x[1:] < x[:-1]) & ~changes for x in steps)]
    order = np.lexsort((*steps, labels)) if any(map(np.any, backwards)) else None
    if order is not None:
        labels, ended, steps = labels[order], ended[order], [x[order] for x in steps]
        changes = labels[1:] != labels[:-1]
    if steps:
        rows = table.rows if order is None else table.rows.in_order(order)
        _require_unbroken(table.header[roles["step"][0]], steps[0], ~changes, ended, rows.where)
    return order, changes


def _require_unbroken(
    name: str, steps: np.ndarray, within: np.ndarray, ended: np.ndarray, rows: Callable[[int], str]
) -> None:
    """Steps may go up by any whole number, if it is always the same. Times may be uneven."""
    strides = np.diff(steps)
    usual = strides.min(where=within, initial=strides.max(initial=1))
    counted = steps.dtype.kind != "f" or not (steps % 1).any()
    faults = {
        "stands twice in an episode": strides == 0,
        "comes after its episode has ended": ended[:-1],
        "leaves a gap in its episode": (strides != usual) & counted,
    }
    for problem, found in faults.items():
        if (found := found & within).any():
            row = int(np.argmax(found)) + 1
            raise InputError(
                f"{rows(row)}: {name} {steps[row]:.10g} {problem}, after {steps[row - 1]:.10g}. "
                "Fix that episode, or remove it."
            )
