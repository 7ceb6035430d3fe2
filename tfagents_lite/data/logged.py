"""Demonstrations from a table that a user logged: episode, observation columns, action."""

import logging
import math
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tfagents_lite.core.kinds import brief
from tfagents_lite.core.spaces import MASK, Spaces
from tfagents_lite.core.table_layout import GAP
from tfagents_lite.core.tables import TextTable, read_table
from tfagents_lite.data.demonstrations import Demonstrations, column_of, column_spaces, fits
from tfagents_lite.data.roles import NAMES, REMARKS, columns_named
from tfagents_lite.data.tables import as_typed
from tfagents_lite.errors import InputError

_STEP, _ENDS = NAMES["step"], ("done", "terminated", "truncated")
_IGNORED = re.compile(r"reward|return|done|terminated|truncated|timestamp|time|next_.*")
_CELLS_AT_ONCE = 2**16

_log = logging.getLogger(__name__)


def read_logged(path: Path, spaces: Spaces) -> Demonstrations:
    columns, order = _read_columns(read_table(path), spaces)
    return Demonstrations({name: columns.pop(name)[order] for name in list(columns)})


def _read_columns(table: TextTable, spaces: Spaces) -> tuple[dict[str, np.ndarray], Any]:
    """The columns as they stand in the file, and the order of their rows."""
    episode = table.find(*NAMES["episode"])
    wanted, places = column_spaces(spaces), _places(table, spaces, episode)
    step = table.find(*_STEP)
    ends = [i for i, key in enumerate(table.keys) if step is None and key in _ENDS]
    numbers = range(len(table)) if episode is None else _episode_numbers(table, episode, ends)
    episodes, order = np.fromiter(numbers, np.int64, len(table)), slice(None)
    used = ({} if episode is None else {"episode": [episode], "ends": ends}) | places

    if step is not None and not any(step in positions for positions in places.values()):
        used["order"], steps = [step], table.numbers([step])[:, 0]
        order = np.lexsort((steps, episodes))
        unique = np.ones(len(steps), bool)
        unique[order[1:]] = (np.diff(steps[order]) != 0) | (np.diff(episodes[order]) != 0)
        table.require(unique, step, "new within its episode")

    columns = {"episode": episodes}
    for name, positions in places.items():
        if name in map(column_of, spaces.texts):
            columns[name] = np.array(list(map(as_typed, table.texts(positions[0]))), object)
            continue
        space, is_action = wanted[name], name in spaces.action_parts
        dtype = np.float64 if is_action else np.result_type(space.dtype, np.float32)
        values = table.numbers(positions, dtype=dtype)
        count = 1 + _CELLS_AT_ONCE // len(positions)
        for first in range(0, len(table), count):
            for row, place in np.argwhere(~fits(values[first : first + count], space, is_action)):
                table.refuse(positions[place], first + row, f"in {brief(space)}")
        columns[name] = values.reshape(-1, *space.shape)

    parts = [f"{name}: {table.names(positions)}" for name, positions in used.items() if positions]
    if unused := sorted(set(range(len(table.header))).difference(*used.values())):
        parts.append(f"not used: {table.names(unused)}")
    counts = f"{len(table):,} rows in {episodes.max() + 1:,} episodes"
    _log.info("Read %s from %s (%s).%s", counts, table.path, "; ".join(parts), table.omissions())
    return columns, order


def _episode_numbers(table: TextTable, episode: int, ends: list[int]) -> Iterator[int]:
    """A label that comes back after a row marked as its episode's end begins a new episode."""
    flags = np.nan_to_num(table.parse(ends, np.float32)[0])
    for column, marks in zip(ends, flags.T, strict=True):
        table.require((marks == 0) | (marks == 1), column, "true or false")
    open_episodes: dict[str, int] = {}
    count = 0
    for row, (label, ended) in enumerate(zip(table.texts(episode), flags.any(axis=1), strict=True)):
        if label not in open_episodes:
            if GAP.fullmatch(label):
                table.refuse(episode, row, "given")
            open_episodes[label], count = count, count + 1
        yield open_episodes.pop(label) if ended else open_episodes[label]


def _places(table: TextTable, spaces: Spaces, episode: int | None) -> dict[str, list[int]]:
    """The columns of each entry: by name where they have its name, and otherwise in order."""
    sizes = {name: math.prod(space.shape) for name, space in column_spaces(spaces).items()}
    sizes |= dict.fromkeys(map(column_of, spaces.texts), 1)
    free = {i: key for i, key in enumerate(table.keys) if i != episode and not table.is_index(i)}
    chances = [i for i, key in free.items() if key in NAMES["probability"]]
    if len(free) - len(chances) >= sum(size for name, size in sizes.items() if name != MASK):
        free = {i: key for i, key in free.items() if i not in chances}  # or they are observed
    places = {}
    for name in sorted(sizes, key=len, reverse=True):  # action_mask before action
        named = columns_named(name, free)
        if len(named) == sizes[name]:
            places[name] = named
            for key, count in Counter(map(free.pop, named)).most_common(1):
                if count > 1:
                    raise InputError(f"{table.path} has two columns named {key}. Rename one.")
        elif name in spaces.action_parts or named:
            raise InputError(
                f"{table.path} needs {sizes[name]} column(s) named {name}, or {name}_0 and so on, "
                f"and has {len(named)}."
            )

    unnamed = [name for name in sizes if name not in places and name != MASK]
    if len(unnamed) > 1:
        names = ", ".join(name.removeprefix("observation_") for name in unnamed)
        raise InputError(f"In {table.path}, begin each observation column with its entry: {names}.")
    needed = sum(sizes[name] for name in unnamed)
    left = [i for i, key in free.items() if not (key in _STEP or _IGNORED.fullmatch(key))]
    if unnamed and len(left) > needed:
        left = _without_remarks(table, left, needed, places[next(iter(spaces.action_parts))][0])
    elif len(left) < needed:  # an observation may hold a time or a step too
        left = sorted({*left, *(i for i, key in free.items() if key in (*_STEP, "time"))})
    if unnamed and len(left) != needed:
        raise InputError(
            f"{table.path} has {len(left)} observation columns ({table.names(left)}), "
            f"and the environment needs {needed}. Name them {unnamed[0]}_0 and so on."
            + " It has no column named episode."
            * (episode is None)
        )
    return places | dict.fromkeys(unnamed, left)


def _without_remarks(table: TextTable, columns: list[int], needed: int, action: int) -> list[int]:
    """Columns of text are left out, unless another column would then take the place of one."""
    columns = [i for i in columns if not REMARKS.fullmatch(table.keys[i])]
    if len(columns) <= needed:
        return columns
    numeric = [i for i in columns if table.holds_numbers(i) and any(table.samples[i])]
    if len(numeric) != needed:
        table.numbers(numeric, dtype=np.float32)  # a bad cell says more than the count would
        return numeric
    start = 0 if numeric[0] < action < numeric[-1] else numeric[0]
    for column in sorted(set(columns) - set(numeric)):
        if start <= column < numeric[-1]:
            fix = "If it is no part of the observation, name it note, or move it to the end."
            table.refuse(column, 0, "a number", fix)
    return numeric
