"""A table with a row for each sample: its first column names the sample, and the others score or label it."""

import csv
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike as AnyPath
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about
from mien.files import PathLike, read_text
from mien.quality.naming import parts_of
from mien.tables import SEPARATORS, Row, key_of, read_rows

Table = PathLike | Iterable[Mapping[str, Any]]  # a CSV file, or the rows that `score`, `synth` and `pairs` give

FILE_COLUMNS = ("file", "filename", "file_name", "sample", "image", "photo", "path")
ANGLES = ("yaw", "pitch", "roll")
_MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "-nan", "none", "null"}
_OFIQ_SCORE, _OFIQ_FAILURE = ".scalar", -1
_NOT_SCORES = {*ANGLES, "identity", "reference", "strength", "faces", "error", "advice", "warning"}
_HEADER_LINES = 30


def file_of(table: Table) -> PathLike | None:
    return table if isinstance(table, str | AnyPath) else None


def rows_of(table: Table, first_column: tuple[str, ...]) -> list[Row]:
    """As `read_rows`, also for rows that are in memory."""
    if isinstance(table, str | AnyPath):
        return read_rows(table, first_column=first_column)
    keys = dict.fromkeys(first_column, first_column[0])
    return [
        Row(line, {keys.get(key_of(k), key_of(k)): "" if v is None else str(v) for k, v in row.items()})
        for line, row in enumerate(table, 2)
    ]


def is_yes(row: Row, column: str) -> bool:
    text = row.cells.get(column, "").lower()
    if text not in (yes := ("1", "1.0", "true", "yes")) and text not in ("0", "0.0", "false", "no"):
        raise InputError(f"line {row.line}: {column} is {text[:40]!r}; write 1 or 0")
    return text in yes


@dataclass(frozen=True, eq=False)
class Samples:
    names: list[str]
    columns: dict[str, str]  # as the header spells them, by key
    rows: list[Row]
    file: PathLike | None

    def has(self, *columns: str) -> bool:
        return all(key_of(column) in self.columns for column in columns)

    def texts(self, column: str) -> list[str]:
        key = key_of(column)
        return [row.cells.get(key, "") for row in self.rows]

    def numbers(self, column: str) -> Array:
        """(N,) floats, NaN where the measurement failed."""
        with about(self.file):
            if not self.has(column):
                raise InputError(f"has no column {column!r}; it has {', '.join(self.columns.values())[:200]}")
            key, cells = key_of(column), zip(self.rows, self.texts(column), strict=True)
            values = np.array([math.nan if text.lower() in _MISSING else row.number(key) for row, text in cells])
        return np.where(values == _OFIQ_FAILURE, np.nan, values) if key.endswith(_OFIQ_SCORE) else values

    def score_columns(self) -> list[str]:
        """The columns of numbers that are no angle or label. In OFIQ's layout, its 0 to 100 scores."""
        keys = [key for key in self.columns if key.endswith(_OFIQ_SCORE)] or self.columns
        return [self.columns[key] for key in keys if key not in _NOT_SCORES and self._is_numeric(key)]

    def is_neutral(self) -> Array:
        """(N,) false where an `expression` column names one."""
        return np.isin([text.lower() for text in self.texts("expression")], ("", "neutral"))

    def _is_numeric(self, key: str) -> bool:
        """Mostly so: a slip in a column of scores is to be reported, and must not hide the column."""
        given = [text for text in self.texts(key) if text.lower() not in _MISSING][:1000]
        return 2 * sum(map(_is_number, given)) > len(given)


def read_samples(table: Table, *, by_file: bool = False) -> Samples:
    """With `by_file`, a column headed as one of files names the samples wherever it stands."""
    with about(file := file_of(table)):
        if isinstance(table, str | AnyPath):
            header = _header(read_text(table))
        else:
            table = list(table)
            header = list(dict.fromkeys(name for row in table for name in row))
        columns = {key_of(name): name for name in header if name}
        rows = rows_of(table, (next(iter(columns), FILE_COLUMNS[0]),))
        if not rows:
            raise InputError("has no rows")
        # A data frame's index is saved without a heading.
        first = "" if not header[0] and rows[0].cells.get("") else next(iter(columns))
        naming = next((key for key in columns if key in FILE_COLUMNS and (by_file or not first)), first)
        columns.pop(naming, None)
        seen: dict[tuple[str, ...], Row] = {}
        for row in rows:
            if not (name := row.cells.get(naming)):
                raise InputError(f"line {row.line} names no sample")
            if (earlier := seen.setdefault(parts_of(name), row)).cells != row.cells:
                raise InputError(f"lines {earlier.line} and {row.line} are both about {name!r}; keep one")
    return Samples([row.cells[naming] for row in seen.values()], columns, list(seen.values()), file)


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(Row(0, {"": text}).number(""))
    except InputError:
        return False


def _header(text: str) -> list[str]:
    """Any names may head this table, so the header is known by its shape: the fullest early line without a number."""
    found = []
    for separator in SEPARATORS:
        early = text[: 1 << 16].replace("\0", "").splitlines()[:_HEADER_LINES]
        lines = [
            [cell.strip() for cell in row] for row in csv.reader(early, delimiter=separator, skipinitialspace=True)
        ]
        lines = [cells for cells in lines if any(cells)]
        numeric = [any(map(_is_number, cells)) for cells in lines]
        for at, cells in enumerate(lines):
            if (width := sum(map(bool, cells))) > 1 and not numeric[at]:
                found.append(((width, any(numeric[at + 1 : at + 2]), -at), cells))
    if not found:
        raise InputError("has no header; the first line must name the columns, as in file,score")
    return max(found)[1]
