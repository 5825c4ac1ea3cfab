"""A table's columns, as text, numbers, labels or flags."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, warn
from mien.io.tables.cells import GREATEST, flag_of, is_missing, is_number, key_of, number_of
from mien.io.tables.spellings import listed, usual_spellings

ID_COLUMNS = ("id", "face_id", "subject", "subjectid", "participant", "specimen", "file", "image", "name")
_SAMPLE = 200  # cells that show what a column holds


@dataclass(frozen=True, eq=False)
class Table:
    headers: dict[str, str]  # as the file spells them, by key; an index without a heading has an empty one
    lines: Sequence[int]  # each row's, in the file
    cells: dict[str, Sequence[str]]  # each column's, by key

    @classmethod
    def of(cls, records: Iterable[Mapping[str, object]]) -> "Table":
        """From rows in memory, numbered as if under a header."""
        rows = list(records)
        headers = {key_of(name): name for name in dict.fromkeys(name for row in rows for name in row)}
        cells: dict[str, Sequence[str]] = {
            key: ["" if row.get(name) is None else str(row[name]) for row in rows] for key, name in headers.items()
        }
        return cls(headers, range(2, len(rows) + 2), cells)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return key_of(name) in self.cells

    @property
    def names(self) -> list[str]:
        return list(self.cells)

    def among(self, names: Iterable[str]) -> str | None:
        """The first of `names` that heads a column."""
        return next((name for name in names if name in self), None)

    def id_columns(self) -> list[str]:
        """The columns whose headings say that they name the rows."""
        return [name for name in self.cells if name in ID_COLUMNS or name.endswith("_id")]

    def take(self, rows: Sequence[int]) -> "Table":
        cells: dict[str, Sequence[str]] = {key: [column[row] for row in rows] for key, column in self.cells.items()}
        return Table(self.headers, [self.lines[row] for row in rows], cells)

    def column(self, name: str) -> Sequence[str]:
        if name not in self:
            raise InputError(f"has no column {name!r}; it has {', '.join(filter(None, self.headers.values()))[:300]}")
        return self.cells[key_of(name)]

    def optional(self, name: str) -> Sequence[str]:
        """A column, with empty cells if there is none."""
        return self.cells.get(key_of(name)) or [""] * len(self)

    def filled(self, name: str) -> Sequence[str]:
        """A column that may have no empty cell."""
        if "" in (cells := self.column(name)):
            raise InputError(f"line {self.lines[cells.index('')]}: {name} is empty; fill it in, or delete the row")
        return cells

    def labels(self, name: str, *, ids: bool = False) -> list[str]:
        """A column of categories, or with `ids` one of people, each in its commonest spelling."""
        cells = self.optional(name)
        usual = usual_spellings(cells, name, ids=ids)
        return [usual[cell] for cell in cells]

    def flags(self, name: str, *, blank: bool | None = None) -> Array:
        """(rows,) yes or no. An empty cell, or the lack of the column, means `blank` if that is given."""
        cells = self.column(name) if blank is None else self.optional(name)
        meanings = {cell: flag_of(cell) if cell else blank for cell in dict.fromkeys(cells)}
        for cell in (cell for cell, meaning in meanings.items() if meaning is None):
            raise InputError(f"line {self.lines[cells.index(cell)]}: {name} is {cell[:40]!r}; write 1 or 0")
        return np.array([meanings[cell] for cell in cells], bool)

    def is_numeric(self, name: str) -> bool:
        """Mostly so: a slip in a column of numbers is to be reported, and must not hide the column."""
        given = [cell for cell in self.column(name)[: 50 * _SAMPLE] if cell and not is_missing(cell)][:_SAMPLE]
        return 2 * sum(map(is_number, given)) > len(given)

    def numeric(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that are columns of numbers. A warning names any other that holds some numbers."""
        kinds = {name: self.is_numeric(name) for name in names}
        if mixed := [name for name in kinds if not kinds[name] and any(map(is_number, self.column(name)[:_SAMPLE]))]:
            warn(f"passed over column {listed(mixed)}, as it holds more words than numbers")
        return [name for name in kinds if kinds[name]]

    def matrix(self, names: Sequence[str], *, missing: bool = False) -> Array:
        """(rows, names)."""
        return np.reshape([self.numbers(name, missing=missing) for name in names], (len(names), len(self))).T.copy()

    def numbers(self, name: str, *, missing: bool = False) -> Array:
        """(rows,) finite floats. With `missing`, a cell that is empty, NA or the like is NaN, and not an error."""
        cells = self.column(name)
        with suppress(ValueError):
            values = np.array(list(map(float, cells)), float)
            # Only a column in which each point could be parting thousands needs a closer look.
            if (np.abs(values) < GREATEST).all() and (_marks(cells[:_SAMPLE]) or "," not in self._marks):
                return values
        texts = [cell for cell in dict.fromkeys(cells) if not (missing and is_missing(cell))]
        readings = {text: (number_of(text, "."), number_of(text, ",")) for text in texts}
        marks = _marks(texts) or self._marks
        found = {}
        for text, (by_point, by_comma) in readings.items():
            if math.isnan(by_point) and math.isnan(by_comma):
                line = self.lines[cells.index(text)]
                raise InputError(f"line {line}: {name} is {text[:40]!r}, which is not a number")
            if abs(by_point - by_comma) > 0 and _in_doubt(text, marks, texts):
                raise InputError(
                    f"line {self.lines[cells.index(text)]}: {name} is {text!r}, which may be {by_point:g} or "
                    f"{by_comma:g}; write numbers with a decimal point, and without thousands marks"
                )
            found[text] = (
                by_comma if math.isnan(by_point) or (marks == {","} and not math.isnan(by_comma)) else by_point
            )
        return np.array([found.get(cell, math.nan) for cell in cells], float)

    @cached_property
    def _marks(self) -> set[str]:
        return _marks(cell for cells in self.cells.values() for cell in cells[:_SAMPLE] if "," in cell or "." in cell)


def _marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    marks = set[str]()
    for cell in cells:
        for mark, other in (".,", ",."):
            if mark not in marks and (mark in cell or cell.count(other) > 1):
                marks |= {mark} if math.isnan(number_of(cell, other)) and is_number(cell) else set()
    return marks


def _in_doubt(text: str, marks: set[str], column: list[str]) -> bool:
    """Whether the mark in a number such as 1,234 or 1.234 could be decimal as well as part thousands."""
    own, other = (",", ".") if "," in text else (".", ",")
    if marks != {other}:
        return own == "," and marks != {own}
    # A format that parts thousands does so in all of its column, and gives all the same decimals.
    return any(other in cell for cell in column)
