"""Reads tables of two-alternative trials in FaceMap's layout, in pwcmp's, or in any other whose columns are named."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about
from mien.io.files import PathLike, as_paths
from mien.io.tables.cells import key_of, rough
from mien.io.tables.reading import read_table
from mien.io.tables.spellings import usual_spellings
from mien.io.tables.table import Table
from mien.study.analysis.codes import REFERENCE

CHOICE = "is_a_selected"
ROLES = ("observer", "scene", "a", "b", "choice", "winner", "loser")
FACEMAP_FACTORS = ("level", "distortion", "part")  # in the order of its labels
SIDE = "side"
_MEANS_A = {
    "1": True,
    "true": True,
    "yes": True,
    "a": True,
    "0": False,
    "2": False,
    "false": False,
    "no": False,
    "b": False,
}


@dataclass(frozen=True, eq=False)
class Trials:
    """T pairwise trials. The values of `factors` and `columns` are arrays of strings."""

    factors: Mapping[str, Array]  # (T, 2) what A and B were
    columns: Mapping[str, Array]  # (T,) the other columns; "observer" is among them if the table has it
    a_won: Array  # (T,) bool
    sources: tuple[Path, ...] = ()

    def __len__(self) -> int:
        return len(self.a_won)

    def only(self, kept: Array) -> "Trials":
        factors, columns = ({k: v[kept] for k, v in named.items()} for named in (self.factors, self.columns))
        return Trials(factors, columns, self.a_won[kept], self.sources)

    def column(self, name: str) -> Array:
        if key_of(name) not in self.columns:
            raise InputError(f"the trials have no column {name!r}; they have {', '.join(self.columns) or 'no others'}")
        return self.columns[key_of(name)]

    def chosen(self, by: Sequence[str] | str | None) -> list[str]:
        """Return the factors that define a condition.

        The default is `condition`, or else all but the side of the face.
        """
        if by is None:
            by = ["condition"] if "condition" in self.factors else [name for name in self.factors if name != SIDE]
        names = [key_of(name) for name in (by.split(",") if isinstance(by, str) else by) if name.strip()]
        if not names or any(name not in self.factors for name in names):
            raise InputError(f"cannot scale by {','.join(names)!r}; choose among {', '.join(self.factors)}")
        return [name for name in FACEMAP_FACTORS if name in names] + [
            n for n in dict.fromkeys(names) if n not in FACEMAP_FACTORS
        ]

    def conditions(self, by: Sequence[str], *, merge: bool = True) -> tuple[Array, Array, Array]:
        """Return the conditions' (N, F) values of the factors, and the index of each trial's winner and loser.

        `merge` treats the copies of FaceMap's reference, which differ only in their level, as one condition.
        """
        tables, codes = [self.factors[name] for name in by], np.zeros(2 * len(self), np.int64)
        if merge and "level" in by and "part" in self.factors:
            tables[by.index("level")] = np.where(self.factors["part"] == REFERENCE, "0", self.factors["level"])
        for table in tables:
            values, numbers = np.unique(table.ravel(), return_inverse=True)
            _, firsts, codes = np.unique(codes * len(values) + numbers, return_index=True, return_inverse=True)
        a, b = codes.reshape(-1, 2).T
        values = np.stack([table.ravel()[firsts] for table in tables], axis=1)
        return values, np.where(self.a_won, a, b), np.where(self.a_won, b, a)


TrialsLike = Trials | PathLike | Sequence[PathLike]


def paths_of(given: PathLike | Sequence[PathLike]) -> list[Path]:
    paths = as_paths(given)
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise InputError("name each table once")
    return paths


def sources_of(given: TrialsLike) -> Sequence[Path]:
    """Return the files that the trials come from, without reading them."""
    return given.sources if isinstance(given, Trials) else paths_of(given)


def read_trials(given: TrialsLike, columns: Mapping[str, str] | str | None = None) -> Trials:
    """`columns` names the table's own column for any of `ROLES`, as a mapping or as "a=left,b=right"."""
    if isinstance(given, Trials):
        return given
    roles, parts = _roles(columns), []
    for path in (paths := paths_of(given)):
        with about(path):
            answer = roles.get("choice") or roles.get("winner") or CHOICE
            try:
                table = read_table(path, having=(answer,))
            except InputError as error:
                advice = "; name the columns with --columns, as in a=left,b=right,choice=answer"
                raise InputError(error.args[0] + advice * ("no header" in error.args[0])) from None
            parts.append(_parsed(table, roles))
            if parts[-1].factors.keys() - {SIDE} != parts[0].factors.keys() - {SIDE} or (
                "observer" in parts[-1].columns
            ) != ("observer" in parts[0].columns):
                raise InputError(f"has other columns than {paths[0]}; scale it by itself")
    factors, others = (_joined([getattr(part, field) for part in parts]) for field in ("factors", "columns"))
    factors = {name: _one_spelling(name, values) for name, values in factors.items()}
    others |= {name: _one_spelling(name, others[name]) for name in ROLES[:2] if name in others}
    return Trials(factors, others, np.concatenate([part.a_won for part in parts]), tuple(paths))


def trials_of(records: Iterable[Mapping[str, object]]) -> Trials:
    """Make trials from rows in memory that have the same columns as a table."""
    return _parsed(Table.of(records), {})


def _one_spelling(name: str, values: Array) -> Array:
    """Merge spellings such as "Blur" and "blur", unless a trial compares them. Single letters keep their case."""
    texts, numbers, counts = np.unique(values, return_inverse=True, return_counts=True)
    if values.ndim == 2:
        keys = np.array([rough(text) for text in texts.tolist()])[numbers].reshape(values.shape)
        if ((keys[:, 0] == keys[:, 1]) & (values[:, 0] != values[:, 1])).any():
            return values
    pairs = zip(texts.tolist(), counts.tolist(), strict=True)
    given = {text: count for text, count in pairs if len(text) > 1 or not text.isalpha()}
    usual = usual_spellings(given, name, ids=name in ROLES[:2])
    return np.array([usual.get(text, text) for text in texts.tolist()])[numbers].reshape(values.shape)


def _joined(tables: list[Mapping[str, Array]]) -> dict[str, Array]:
    return {k: np.concatenate([table[k] for table in tables]) for k in tables[0] if all(k in table for table in tables)}


def _roles(columns: Mapping[str, str] | str | None) -> dict[str, str]:
    items = (
        [item.partition("=")[::2] for item in columns.split(",")]
        if isinstance(columns, str)
        else (columns or {}).items()
    )
    roles = {key_of(role): key_of(name) for role, name in items}
    if not roles.keys() <= set(ROLES) or not all(roles.values()):
        raise InputError(f"write --columns as in a=left,b=right,choice=answer; the roles are {', '.join(ROLES)}")
    return roles


def _parsed(table: Table, roles: Mapping[str, str]) -> Trials:
    if not table:
        raise InputError("holds no trials")
    names = list(filter(None, table.names))
    for name in roles.values():
        table.column(name)
    pairs = {name[:-2]: (name, f"{name[:-2]}_b") for name in names if name.endswith("_a") and f"{name[:-2]}_b" in names}
    for first, second in (("a", "b"), ("winner", "loser")):
        if first in roles and second in roles:
            pairs = {"condition": (roles[first], roles[second])}
    if not pairs.keys() - {SIDE}:
        raise InputError("has no columns such as condition_A and condition_B; name them with --columns a=...,b=...")
    factors = {name: np.stack([_texts(table, column, name) for column in both], axis=1) for name, both in pairs.items()}
    paired = {column for both in pairs.values() for column in both}
    others = {name: name for name in names if name not in paired} | {r: roles[r] for r in ROLES[:2] if r in roles}
    columns = {name: _texts(table, column, name, required=name == "observer") for name, column in others.items()}
    if "winner" not in roles:
        return Trials(factors, columns, _choices(table, roles.get("choice", CHOICE)))
    winners, both = _texts(table, roles["winner"], "condition")[:, None], next(iter(factors.values()))
    matches = winners == both
    for row in np.flatnonzero(~matches.any(axis=1)).tolist():
        matches[row] = [rough(text) == rough(winners[row, 0]) for text in both[row]]
        if matches[row].all() and both[row, 0] != both[row, 1]:
            raise InputError(f"line {table.lines[row]}: the winner could be either condition; spell it as one of them")
    if not matches.any(axis=1).all():
        raise InputError(
            f"line {table.lines[int(matches.any(axis=1).argmin())]}: the winner is neither of the two conditions"
        )
    return Trials(factors, columns, matches[:, 0])


def _plain(text: str, meaning: str) -> str:
    """Undo what spreadsheets do to a value: 2.000 and 2 are one level."""
    text = rough(text) if meaning == "choice" else unicodedata.normalize("NFC", text)
    if meaning in ("level", "choice") and (number := re.fullmatch(r"0*(\d+)([.,]0*)?", text)):
        return number[1]
    if meaning == "level" and re.fullmatch(r"-?\d+[.,]\d+", text):
        return text.replace(",", ".").rstrip("0")
    return text.lower() if meaning in (*FACEMAP_FACTORS, SIDE) else text


def _texts(table: Table, column: str, meaning: str, *, required: bool = True) -> Array:
    cells = table.filled(column) if required and meaning != SIDE else table.column(column)
    places = {cell: at for at, cell in enumerate(dict.fromkeys(cells))}
    if required and len(longest := max(places, key=len)) > 200:  # NumPy pads every string to the longest
        raise InputError(f"line {table.lines[cells.index(longest)]}: {column} is over 200 characters; shorten it")
    return np.array([_plain(cell[:200], meaning) for cell in places])[[places[cell] for cell in cells]]


def _choices(table: Table, column: str) -> Array:
    texts = _texts(table, column, "choice").tolist()
    allowed = _MEANS_A.keys() - ({"2"} if "0" in texts else set())
    for line, text in zip(table.lines, texts, strict=True):
        if text not in allowed:
            raise InputError(f"line {line}: {column} is {text[:40]!r}; write 1 if A was chosen, and 0 if B was")
    return np.array([_MEANS_A[text] for text in texts])
