"""A log's columns under their own names, from a text file or from arrays."""

import abc
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from tfagents_lite.core.notation import holds_numbers
from tfagents_lite.core.table_layout import GAP, TOP
from tfagents_lite.core.tables import TextTable, key_of
from tfagents_lite.errors import InputError

_MISSING = ("", "nan", "NaN", "#N/A")  # not "none" or "NA", which may be an offer and a region


class Rows(NamedTuple):
    """Says where a row stood in its source."""

    source: str
    unit: str = "row"
    numbers: np.ndarray | None = None  # None where they count from 0

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {row if self.numbers is None else self.numbers[row]}"

    def in_order(self, order: np.ndarray) -> "Rows":
        return self._replace(numbers=order if self.numbers is None else self.numbers[order])


def refuse(where: str, name: str, value: Any, expected: str) -> NoReturn:
    shown = repr(str(value)[:40]) if isinstance(value, str) else " ".join(str(value).split())[:80]
    raise InputError(f"{where}: {name} must be {expected}, got {shown}. Fix or remove that row.")


def as_typed(text: str | bytes) -> str:
    """Without the split accents and no-break spaces that a file picks up on its way."""
    text = text.decode(errors="replace") if isinstance(text, bytes) else str(text)
    return unicodedata.normalize("NFC", text).replace("\xa0", " ")


class Table(abc.ABC):
    """Columns go by their positions in `header`. A missing value is refused by its row."""

    def __init__(self, header: Sequence[str], rows: Rows):
        self.header, self.rows = list(map(as_typed, header)), rows
        self.keys = list(map(key_of, self.header))
        self.omissions = ""

    @abc.abstractmethod
    def kind(self, column: int) -> str:
        """What it holds: "numbers", "labels", or "times", which are no observation."""

    @abc.abstractmethod
    def numbers(self, columns: Sequence[int], dtype: Any) -> list[np.ndarray]:
        """Finite ones. `dtype` is for those that must be parsed or may be narrowed."""

    @abc.abstractmethod
    def _cells(self, column: int) -> Any: ...

    def labels(self, column: int) -> np.ndarray:
        """Texts, of which equal ones are one object; or numbers, if that is how they are kept."""
        codes, found = pd.factorize(self._cells(column))
        found = np.asarray(found)
        good = np.ones(len(found), bool)
        if found.dtype.kind not in "iuf":
            found = np.array(list(map(as_typed, found)), object)
            good = ~np.isin(found, _MISSING)
        if not (given := np.append(good, False)[codes]).all():
            row = int(np.argmin(given))
            refuse(
                self.rows.where(row),
                self.header[column],
                np.append(found, np.nan)[codes[row]],
                "given",
            )
        return found[codes]

    def require(self, good: np.ndarray, column: int, values: np.ndarray, expected: str) -> None:
        if not good.all():
            row = int(np.argmin(good))
            refuse(self.rows.where(row), self.header[column], values[row], expected)


class TextColumns(Table):
    def __init__(self, table: TextTable):
        super().__init__(table.header, Rows(str(table.path), "line", np.asarray(table.lines)))
        self._table, self.omissions = table, table.omissions()

    def kind(self, column: int) -> str:
        return _kind_of(self._table.samples[column])

    def numbers(self, columns: Sequence[int], dtype: Any) -> list[np.ndarray]:
        """Copies, so that each can be freed alone."""
        return [values.copy() for values in self._table.numbers(columns, dtype).T]

    def _cells(self, column: int) -> Any:
        known: dict[str, str] = {}  # so that a text is held once, however often it stands
        cells = (known.setdefault(cell, cell) for cell in self._table.texts(column))
        return np.fromiter(cells, object, len(self._table))


class ArrayColumns(Table):
    """`fetch` gives a column by its position. Of a file, only one is in memory at a time."""

    def __init__(self, header: Sequence[str], fetch: Callable[[int], Any], source: str):
        super().__init__(header, Rows(source))
        self._fetch, self._length = fetch, 0

    @classmethod
    def of(cls, columns: Mapping[str, Any], source: str) -> "ArrayColumns":
        return cls(list(columns), list(columns.values()).__getitem__, source)

    def kind(self, column: int) -> str:
        cells = self._cells(column)
        if isinstance(cells.dtype, pd.CategoricalDtype):
            return "labels"
        if cells.dtype.kind in "biuf":
            return "numbers"
        inferred = pd.api.types.infer_dtype(np.ravel(np.asarray(cells[:TOP])))
        if inferred.startswith(("date", "time", "period")):
            return "times"
        if inferred in ("string", "bytes"):  # pandas leaves numbers so, for one bad cell among them
            top = [as_typed(cell) for cell in cells[:TOP]]
            all_numbers = pd.to_numeric(pd.Series(cells), errors="coerce").notna().all()
            return "labels" if all_numbers else _kind_of(top)
        return "numbers"

    def numbers(self, columns: Sequence[int], dtype: Any) -> list[np.ndarray]:
        return [self._numbers(column, dtype) for column in columns]

    def _numbers(self, column: int, dtype: Any) -> np.ndarray:
        values = cells = np.asarray(self._cells(column))
        if cells.dtype.kind not in "biuf":
            values = self._stacked(column, cells) if np.ndim(cells[0]) else cells
            flat = pd.to_numeric(pd.Series(values.ravel()), errors="coerce")
            values = flat.to_numpy(float, na_value=np.nan).reshape(values.shape)
        if values.dtype == np.float64 and values.ndim == 1:
            with np.errstate(over="ignore"):
                values = values.astype(dtype, copy=False)
        if values.dtype.kind == "f" and not np.isfinite([values.min(), values.max()]).all():
            good = np.isfinite(values).reshape(len(values), -1).all(axis=1)
            self.require(good, column, cells, "a number")
        return values

    def _stacked(self, column: int, cells: np.ndarray) -> np.ndarray:
        """From a list or an array in each cell."""
        cells = [np.array(x.tolist()) if isinstance(x, np.ndarray) else np.array(x) for x in cells]
        alike = np.array([cell.shape == cells[0].shape for cell in cells])
        self.require(alike, column, cells, f"of shape {cells[0].shape}")
        return np.stack(cells)

    def _cells(self, column: int) -> Any:
        cells, name = self._fetch(column), self.header[column]
        if isinstance(cells, pd.Series):
            cells = (
                cells.array if isinstance(cells.dtype, pd.CategoricalDtype) else cells.to_numpy()
            )
        else:
            try:
                cells = np.asarray(cells)
            except ValueError:
                raise InputError(
                    f"In {self.rows.source}, the rows of {name} differ in shape."
                ) from None
        length = len(cells) if cells.ndim else 0
        if not length or length != (self._length or length):
            others = f", and the others have {self._length:,}" if self._length else ""
            raise InputError(f"In {self.rows.source}, {name} has {length:,} rows{others}.")
        self._length = length
        return cells


def _kind_of(top: Sequence[str]) -> str:
    given = [cell.lower() for cell in top if not GAP.fullmatch(cell)]
    if not given:
        return "labels"
    return "numbers" if set(given) <= {"true", "false"} or holds_numbers(given) else "labels"
