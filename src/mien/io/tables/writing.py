"""Rows for spreadsheets, and cells for people."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence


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
