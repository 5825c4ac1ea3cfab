"""Who is who among shapes, so that nobody is on both sides of a split."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, collected_warnings, warn
from mien.io.files import PathLike
from mien.io.tables.cells import is_unlabelled, key_of
from mien.io.tables.reading import read_table
from mien.io.tables.table import Table
from mien.shape.data.attributes import rows_of
from mien.shape.data.landmark_tables import is_json, is_tps, landmark_rows

_WORDS = ("person", "identity", "subject", "participant", "patient", "individual")
PERSON_COLUMNS = tuple(word + ending for word in _WORDS for ending in ("", "_id", "id"))


@dataclass(frozen=True, eq=False)
class People:
    numbers: Array  # (N,) each shape's person, counted from 0 in the order in which they first appear
    rule: str  # how they were told apart, in words that follow "told apart by"

    @classmethod
    def of(cls, names: Sequence[object], rule: str) -> "People":
        numbers: dict[object, int] = {}
        return cls(np.array([numbers.setdefault(name, len(numbers)) for name in names], int), rule)

    @property
    def count(self) -> int:
        return len(np.unique(self.numbers))

    @property
    def repeated(self) -> bool:
        return self.count < len(self.numbers)

    def among(self, rows: Array) -> "People":
        return People.of(self.numbers[rows].tolist(), self.rule)

    def check_enough(self, fewest: int) -> None:
        if self.count < fewest:
            raise InputError(
                f"by {self.rule} there are only {self.count} people, and {fewest} are needed to hold some out; "
                "change --person, where `none` tests on new shapes of known people"
            )

    def shuffled(self, random: np.random.Generator) -> tuple[Array, Array]:
        """The people in a random order, and (N,) the place of each shape's person in it."""
        order = random.permutation(self.count)
        return order, order.argsort()[self.numbers]

    def turns(self) -> Array:
        """(N,) how many earlier shapes show the same person."""
        seen, turns = Counter[int](), []
        for number in self.numbers.tolist():
            turns.append(seen[number])
            seen[number] += 1
        return np.array(turns)

    def facts(self) -> dict[str, int | str]:
        return {"people": self.count, "told_apart_by": self.rule}


def sentence_of(facts: Mapping[str, object]) -> str:
    """Say how the people were told apart, given their `facts`."""
    return "The {people:,} people were told apart by {told_apart_by}.".format_map(facts)


def people_of(
    ids: Sequence[str] | int, person: str | None, *, source: PathLike | None = None, attributes: PathLike | None = None
) -> People:
    """Tell apart the people behind shapes, of which `ids` gives the names or only the number.

    `person` is a column of the shapes' `source` or of their `attributes`, a pattern on the ids, or "none". Without it,
    the first of `PERSON_COLUMNS` that a table has is used, and else the ids are.
    """
    names = list(map(str, range(ids))) if isinstance(ids, int) else ids
    if person and key_of(person) == "none":
        return People.of(range(len(names)), "taking each shape for one person")
    own = landmark_rows(source, pixels=False) if source and _is_table(source) else None
    known = read_table(attributes) if attributes else None
    for column in [person] if person else PERSON_COLUMNS:
        if own and column in own:
            return _by_column(own, _own_rows(own, names), column, names)
        if known and column in known:
            with collected_warnings():  # Shapes without a row are reported with those whose cell is empty.
                rows = rows_of(known, ids)
            return _by_column(known, rows, column, names)
    if person:
        return _by_pattern(person, ids)
    people = People.of(names, "their ids")
    return people if people.repeated else People(people.numbers, "taking each shape for one person (see --person)")


def _is_table(path: PathLike) -> bool:
    return Path(path).is_file() and not (is_json(path) or is_tps(path))


def _own_rows(table: Table, ids: Sequence[str]) -> Array:
    """(N,) a row of each shape, in a table that may have a row for each point, or rows that were left out."""
    if len(table) == len(ids):
        return np.arange(len(ids))
    for name in (*table.id_columns(), *table.names):
        rows = {cell: row for row, cell in enumerate(table.column(name))}
        if rows.keys() >= set(ids):
            return np.array([rows[name] for name in ids])
    raise InputError("its rows cannot be matched to its shapes, to tell who is who; add a column named id")


def _by_column(table: Table, rows: Array, column: str, ids: Sequence[str]) -> People:
    labels = table.labels(column)
    cells = ["" if row < 0 or is_unlabelled(labels[row]) else labels[row] for row in rows]
    if lacking := [name for name, cell in zip(ids, cells, strict=True) if not cell]:
        warn(f"{len(lacking):,} shapes have no {column}, such as {lacking[0]!r}; each of their ids counts as a person")
    return People.of([cell or (name,) for name, cell in zip(ids, cells, strict=True)], f"the column {column}")


def _by_pattern(person: str, ids: Sequence[str] | int) -> People:
    try:
        pattern = re.compile(person)
    except re.error as error:
        raise InputError(f"--person {person!r} is neither a column nor a regular expression ({error})") from error
    if not pattern.groups:
        raise InputError(
            f"--person {person!r} is not a column of the tables; a pattern on the ids has the person's part in "
            "round brackets, as in '(.+)_'"
        )
    if isinstance(ids, int):
        raise InputError(f"the shapes have no ids to match --person {person!r} with; add a column named id")
    names = []
    for name in ids:
        if not (found := pattern.search(name)) or not any(found.groups()):
            raise InputError(f"--person {person!r} finds nobody in the id {name!r}; it must match every id")
        names.append(found.groups())
    return People.of(names, f"the pattern {person!r}")
