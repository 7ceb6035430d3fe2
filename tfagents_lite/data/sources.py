"""Open whatever holds a log."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import tensorflow as tf

from tfagents_lite.configs.files import read_text
from tfagents_lite.core.memory import require_memory
from tfagents_lite.core.spaces import MASK, Spaces
from tfagents_lite.core.tables import TextTable, key_of
from tfagents_lite.data import minari, replay
from tfagents_lite.data.archives import gathered, read_archive
from tfagents_lite.data.demonstrations import Demonstrations
from tfagents_lite.data.tables import ArrayColumns, Table, TextColumns
from tfagents_lite.errors import InputError, first_line, missing_extra
from tfagents_lite.storage import run_folder

LARGEST_TEXT = 2**31  # bytes
_STREAMED_FROM = 2**25
PARQUET = (".parquet", ".pq")
_NOT_READ = (".json", ".jsonl", ".xlsx", ".xls", ".h5", ".hdf5", ".pkl", ".gz", ".zip", ".feather")


def open_source(source: Any) -> tuple[Table, Spaces | None]:
    """Its columns, and its spaces if it knows them."""
    if isinstance(source, str | os.PathLike):
        return _open_path(Path(source))
    if isinstance(source, pd.DataFrame):
        header = list(map(str, source.columns))
        return ArrayColumns(header, lambda i: source.iloc[:, i], "the DataFrame"), None
    if isinstance(source, Demonstrations):
        return _of_arrays("the demonstrations", source.columns, source.spaces)
    if isinstance(source, tf.data.Dataset):
        return _of_arrays("the dataset", gathered(source), None)
    if isinstance(source, Mapping):
        return _of_arrays("the arrays", source, None)
    if hasattr(source, "iterate_episodes"):
        return _of_arrays(source.id, *minari.columns_of(source))
    if isinstance(source, replay.Replaying):
        return _of_arrays("the agent's replay", *replay.of_agent(source))
    raise InputError(
        "A log is a file, a run, a Minari data set or its id, a DataFrame, a dict of arrays or a "
        f"tf.data.Dataset, got {type(source).__name__}."
    )


def _open_path(path: Path) -> tuple[Table, Spaces | None]:
    suffix = path.suffix.lower()
    if (path / run_folder.CONFIG).is_file():
        return _of_arrays(str(path), *replay.of_run(path))
    if minari.is_named_by(path):
        return _of_arrays(str(path), *minari.columns_of(minari.load(path)))
    if not path.exists():
        raise InputError(f"There is no file {path}. Check the path.")
    if suffix == ".npz":
        return _of_arrays(str(path), *read_archive(path))
    if suffix in PARQUET:
        return _of_parquet(path), None
    if suffix in _NOT_READ:
        raise InputError(f"{path} is no CSV, Parquet or .npz file. Save it as one, with pandas.")
    if path.stat().st_size > LARGEST_TEXT:
        raise InputError(f"{path} is over {LARGEST_TEXT >> 30} GiB, the limit. Save it as Parquet.")
    if not len(table := _of_text(path)):
        raise InputError(f"{path} holds no rows.{table.omissions()}")
    return TextColumns(table), None


def _of_text(path: Path) -> TextTable:
    """A large one in UTF-8 is never in memory as a whole."""
    size = path.stat().st_size
    require_memory(size, "the number of rows", f"The rows of {path}")
    if size > _STREAMED_FROM:
        with (
            contextlib.suppress(UnicodeError, PermissionError),
            path.open(encoding="utf-8") as text,
        ):
            start = "".join(text.readlines(_STREAMED_FROM // 8)).encode()
            text.seek(0)
            return TextTable(path, start, stream=text)
    require_memory(4 * size, "the number of rows", f"The rows of {path}")
    return TextTable(path, read_text(path, LARGEST_TEXT).encode())


def _of_arrays(
    source: str, columns: Mapping[str, Any], spaces: Spaces | None
) -> tuple[Table, Spaces | None]:
    return ArrayColumns.of(dict(_flattened(columns)), source), spaces


def _flattened(columns: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """The entries of a nested observation keep their keys as their names."""
    for key, value in columns.items():
        name = f"{prefix}{key}"
        if not isinstance(value, Mapping):
            yield name, value
            continue
        stem = key_of(name).replace("observations", "observation").replace("actions", "action")
        inner = {"observation": "", "next_observation": "next_"}.get(stem, f"{stem}_")
        yield from _flattened(value, "" if name == MASK else inner)


def _of_parquet(path: Path) -> Table:
    try:
        import pyarrow as pa
        from pyarrow import dataset
    except ImportError:
        raise missing_extra("A Parquet file", "parquet") from None

    def reading(read: Any) -> Any:
        try:
            return read()
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path} cannot be read as Parquet: {first_line(error)}.") from None

    def fetch(column: int) -> Any:
        cells = reading(lambda: file.to_table([names[column]], use_threads=False)).column(0)
        is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
        # Arrow's own pool keeps what is freed, which would be another copy of the log.
        series = (cells.dictionary_encode() if is_text else cells).to_pandas(
            pa.system_memory_pool()
        )
        del cells
        pa.default_memory_pool().release_unused()
        return series

    file = reading(lambda: dataset.dataset(path, format="parquet", partitioning="hive"))
    names = [name for name in file.schema.names if not name.startswith("__index_level")]
    size = 8 * len(names) * reading(file.count_rows)
    require_memory(size, "the number of rows", f"The rows of {path}")
    return ArrayColumns(names, fetch, str(path))
