"""Sorts heads into accept, review and reject."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.curate.acceptability.features import read_features
from mien.curate.acceptability.model import Model, load_model, scored
from mien.curate.acceptability.ratings import Ratings, read_ratings
from mien.curate.acceptability.thresholds import bar, check_rate, shortfall
from mien.errors import about, warn
from mien.io.files import PathLike
from mien.io.tables.cells import loose

COLUMNS = ("id", "score", "verdict")
VERDICTS = ("accept", "review", "reject")


@dataclass(frozen=True, eq=False)
class Judged:
    model: Model
    rows: list[dict[str, Any]]
    values: Array  # (N, D) as scaled
    votes: Array  # (R, N) any ratings of these heads, the expert's first
    false_accept: float

    def summary(self) -> str:
        counts = ", ".join(f"{sum(row['verdict'] == name for row in self.rows):,} to {name}" for name in VERDICTS)
        return f"{counts}, for a false-accept rate of at most {100 * self.false_accept:g}%."


def apply(
    model: PathLike, features: PathLike, *, ratings: PathLike | None = None, false_accept: float | None = None,
    false_reject: float = 0.05,
) -> list[dict[str, Any]]:  # fmt: skip
    """A row of `COLUMNS` for each head. A positive score leans to "accept".

    Of the heads that the expert would reject, `false_accept` are accepted on average, and likewise `false_reject`.
    Proxies' `ratings` of these heads sharpen their scores, and the expert's own verdicts stand.
    """
    return judge(model, features, ratings=ratings, false_accept=false_accept, false_reject=false_reject).rows


def judge(
    path: PathLike, features: PathLike, *, ratings: PathLike | None, false_accept: float | None, false_reject: float
) -> Judged:
    model, heads = load_model(path), read_features(features)
    check_rate(false_accept := model.false_accept if false_accept is None else false_accept, "false-accept")
    check_rate(false_reject, "false-reject")
    with about(features):
        new = model.scaler(heads)
    at = model.places(heads.ids, new)
    votes, answers = (
        np.hstack([model.ratings.votes, np.full((len(model.ratings.raters), len(new)), np.nan)]),
        model.ratings.votes[0],
    )
    stated = votes[0, at]
    if ratings is not None:
        given = read_ratings(ratings, heads.ids, model.ratings.raters[0], strict=False)
        stated = np.where(np.isfinite(given.votes[0]), given.votes[0], stated)
        _add_proxies(model, given, votes, at)
    scores = scored(model.method, model.learned, np.vstack([model.values, new]), votes, at)
    told = np.isfinite(votes[1:, at][model.learned["kept"]]).any(axis=0) & (model.method == "gp")
    kinds = told.astype(int)  # scores that proxies have sharpened have bars of their own
    upper = np.array([bar(held[answers == 0], false_accept) for held in model.held_out])[kinds]
    lower = np.array([-bar(-held[answers == 1], false_reject) for held in model.held_out])[kinds]
    for kind in np.unique(kinds[np.isnan(stated)]):
        if lack := shortfall(model.held_out[kind, answers == 0], false_accept):
            warn("for heads that proxies rated, " * kind + lack)
    verdicts = np.select(
        [stated == 1, stated == 0, scores > upper, scores < lower], ["accept", "reject", "accept", "reject"], "review"
    )
    rows = [
        dict(zip(COLUMNS, row, strict=True))
        for row in zip(heads.ids, scores.round(5).tolist(), verdicts.tolist(), strict=True)
    ]
    return Judged(model, rows, new, np.vstack([stated, votes[1:, at]]), false_accept)


def _add_proxies(model: Model, given: Ratings, votes: Array, at: Array) -> None:
    rows = {loose(name): k for k, name in enumerate(model.ratings.raters)}
    if given.raters[1:] and model.method != "gp":
        return warn(f"{model.method} cannot use proxies' ratings of the heads that it judges; gp can")
    if strangers := [name for name in given.raters if loose(name) not in rows]:
        warn(f"the ratings by {', '.join(strangers[:20])} are left out; train with them first")
    for name, own in zip(given.raters[1:], given.votes[1:], strict=True):
        if row := rows.get(loose(name)):
            votes[row, at] = np.where(np.isfinite(own), own, votes[row, at])
