"""Tables of `rater,id,accept`."""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.io.files import PathLike
from mien.io.tables.cells import flag_of, is_missing, loose
from mien.io.tables.reading import read_table

MOST_RATERS = 500
_WORDS = {"accept": True, "accepted": True, "reject": False, "rejected": False}
_VERDICTS = ("accept", "accepted")


@dataclass(frozen=True, eq=False)
class Ratings:
    raters: tuple[str, ...]  # the expert first
    votes: Array  # (R, N) 1, 0 or NaN, for each head
    random: Array  # (N,) whether the expert's head was drawn at random, and not chosen by a model


def read_ratings(path: PathLike, ids: list[str], expert: str, *, strict: bool = True) -> Ratings:
    """Read ratings, keeping each rater's last one of a head. Unless `strict`, those of unknown heads are ignored."""
    keys = [loose(name) for name in ids]
    roughly = {key: k for k, key in enumerate(keys)} if len(set(keys)) == len(keys) else {}
    exact = {name: k for k, name in enumerate(ids)}
    raters, cells = {loose(expert): expert}, []
    with about(path):
        table = read_table(path, having=_VERDICTS)
        columns = table.filled("rater"), table.filled("id"), table.column(table.among(_VERDICTS) or "")
        for line, rater, name, word, chosen in zip(table.lines, *columns, table.optional("chosen"), strict=True):
            if (head := exact.get(name, roughly.get(loose(name)))) is None and strict:
                raise InputError(f"line {line}: the features have no head {name[:40]!r}")
            if head is not None and not is_missing(word):
                if (vote := _WORDS.get(loose(word), flag_of(word))) is None:
                    raise InputError(f"line {line}: accept is {word[:40]!r}; write 1 or 0")
                raters.setdefault(loose(rater), rater)
                cells.append((loose(rater), head, vote, chosen.lower() != "model"))
        if len(raters) > MOST_RATERS:
            raise InputError(f"has over {MOST_RATERS} raters, which is the limit; pool some")
    if not cells:
        warn(f"{path}: rates none of these heads")
    rows = {key: k for k, key in enumerate(raters)}
    votes, random = np.full((len(raters), len(ids)), np.nan), np.ones(len(ids), bool)
    for rater, head, vote, drawn in cells:
        votes[rows[rater], head] = vote
        if rows[rater] == 0:
            random[head] = drawn
    return Ratings(tuple(raters.values()), votes, random)


def agreement(votes: Array) -> tuple[Array, Array]:
    """(R − 1,) each proxy's correlation with the expert, 0 where either never varies, and the heads that they share."""
    shared = np.isfinite(votes[1:]) & np.isfinite(votes[0])
    counts = shared.sum(axis=1)
    a, b = (np.where(shared, v, 0) for v in (votes[0], votes[1:]))
    a, b = ((v - v.sum(axis=1, keepdims=True) / np.maximum(counts, 1)[:, None]) * shared for v in (a, b))
    return (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1e-12), counts
