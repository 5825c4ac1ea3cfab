"""Tables of `rater,id,accept`."""

from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.files import PathLike
from mien.tables import read_rows

MOST_RATERS = 500
_WORDS = dict.fromkeys(("yes", "y", "true", "accept", "accepted"), 1) | dict.fromkeys(
    ("no", "n", "false", "reject", "rejected"), 0
)


@dataclass(frozen=True, eq=False)
class Ratings:
    raters: tuple[str, ...]  # the expert first
    votes: Array  # (R, N) 1, 0 or NaN, for each head
    random: Array  # (N,) whether the expert's head was drawn at random, and not chosen by a model


def key_of_name(text: str) -> str:
    """Spreadsheets drop an id's leading zeros, and people vary their names' case."""
    return text.lstrip("0") or "0" if text.isdecimal() else normalize("NFKC", text).removeprefix("'").casefold()


def read_ratings(path: PathLike, ids: list[str], expert: str, *, strict: bool = True) -> Ratings:
    """A rater's last word on a head stands. Unless `strict`, ratings of other heads are passed over."""
    keys = [key_of_name(name) for name in ids]
    loose = {key: k for k, key in enumerate(keys)} if len(set(keys)) == len(keys) else {}
    exact, raters, cells = {name: k for k, name in enumerate(ids)}, {key_of_name(expert): expert}, []
    with about(path):
        for row in read_rows(path, first_column=("accept", "accepted")):
            if not (rater := row.cells.get("rater")) or not (name := row.cells.get("id")):
                raise InputError(f"line {row.line} lacks its rater or id; the columns are rater,id,accept")
            if (head := exact.get(name, loose.get(key_of_name(name)))) is None and strict:
                raise InputError(f"line {row.line}: the features have no head {name[:40]!r}")
            if head is not None and (word := row.cells.get("accept", "").lower()):
                if (vote := _WORDS[word] if word in _WORDS else row.number("accept")) not in (0, 1):
                    raise InputError(f"line {row.line}: accept is {word[:40]!r}; write 1 or 0")
                raters.setdefault(key_of_name(rater), rater)
                cells.append((key_of_name(rater), head, vote, row.cells.get("chosen", "").lower() != "model"))
        if len(raters) > MOST_RATERS:
            raise InputError(f"has over {MOST_RATERS} raters, which is the limit; pool some")
    if not cells:
        warn(f"{path}: rates none of these heads")
    rows, votes, random = (
        {key: k for k, key in enumerate(raters)},
        np.full((len(raters), len(ids)), np.nan),
        np.ones(len(ids), bool),
    )
    for rater, head, vote, drawn in cells:
        votes[rows[rater], head], random[head] = vote, drawn if rows[rater] == 0 else random[head]
    return Ratings(tuple(raters.values()), votes, random)


def agreement(votes: Array) -> tuple[Array, Array]:
    """(R − 1,) each proxy's correlation with the expert, 0 where either never varies, and the heads that they share."""
    shared = np.isfinite(votes[1:]) & np.isfinite(votes[0])
    counts = shared.sum(axis=1)
    a, b = (np.where(shared, v, 0) for v in (votes[0], votes[1:]))
    a, b = ((v - v.sum(axis=1, keepdims=True) / np.maximum(counts, 1)[:, None]) * shared for v in (a, b))
    return (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1e-12), counts
