"""Read a log's observations and actions, and find the spaces that they lie in."""

import logging
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Space

from tfagents_lite.core.entries import name_of
from tfagents_lite.core.labels import Labels
from tfagents_lite.core.spaces import MASK, Spaces
from tfagents_lite.core.tables import key_of
from tfagents_lite.data.demonstrations import column_of
from tfagents_lite.data.roles import Roles
from tfagents_lite.data.tables import Table
from tfagents_lite.errors import InputError

MOST_COLUMNS = MOST_LABELS = 1_000
_MOST_NUMBERED_ACTIONS = 100  # more whole numbers than this are amounts, such as doses
_PLAIN = ("observation", "observations", "obs")

_log = logging.getLogger(__name__)


class Reading:
    """A table's observation, action and mask as `columns`, under the names that `record` uses."""

    def __init__(self, table: Table, roles: Roles, spaces: Spaces | None):
        self._table, self._roles = table, roles
        observed, actions, source = roles["observation"], roles["action"], table.rows.source
        if len(observed) > MOST_COLUMNS:
            raise InputError(
                f"{source} has {len(observed):,} observation columns, and the limit is "
                f"{MOST_COLUMNS:,}. Name fewer, or give them as one array."
            )
        self._labelled = {i for i in observed + actions if table.kind(i) == "labels"}
        self._labelled |= set(roles["categories"])
        self._plain = len(observed) == 1 and table.keys[observed[0]] in _PLAIN
        self._entries = {
            i: "observation" if self._plain else column_of(name_of((table.header[i],)))
            for i in observed
        }
        following = dict(zip(observed + roles[MASK], roles["next"], strict=False))
        self._labelled |= {following[i] for i in self._labelled & following.keys()}
        read = self._read([*observed, *actions, *roles[MASK], *roles["next"]])

        self._actions = {
            i: _action_name(table.header[i]) if actions[1:] else "action" for i in actions
        }
        if spaces and spaces.nests_actions and not actions[1:]:
            self._actions = {actions[0]: next(iter(spaces.action_parts))}
        self.columns = {name: read[i] for i, name in self._actions.items()}
        self.columns |= {name: read[i] for i, name in self._entries.items()}
        self.columns |= {
            f"next_{n}": read[following[i]] for i, n in self._entries.items() if following
        }
        if mask := self._mask_columns():
            self.columns[MASK] = _side_by_side([read[i] for i in mask]) != 0
            if mask[0] in following:
                self.columns[f"next_{MASK}"] = (
                    _side_by_side([read[following[i]] for i in mask]) != 0
                )
        self.observed = observed  # less those that prove to be of no use
        self.spaces = spaces or self._inferred()

    def _inferred(self) -> Spaces:
        found = {self._table.header[i]: self._observation_space(i) for i in self._entries}
        entries = [(name, space) for name, space in found.items() if space is not None]
        self.observed = [i for i in self._entries if found[self._table.header[i]] is not None]
        if not entries:  # every decision is then the same one
            count = len(next(iter(self.columns.values())))
            self.columns["observation"], entries, self._plain = np.zeros(count, np.int8), [], True
        observation = (entries[0][1] if entries else Discrete(1)) if self._plain else Dict(entries)
        return Spaces(observation, self._action_space(), "bool" if MASK in self.columns else None)

    def _read(self, columns: list[int]) -> dict[int, np.ndarray]:
        table, kinds = self._table, self._roles
        texts = [i for i in columns if i in self._labelled and table.kind(i) != "numbers"]
        # Ids and prices must stay as they are spelled, which float32 does not keep.
        exact = [i for i in columns if i not in texts and i in {*self._labelled, *kinds["action"]}]
        others = [i for i in columns if i not in texts and i not in exact]
        numbers = table.numbers(exact, np.float64) + table.numbers(others, np.float32)
        return dict(zip(texts + exact + others, [*map(table.labels, texts), *numbers], strict=True))

    def _action_space(self) -> Space:
        """Columns of numbers make one array. Among names, each column is an entry of its own."""
        parts = {name: self._part_space(i) for i, name in self._actions.items()}
        if len(parts) == 1:
            return parts["action"]
        if any(i in self._labelled or parts[name].shape for i, name in self._actions.items()):
            return Dict([(name.removeprefix("action_"), part) for name, part in parts.items()])
        low, high = (np.array([end(self.columns[n]) for n in parts]) for end in (np.min, np.max))
        return _between(low, high, all(isinstance(part, Discrete) for part in parts.values()))

    def _part_space(self, column: int) -> Space:
        values = self.columns[self._actions[column]]
        are_options = column in self._labelled or self._numbers_options(values)
        if are_options and values.ndim == 1:
            return self._options(self._table.header[column], values)
        return _between(values.min(axis=0), values.max(axis=0), are_options)

    def _numbers_options(self, values: np.ndarray) -> bool:
        """Whether an action's numbers stand for options, rather than for amounts."""
        if values.dtype.kind == "f" and (values.ndim > 1 or (values[:1000] % 1).any()):
            return False
        found = pd.unique(values.ravel())
        most = MOST_LABELS if self._roles["probability"] else _MOST_NUMBERED_ACTIONS
        return len(found) <= most and not (found % 1).any()

    def _observation_space(self, column: int) -> Space | None:
        name, values = self._table.header[column], self.columns[self._entries[column]]
        is_state = len(self._entries) == 1 and self._table.keys[column] in (*_PLAIN, "state")
        if column in self._labelled or (is_state and values.ndim == 1 and not (values % 1).any()):
            if (following := self.columns.get(f"next_{self._entries[column]}")) is not None:
                values = np.concatenate([values, following])
            count = len(pd.unique(values))
            identifies = values.dtype == object and count > max(len(values) // 2, 20)
            if column in self._roles["categories"] or not (count > MOST_LABELS or identifies):
                return self._options(name, values)
            if column in self._labelled:
                _log.warning("%s has %s different values, so it is left out.", name, f"{count:,}")
                return None
        if values.dtype == np.uint8 and values.ndim > 2:
            return Box(0, 255, values.shape[1:], np.uint8)
        return Box(-np.inf, np.inf, values.shape[1:])

    def _options(self, name: str, values: np.ndarray) -> Discrete:
        found: Any = np.sort(pd.unique(values))
        if len(found) > MOST_LABELS:
            raise InputError(
                f"In {self._table.rows.source}, {name} has {len(found):,} different values, and "
                f"the limit is {MOST_LABELS:,}. Group them."
            )
        if found.dtype == object:
            _warn_of_twins(name, found)
        if found.dtype == object or (found % 1).any():
            return Labels(found)
        found = found.astype(np.int64)
        in_a_row = found[-1] - found[0] == len(found) - 1
        return Discrete(len(found), start=int(found[0])) if in_a_row else Labels(found)

    def _mask_columns(self) -> list[int]:
        """Those that are named after the actions come in the actions' order."""
        columns, action = self._roles[MASK], self.columns.get("action")
        if len(columns) < 2 or action is None or action.dtype != object:
            return columns
        by_key = {self._table.keys[i].removeprefix(f"{MASK}_"): i for i in columns}
        wanted = [key_of(label) for label in np.sort(pd.unique(action))]
        return [by_key[key] for key in wanted] if by_key.keys() >= set(wanted) else columns


def _warn_of_twins(name: str, labels: np.ndarray) -> None:
    """They may be slips of typing, or really differ, as mW and MW do."""
    first: dict[str, str] = {}
    for label in map(str, labels):
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        if first.setdefault(plain, label) != label:
            _log.warning("%s has both %r and %r, which count as two.", name, first[plain], label)


def _between(low: Any, high: Any, are_options: bool) -> Space:
    if are_options and np.all(high - low < _MOST_NUMBERED_ACTIONS):
        return MultiDiscrete(np.int64(high - low + 1), start=np.int64(low))
    return Box(np.asarray(low, np.float32), np.asarray(high, np.float32))


def _action_name(header: str) -> str:
    return name_of(("action", re.sub(r"(?i)^actions?[\W_]*", "", header)))


def _side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    return np.hstack([column.reshape(len(column), -1) for column in columns])
