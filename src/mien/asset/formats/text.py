"""Rows of numbers in text formats, read and written in bulk."""

from collections.abc import Sequence

import numpy as np

from mien.arrays import Array
from mien.errors import InputError


def parse_rows(rows: Sequence[bytes], what: str, dtype: type = float) -> tuple[Array, Array]:
    """All the numbers in `rows`, and how many each row holds."""
    text = b"\n".join([b"", *rows, b""])
    codes = np.frombuffer(text, np.uint8)
    blank = codes <= 32
    words = np.flatnonzero(blank[:-1] & ~blank[1:])
    counts = np.diff(np.searchsorted(words, np.flatnonzero(codes == 10)))
    values: Array
    try:
        values = np.fromstring(text.replace(b",", b"."), dtype, sep=" ") if len(words) else np.zeros(0, dtype)
    except (ValueError, DeprecationWarning):
        values = np.zeros(0)
    if len(values) != len(words):
        raise InputError(f"a {what} holds something that is not a number{_culprit(rows, dtype)}; export it again")
    return values, counts


def _culprit(rows: Sequence[bytes], dtype: type) -> str:
    for row in rows:
        try:
            [dtype(word) for word in row.replace(b",", b".").split()]
        except ValueError:
            return f" ({row[:60].decode(errors='replace').strip()!r})"
    return ""


def columns(values: Array, counts: Array, start: int, stop: int, fill: float = 0) -> Array:
    """Columns `start:stop` of parsed rows, with `fill` where a row is too short."""
    if len(counts) and counts.min() == counts.max() >= stop:
        return values.reshape(len(counts), -1)[:, start:stop]
    steps = np.arange(start, stop)
    places = (np.cumsum(counts) - counts)[:, None] + steps
    return np.append(values, fill)[np.where(steps < counts[:, None], places, -1)]


def format_rows(pattern: str, table: Array) -> str:
    """One line for each row of `table`, by a %-pattern."""
    return (pattern + "\n") * len(table) % tuple(table.ravel().tolist())
