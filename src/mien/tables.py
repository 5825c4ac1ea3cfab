"""Tables as people and spreadsheets save them."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from mien.errors import InputError
from mien.files import PathLike, read_text

SEPARATORS = ",;\t|"


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]  # by column key

    def number(self, column: str) -> float:
        """A cell's value, with a decimal point or comma."""
        text = self.cells.get(column, "")
        try:
            value = float(text.replace("−", "-").replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"line {self.line}: {column} is {text[:40]!r}, which is not a number")
        return value


def key_of(text: str) -> str:
    """A name without regard to letter case, spaces and hyphens."""
    return re.sub(r"[\s_-]+", "_", text.strip().lower())


def read_rows(path: PathLike, *, first_column: Collection[str]) -> list[Row]:
    """The rows under the header, which is the first line that holds one of the names in `first_column`.

    Titles above it, empty rows and empty columns are passed over. Every row has that column under
    the first of its names.
    """
    text = read_text(path)
    if "\0" in text:
        raise InputError("is not UTF-8 text; save it as CSV UTF-8")
    wanted = next(iter(first_column))
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise InputError(f"line {reader.line_num} is not valid CSV ({error})") from error
        for at, (_, cells) in enumerate(lines):
            names = [wanted if key_of(cell) in first_column else key_of(cell) for cell in cells]
            if wanted in names and sum(map(bool, names)) > 1:
                return _rows(names, [(line, row) for line, row in lines[at + 1 :] if any(row) and row != cells])
    raise InputError(f"has no header with a column named {wanted!r}")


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


def _rows(names: list[str], lines: list[tuple[int, list[str]]]) -> list[Row]:
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"has two columns named {repeated[0]!r}; keep one")
    for line, cells in lines:
        if any(cells[len(names) :]):
            raise InputError(f"line {line} has more cells than the header; quote numbers that hold a comma")
    return [Row(line, dict(zip(names, cells, strict=False))) for line, cells in lines]
