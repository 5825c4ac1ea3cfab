"""Sorts heads into accept, review and reject."""

from typing import Any

import numpy as np

from mien.arrays import Array
from mien.curate.acceptability.features import read_features
from mien.curate.acceptability.model import Model, scored
from mien.curate.acceptability.ratings import Ratings, read_ratings
from mien.curate.acceptability.thresholds import check_rate, shortfall, threshold
from mien.errors import about, warn
from mien.io.files import PathLike
from mien.io.tables.cells import loose

COLUMNS = ("id", "score", "verdict")
VERDICTS = ("accept", "review", "reject")


class Verdicts(list[dict[str, Any]]):
    """A list with a row of `id`, `score` and `verdict` for each head. A positive score leans towards "accept"."""

    def __init__(
        self, rows: list[dict[str, Any]], model: Model, values: Array, votes: Array, false_accept: float
    ) -> None:
        super().__init__(rows)
        self.model, self.false_accept = model, false_accept
        self.values = values  # (N, D) the scaled features
        self.votes = votes  # (R, N) any ratings of these heads, with the expert's first

    def summary(self) -> str:
        counts = ", ".join(f"{sum(row['verdict'] == name for row in self):,} to {name}" for name in VERDICTS)
        return f"{counts}, for a false-accept rate of at most {100 * self.false_accept:g}%."


def classify(
    model: Model, features: PathLike, *, ratings: PathLike | None, false_accept: float | None, false_reject: float
) -> Verdicts:
    heads = read_features(features)
    false_accept = model.false_accept if false_accept is None else false_accept
    check_rate(false_accept, "false-accept")
    check_rate(false_reject, "false-reject")
    with about(features):
        new = model.scaler(heads)
    at = model.places(heads.ids, new)
    votes = np.hstack([model.ratings.votes, np.full((len(model.ratings.raters), len(new)), np.nan)])
    answers = model.ratings.votes[0]
    stated = votes[0, at]
    if ratings is not None:
        given = read_ratings(ratings, heads.ids, model.ratings.raters[0], strict=False)
        stated = np.where(np.isfinite(given.votes[0]), given.votes[0], stated)
        _add_proxies(model, given, votes, at)
    scores = scored(model.method, model.learned, np.vstack([model.values, new]), votes, at)
    with_ratings = np.isfinite(votes[1:, at][model.learned["kept"]]).any(axis=0) & (model.method == "gp")
    kinds = with_ratings.astype(int)  # Scores that use the proxies' ratings have thresholds of their own.
    upper = np.array([threshold(held[answers == 0], false_accept) for held in model.held_out])[kinds]
    lower = np.array([-threshold(-held[answers == 1], false_reject) for held in model.held_out])[kinds]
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
    return Verdicts(rows, model, new, np.vstack([stated, votes[1:, at]]), false_accept)


def _add_proxies(model: Model, given: Ratings, votes: Array, at: Array) -> None:
    rows = {loose(name): k for k, name in enumerate(model.ratings.raters)}
    if given.raters[1:] and model.method != "gp":
        return warn(f"{model.method} cannot use proxies' ratings of the heads that it classifies; gp can")
    if strangers := [name for name in given.raters if loose(name) not in rows]:
        warn(f"the ratings by {', '.join(strangers[:20])} are left out; train with them first")
    for name, own in zip(given.raters[1:], given.votes[1:], strict=True):
        if row := rows.get(loose(name)):
            votes[row, at] = np.where(np.isfinite(own), own, votes[row, at])
