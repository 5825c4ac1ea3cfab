"""A table with a row for each sample: its first column names the sample, and the others score or label it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike as AnyPath
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.io.files import PathLike
from mien.io.tables.cells import key_of, rough
from mien.io.tables.reading import read_table
from mien.io.tables.spellings import listed
from mien.io.tables.table import Table
from mien.quality.evaluation.naming import parts_of

TableLike = PathLike | Iterable[Mapping[str, Any]]  # a table's file, or the rows that `score`, `synth` and `pairs` give

FILE_COLUMNS = ("file", "filename", "file_name", "sample", "image", "photo", "path")
ANGLES = ("yaw", "pitch", "roll")
_OFIQ_SCORE, _OFIQ_FAILURE = ".scalar", -1
_NOT_SCORES = {*ANGLES, "identity", "reference", "strength", "faces", "error", "advice", "warning"}


def file_of(table: TableLike) -> PathLike | None:
    return table if isinstance(table, str | AnyPath) else None


def table_of(given: TableLike, having: Collection[str] = ()) -> Table:
    return read_table(given, having=having) if isinstance(given, str | AnyPath) else Table.of(given)


@dataclass(frozen=True, eq=False)
class Samples:
    names: list[str]
    columns: dict[str, str]  # the headings of all columns but the names', by key
    table: Table
    file: PathLike | None

    def has(self, *columns: str) -> bool:
        return all(key_of(column) in self.columns for column in columns)

    def numbers(self, column: str) -> Array:
        """(N,) floats, NaN where the measurement failed."""
        with about(self.file):
            values = self.table.numbers(column, missing=True)
        return np.where(values == _OFIQ_FAILURE, np.nan, values) if key_of(column).endswith(_OFIQ_SCORE) else values

    def score_columns(self) -> list[str]:
        """The numeric columns, except angles and labels. In OFIQ's layout, only the scores from 0 to 100."""
        keys = [key for key in self.columns if key.endswith(_OFIQ_SCORE)] or self.columns
        return [self.columns[key] for key in self.table.numeric(key for key in keys if key not in _NOT_SCORES)]

    def is_neutral(self) -> Array:
        """(N,) true unless an `expression` column names an expression for the sample."""
        return np.array([rough(text) in ("", "neutral") for text in self.table.optional("expression")])


def read_samples(given: TableLike, *, by_file: bool = False) -> Samples:
    """Read the table, and drop repeated rows.

    The first column names the samples. A column such as `file` does so instead if the first column
    cannot hold names, or if `by_file` is true.
    """
    with about(file := file_of(given)):
        if not (table := table_of(given)):
            raise InputError("has no rows")
        first = table.names[0]
        files = table.among(name for name in table.names if name in FILE_COLUMNS)
        # A data frame's index is saved without a heading.
        is_odd = not first or (first not in table.id_columns() and table.is_numeric(first) and not _counts(table))
        naming = files if files and (by_file or is_odd) else first
        seen: dict[tuple[str, ...], int] = {}
        for row, name in enumerate(table.column(naming)):
            if not name:
                raise InputError(f"line {table.lines[row]} names no sample")
            earlier = seen.setdefault(parts_of(name), row)
            if earlier != row and any(cells[earlier] != cells[row] for cells in table.cells.values()):
                raise InputError(
                    f"lines {table.lines[earlier]} and {table.lines[row]} are both about {name!r}; keep one"
                )
    if len(seen) < len(table):
        repeats = [str(table.lines[row]) for row in sorted(set(range(len(table))) - set(seen.values()))]
        warn(f"{file or 'the table'}: passed over line {listed(repeats)}, as an earlier line is the same")
        table = table.take(list(seen.values()))
    columns = {key: name for key, name in table.headers.items() if key not in ("", naming)}
    return Samples(list(table.column(naming)), columns, table, file)


def _counts(table: Table) -> bool:
    """Whether the first column could number the rows."""
    cells = table.column(table.names[0])
    return len(set(cells)) == len(cells) and all(map(str.isdecimal, cells))
