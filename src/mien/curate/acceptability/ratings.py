"""Tables of `rater,id,accept`."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.io.files import PathLike
from mien.io.tables.cells import flag_of, is_missing, rough
from mien.io.tables.reading import read_table
from mien.io.tables.spellings import listed, matched_ids, report_matches, usual_spellings

MOST_RATERS = 500
_WORDS = {"accept": True, "accepted": True, "reject": False, "rejected": False}
_VERDICTS = ("accept", "accepted")


@dataclass(frozen=True, eq=False)
class Ratings:
    raters: tuple[str, ...]  # the expert first
    votes: Array  # (R, N) 1, 0 or NaN, for each head
    random: Array  # (N,) whether the expert's head was drawn at random, and not chosen by a model


class _Vote(NamedTuple):
    line: int
    rater: str
    head: int
    accept: bool
    drawn: bool


def read_ratings(path: PathLike, ids: list[str], expert: str, *, strict: bool = True) -> Ratings:
    """Read ratings, keeping each rater's last one of a head. Unless `strict`, those of unknown heads are left out."""
    with about(path):
        given = _votes(path, ids, strict=strict)
        usual = usual_spellings([expert, *dict.fromkeys(vote.rater for vote in given)], "rater", ids=True)
        rows = {name: k for k, name in enumerate(dict.fromkeys(usual.values()))}
        if len(rows) > MOST_RATERS:
            raise InputError(f"has over {MOST_RATERS} raters, which is the limit; pool some")
        last, replaced = dict[tuple[int, int], _Vote](), []
        for vote in given:
            if earlier := last.get(place := (rows[usual[vote.rater]], vote.head)):
                if earlier.rater != vote.rater and earlier.accept != vote.accept:
                    raise InputError(
                        f"lines {earlier.line} and {vote.line}: {earlier.rater!r} and {vote.rater!r} disagree about "
                        "one head; spell them alike if they are one rater, and rename one if they are two"
                    )
                replaced.append(str(earlier.line))
            last[place] = vote
    if replaced:
        warn(f"{path}: passed over line {listed(replaced)}, as the rater rates that head again further down")
    if not given:
        warn(f"{path}: rates none of these heads")
    votes, random = np.full((len(rows), len(ids)), np.nan), np.ones(len(ids), bool)
    for (row, head), vote in last.items():
        votes[row, head] = vote.accept
        if row == 0:
            random[head] = vote.drawn
    return Ratings(tuple(rows), votes, random)


def _votes(path: PathLike, ids: list[str], *, strict: bool) -> list[_Vote]:
    table = read_table(path, having=_VERDICTS)
    columns = table.filled("rater"), table.filled("id"), table.column(table.among(_VERDICTS) or "")
    report_matches(meant := matched_ids(columns[1], ids))
    heads, votes = {name: k for k, name in enumerate(ids)}, []
    for line, rater, name, word, chosen in zip(table.lines, *columns, table.optional("chosen"), strict=True):
        if name not in meant and strict:
            raise InputError(f"line {line}: the features have no head {name[:40]!r}")
        if name in meant and not is_missing(word):
            if (accept := _WORDS.get(rough(word), flag_of(word))) is None:
                raise InputError(f"line {line}: accept is {word[:40]!r}; write 1 or 0")
            votes.append(_Vote(line, rater, heads[meant[name]], accept, chosen.lower() != "model"))
    if votes and (unknown := [repr(name[:40]) for name in dict.fromkeys(columns[1]) if name not in meant]):
        warn(f"{path}: passed over the ratings of {listed(unknown)}, which the features lack")
    return votes


def agreement(votes: Array) -> tuple[Array, Array]:
    """(R − 1,) each proxy's correlation with the expert, 0 where either never varies, and the heads that they share."""
    shared = np.isfinite(votes[1:]) & np.isfinite(votes[0])
    counts = shared.sum(axis=1)
    a, b = (np.where(shared, v, 0) for v in (votes[0], votes[1:]))
    a, b = ((v - v.sum(axis=1, keepdims=True) / np.maximum(counts, 1)[:, None]) * shared for v in (a, b))
    return (a * b).sum(axis=1) / np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1) + 1e-12), counts
