"""Each person's attributes: the target that is studied, and the biases that could be confounded with it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.io.files import PathLike
from mien.io.tables.cells import is_unlabelled, key_of, rough
from mien.io.tables.reading import read_table
from mien.io.tables.spellings import matched_ids, report_matches, usual_spellings
from mien.io.tables.table import Table

MOST_CATEGORIES = 20


@dataclass(frozen=True, eq=False)
class Attribute:
    name: str  # as the user wrote it
    values: Array  # (N, C) with NaN where it is not known: a number, or 0 and 1 for categories
    labels: tuple[str, ...] = ()  # the categories; if there are two, one column is 0 for the first and 1 for the second


@dataclass(frozen=True, eq=False)
class Attributes:
    target: Attribute  # of one column
    biases: tuple[Attribute, ...]

    @property
    def bias_values(self) -> Array:
        """(N, B) the columns of all the biases."""
        return np.hstack([self.target.values[:, :0], *(bias.values for bias in self.biases)])

    @property
    def complete(self) -> Array:
        """(N,) which people have the target and every bias."""
        return np.isfinite(np.c_[self.target.values, self.bias_values]).all(axis=1)


def names_in(given: str | Sequence[str]) -> list[str]:
    """The names in a sequence, or in a string that separates them with commas or semicolons."""
    return [name.strip() for name in re.split("[,;]", given) if name.strip()] if isinstance(given, str) else list(given)


def read_attributes(
    path: PathLike, ids: Sequence[str] | int | None, *, target: str, bias: str | Sequence[str] = ()
) -> Attributes:
    """Read the attributes of the people in `ids`. If `ids` is a count or None, the table's rows are taken in order.

    `target` and each bias name a column. `column=value` sets one category against all the others.
    """
    biases = names_in(bias)
    if len({key_of(name) for name in (target, *biases)}) <= len(biases):
        raise InputError("an attribute is named twice among the target and the biases")
    with about(path):
        table = read_table(path)
        rows = rows_of(table, len(table) if ids is None else ids)
        first, *others = (_attribute(table, rows, name) for name in (target, *biases))
        if first.values.shape[1] > 1:
            raise InputError(
                f"{target} has {len(first.labels)} categories, and a target needs two; "
                f"set one against the rest, as in --target '{target}={first.labels[0]}'"
            )
    return Attributes(first, tuple(others))


def rows_of(table: Table, ids: Sequence[str] | int) -> Array:
    """(N,) each person's row, or -1."""
    if isinstance(ids, int):
        if len(table) != ids:
            raise InputError(f"has {len(table):,} rows for {ids:,} shapes; give both tables a column named id")
        return np.arange(ids)
    columns, first = list(map(table.column, table.id_columns())), table.names[0]
    # A numeric first column counts only if its values are unique, or ages could be taken for numbered ids.
    columns.append(
        table.column(first) if len(set(table.column(first))) == len(table) or not table.is_numeric(first) else []
    )
    # People add paths and endings. An id that is spelt exactly always has its own row.
    cells, meant = max(
        ((cells, matched_ids(cells, ids, _plain_id)) for cells in columns),
        key=lambda found: (len(found[1]), len(set(found[0]) & set(ids))),
    )
    counts, taken = Counter(_plain_id(cell) for cell in cells if cell not in meant), set(meant.values())
    twice = [meant[cell] for cell, count in Counter(cells).items() if count > 1 and cell in meant]
    if twice := twice + [name for name in ids if name not in taken and counts[_plain_id(name)] > 1]:
        raise InputError(f"has several rows for {twice[0]!r}; keep one")
    if not meant:
        raise InputError(f"names none of the shapes; it needs a column named id, with values such as {ids[0]!r}")
    report_matches(meant)
    rows = {meant[cell]: row for row, cell in enumerate(cells) if cell in meant}
    found = np.array([rows.get(name, -1) for name in ids])
    if (lacking := np.flatnonzero(found < 0)).size:
        warn(f"{len(lacking):,} of {len(ids):,} shapes have no row of attributes, such as {ids[lacking[0]]!r}")
    return found


def _plain_id(text: str) -> str:
    return rough(re.sub(r"\.[a-z]{3,4}$", "", PureWindowsPath(text).name.lower()))


def _attribute(table: Table, rows: Array, name: str) -> Attribute:
    column, _, chosen = (name, "", "") if name in table else name.partition("=")
    cells = table.column(column)
    if not chosen and table.is_numeric(column):
        found = Attribute(name, np.r_[table.numbers(column, missing=True), np.nan][rows, None])
    else:
        found = _categories(name, [cells[row] if row >= 0 else "" for row in rows], chosen)
    if len(np.unique(found.values[np.isfinite(found.values)])) < 2:
        raise InputError(f"{name} is the same, or missing, for everyone")
    return found


def _is_unknown(cell: str) -> bool:
    return rough(cell) in ("unknown", "missing") or is_unlabelled(cell)


def _categories(name: str, cells: list[str], chosen: str) -> Attribute:
    usual_spellings(dict.fromkeys((cell for cell in cells if not _is_unknown(cell)), 1), name)  # says what is merged
    keys = np.array(["" if _is_unknown(cell) else rough(cell[:200]) for cell in cells])
    labels = {key: cells[(keys == key).argmax()] for key in sorted(set(keys.tolist()) - {""})}
    if chosen and rough(chosen) not in labels:
        raise InputError(f"nobody has {name}; the values are {', '.join(list(labels.values())[:MOST_CATEGORIES])}")
    if not chosen and len(labels) > MOST_CATEGORIES:
        raise InputError(
            f"{name} holds {len(labels):,} different texts; use numbers, or {MOST_CATEGORIES} categories at most"
        )
    columns = [rough(chosen)] if chosen else list(labels)[len(labels) == 2 :]
    values = np.where(keys[:, None] == "", np.nan, keys[:, None] == np.array(columns, str))
    return Attribute(name, values, ("others", labels[columns[0]]) if chosen else tuple(labels.values()))
