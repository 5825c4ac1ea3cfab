"""Learns the expert's verdicts from their ratings and their proxies'."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.curate.acceptability.comparison import compared
from mien.curate.acceptability.ensembles import installed
from mien.curate.acceptability.features import Scaler, read_features
from mien.curate.acceptability.model import METHODS, Model, learn, load_model
from mien.curate.acceptability.ratings import Ratings, agreement, read_ratings
from mien.curate.acceptability.thresholds import check_rate, held_out_scores, shortfall
from mien.errors import InputError, about, warn
from mien.io.files import PathLike, check_free, write_files
from mien.io.tables.cells import loose
from mien.runtime.blas import sized_threads

FEWEST, MOST = 3, 3000  # of each verdict, and of the expert's ratings in all


def train(
    features: PathLike, ratings: PathLike, output: PathLike, *, expert: str = "expert", false_accept: float = 0.02,
    method: str = "gp", update: PathLike | None = None, splits: int = 64, seed: int = 0, jobs: int = 1,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:  # fmt: skip
    """Write a model. Returns the table of methods as `results`, the `proxies`, and the features by `relevance`.

    With `update`, that model's method and ratings are kept, but for the raters who are in `ratings`. If the expert
    is not among them, only the proxies are trained again.
    """
    check_rate(false_accept, "false-accept")
    check_free(Path(output), inputs := [Path(path) for path in (features, ratings, update) if path])
    old, heads, seed = load_model(update) if update else None, read_features(features), abs(seed)
    method, expert = (old.method, old.ratings.raters[0]) if old else (method.lower(), expert)
    if method not in METHODS or not 0 <= splits <= 1000:
        raise InputError(f"give 0 to 1,000 splits, and one of the methods {', '.join(METHODS)}")
    with about(features):
        scaler = old.scaler if old else Scaler.of(heads)
        values = scaler(heads)
    given = read_ratings(ratings, heads.ids, expert)
    ids, values, votes = _merged(old, heads.ids, values, given) if old else (heads.ids, values, given)
    rated = np.isfinite(votes.votes).any(axis=0)
    ids, values = np.array(ids)[rated].tolist(), values[rated]
    votes = Ratings(votes.raters, votes.votes[:, rated], votes.random[rated])
    with about(ratings):
        _check_expert(votes)
    with sized_threads(len(values)):
        if old and np.isnan(given.votes[0]).all():
            model = _with_new_proxies(old, ids, values, votes, false_accept)
        else:
            table = compared(values, votes.votes, splits=splits, seed=seed, jobs=jobs, progress=progress)
            learned, held_out = learn(method, values, votes.votes), held_out_scores(method, values, votes, seed)
            model = Model(method, scaler, ids, values, votes, learned, held_out, false_accept, table)
    write_files({Path(output): model.encode()}, inputs=inputs)
    if splits and "xgboost" not in installed():
        warn("the table lacks XGBoost; for that, in mien's folder run: pip install '.[learn]'")
    if lack := shortfall(model.held_out[0, votes.votes[0] == 0], false_accept):
        warn(lack)
    return described(model)


def _check_expert(ratings: Ratings) -> None:
    name, counts = ratings.raters[0], [int((ratings.votes[0] == verdict).sum()) for verdict in (1, 0)]
    if not sum(counts):
        raise InputError(f"has no ratings by the expert {name!r}; its raters are {', '.join(ratings.raters[1:21])}")
    if min(counts) < FEWEST or sum(counts) > MOST:
        raise InputError(
            f"{name} accepted {counts[0]:,} heads and rejected {counts[1]:,}; "
            f"it takes {FEWEST} of each, and at most {MOST:,} in all"
        )


def _merged(old: Model, ids: list[str], values: Array, new: Ratings) -> tuple[list[str], Array, Ratings]:
    """The old heads and then the new."""
    count, at = len(old.ids), old.places(ids, values)
    raters = {loose(name): name for name in (*old.ratings.raters, *new.raters)}
    votes, random = np.full((len(raters), count + len(ids)), np.nan), np.r_[old.ratings.random, new.random]
    votes[: len(old.ratings.raters), :count] = old.ratings.votes
    for name, own in zip(new.raters, new.votes, strict=True):
        if np.isfinite(own).any():
            votes[row := list(raters).index(loose(name))] = np.nan
            votes[row, at], random[at] = own, random[at] if row else new.random
    return old.ids + ids, np.vstack([old.values, values]), Ratings(tuple(raters.values()), votes, random)


def _with_new_proxies(old: Model, ids: list[str], values: Array, ratings: Ratings, false_accept: float) -> Model:
    """What the expert taught stays. New raters count only once the expert's ratings have weighed them."""
    warn("the thresholds are those of the earlier proxies; the promise holds again after new ratings by the expert")
    if strangers := ratings.raters[len(old.ratings.raters) :]:
        warn(f"{', '.join(strangers[:20])} will count after new ratings by the expert")
    held_out, kept = np.full((2, len(ids)), np.nan), np.r_[old.learned["kept"], np.zeros(len(strangers), bool)]
    held_out[:, np.isfinite(ratings.votes[0])] = old.held_out[:, np.isfinite(old.ratings.votes[0])]
    return Model(
        old.method, old.scaler, ids, values, ratings, old.learned | {"kept": kept}, held_out, false_accept, old.table
    )


def described(model: Model) -> dict[str, Any]:
    ratings, names = model.ratings, model.scaler.names
    columns = ratings.raters[1:], *(v.tolist() for v in (*agreement(ratings.votes), model.learned["kept"]))
    proxies = [
        {"rater": r, "correlation": round(c, 3), "shared": n, "kept": kept}
        for r, c, n, kept in zip(*columns, strict=True)
    ]
    shares = model.learned.get("weights", 0) * model.values.var(axis=0)
    names = names if len(names) == len(shares) else tuple(f"mode {k + 1}" for k in range(len(shares)))
    relevance = [
        {"feature": names[k], "share": round(float(shares[k] / shares.sum()), 4)}
        for k in np.argsort(-shares)
        if shares[k]
    ]
    rated = int(np.isfinite(ratings.votes[0]).sum())
    return {"method": model.method, "rated": rated, "results": model.table, "proxies": proxies, "relevance": relevance}
