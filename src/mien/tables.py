"""Tables as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from mien.errors import InputError
from mien.files import PathLike, read_text

if TYPE_CHECKING:  # the command line imports this module before it knows whether it needs NumPy
    from mien.arrays import Array

SEPARATORS = ",;\t|"
ID_COLUMNS = ("id", "face_id", "subject", "subject_id", "subjectid", "participant", "specimen", "file", "image", "name")
_MISSING = frozenset(
    ("", "na", "n/a", "#n/a", "nan", "null", "none", "missing", "unknown", "-", "--", "–", "—", ".", "?")
)
_GLANCE = 50  # lines that show which is the header


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]  # by column key

    def number(self, column: str) -> float:
        """A cell's value, with a decimal point or comma."""
        return _number(self.cells.get(column, ""), self.line, column)


@dataclass(frozen=True)
class Table:
    names: list[str]  # the columns' keys; a column without a header has an empty one
    lines: list[int]  # each row's, in the file
    cells: list[list[str]]  # each row's, as many as there are names

    def __len__(self) -> int:
        return len(self.cells)

    def column(self, name: str) -> list[str]:
        at = self._place(name)
        return [row[at] for row in self.cells]

    def id_columns(self) -> list[str]:
        """The columns whose names suggest that they name the rows, and then the first."""
        return [*(name for name in self.names if name in ID_COLUMNS or name.endswith("_id")), *self.names[:1]]

    def numbers(self, names: Sequence[str], *, missing: bool = False) -> "Array":
        """(rows, names). With `missing`, a cell that is empty, NA or the like is NaN, and not an error."""
        import numpy as np

        values = np.empty((len(self), len(names)))
        for at, name in enumerate(names):
            cells = self.column(name)
            with suppress(ValueError):
                values[:, at] = list(map(float, cells))
                if np.isfinite(values[:, at]).all():
                    continue
            values[:, at] = [
                math.nan if missing and is_missing(cell) else _number(cell, line, name)
                for cell, line in zip(cells, self.lines, strict=True)
            ]
        return values

    def _place(self, name: str) -> int:
        if key_of(name) not in self.names:
            raise InputError(f"has no column {name!r}; it has {', '.join(filter(None, self.names[:40]))}")
        return self.names.index(key_of(name))


def key_of(text: str) -> str:
    """A name without regard to letter case, spaces and hyphens."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    return math.isfinite(_parsed(cell))


def read_table(path: PathLike, *, first_column: Collection[str] = ()) -> Table:
    """The rows under the header. Titles above it and empty rows are passed over.

    With `first_column`, the header is the first line that holds one of those names, and that column takes the first of
    them. Without, it is the first line that is about as full as the rows are.
    """
    text = read_text(path)
    if "\0" in text:
        raise InputError("is not UTF-8 text; save it as CSV UTF-8")
    wanted = next(iter(first_column), "")
    for separator in SEPARATORS if wanted else [max(SEPARATORS, key=partial(_width, text))]:
        lines = list(_lines(text, separator))
        fullest = max((sum(map(bool, cells)) for _, cells in lines[:_GLANCE]), default=0)
        for at, (_, cells) in enumerate(lines):
            names = [wanted if key_of(cell) in first_column else key_of(cell) for cell in cells]
            if (filled := sum(map(bool, names))) > 1 and (wanted in names if wanted else filled >= fullest - 1):
                return _table(names, [(line, row) for line, row in lines[at + 1 :] if any(row) and row != cells])
    raise InputError(
        f"has no header with a column named {wanted!r}" if wanted else "needs a header over two or more columns"
    )


def read_rows(path: PathLike, *, first_column: Collection[str]) -> list[Row]:
    table = read_table(path, first_column=first_column)
    return [
        Row(line, dict(zip(table.names, row, strict=True))) for line, row in zip(table.lines, table.cells, strict=True)
    ]


def has_column(path: PathLike, name: str) -> bool:
    """Whether a table has that column. One that cannot be read has none."""
    try:
        return bool(read_rows(path, first_column=(name,)))
    except InputError:
        return False


def shown(value: object) -> str:
    """A cell as people read it."""
    if isinstance(value, float):
        return f"{value:.1e}" if 0 < value < 1e-6 else f"{value:.4f}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else str(value)


def csv_line(cells: Iterable[object], separator: str = ",") -> bytes:
    """One row as UTF-8. Text that a spreadsheet would run as a formula gets an apostrophe in front."""

    def cell(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else value

    csv.writer(buffer := io.StringIO(), delimiter=separator).writerow(map(cell, cells))
    return buffer.getvalue().encode(errors="backslashreplace")


def encode_csv(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    return b"".join([csv_line(columns), *(csv_line(map(row.get, columns)) for row in rows)])


def _lines(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    clean = _unguarded if "'" in text else str.strip
    try:
        yield from ((reader.line_num, list(map(clean, cells))) for cells in reader)
    except csv.Error as error:
        raise InputError(f"line {reader.line_num} is not valid CSV ({error})") from error


def _unguarded(cell: str) -> str:
    """Without the apostrophe that `csv_line` adds."""
    cell = cell.strip()
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def _width(text: str, separator: str) -> int:
    """The most cells that a separator gives to a line of words, as a header is."""
    first = islice(_lines(text, separator), _GLANCE)
    return max((len(cells) for _, cells in first if not any(map(is_number, cells))), default=0)


def _table(names: list[str], lines: list[tuple[int, list[str]]]) -> Table:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"has two columns named {repeated[0]!r}; keep one")
    for line, cells in lines:
        if any(cells[len(names) :]):
            raise InputError(f"line {line} has more cells than the header; quote numbers that hold a comma")
    rows = [cells[: len(names)] + [""] * (len(names) - len(cells)) for _, cells in lines]
    return Table(names, [line for line, _ in lines], rows)


def _parsed(text: str) -> float:
    try:
        return float(text.replace("−", "-").replace(",", "."))
    except ValueError:
        return math.nan


def _number(text: str, line: int, column: str) -> float:
    if not math.isfinite(value := _parsed(text)):
        raise InputError(f"line {line}: {column} is {text[:40]!r}, which is not a number")
    return value
