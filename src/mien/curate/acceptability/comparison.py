"""The paper's table: every method on the same random splits of the expert's heads."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import rankdata

from mien.arrays import Array
from mien.curate.acceptability.ensembles import JOININGS, Crowd, agreeing, installed, weighted_votes
from mien.curate.acceptability.gaussian_process import GaussianProcess
from mien.errors import MienError
from mien.runtime.batch import run_batch

MEASURES = ("accuracy", "precision", "recall", "false_positive_rate", "auc")
COLUMNS = ("method", *MEASURES, "accuracy_sd")
MOST_HEADS = 500  # The comparison uses at most this many heads, those that the expert rated first.
TESTED = 0.2


def without(votes: Array, heads: Array, raters: slice = slice(None)) -> Array:
    hidden = votes.copy()
    hidden[raters, heads] = np.nan
    return hidden


def split_scores(values: Array, votes: Array, test: Array, kinds: list[str]) -> dict[str, Array]:
    """Each method's scores of the `test` heads. Only "+ratings" methods see the proxies' ratings of those."""
    known, with_ratings = without(votes, test), without(votes, test, slice(1))
    process, kept = GaussianProcess.learned(values, known), agreeing(known)
    scores = {"gp": process.predict(values, known, test)}
    if np.isfinite(votes[1:, test]).any():
        scores["gp+ratings"] = process.predict(values, with_ratings, test)
        scores["votes+ratings"] = weighted_votes(known[1:][kept].T, known[0], votes[1:][kept].T[test])
    for kind in kinds:
        crowd = Crowd(kind, values, known, kept)
        scores |= {
            f"{kind}-{joining}": crowd.scores(joining, test)
            for joining in JOININGS
            if kept.any() or joining == "expert"
        }
    return scores


def stratified(answers: Array, share: float, random: np.random.Generator) -> Array:
    """That share of the accepted heads and of the rejected, and at least one of each."""
    groups = (random.permutation(np.flatnonzero(answers == verdict)) for verdict in (0, 1))
    return np.concatenate([group[: max(round(share * len(group)), 1)] for group in groups])


def measured(scores: Array, good: Array) -> list[float]:
    """The values of `MEASURES`, in order. Precision is NaN if nothing is accepted."""
    accepted = scores > 0
    auc = (rankdata(scores)[good].mean() - (good.sum() + 1) / 2) / (~good).sum()
    precision = good[accepted].mean() if accepted.any() else np.nan
    return [(accepted == good).mean(), precision, accepted[good].mean(), accepted[~good].mean(), auc]


def _split(values: Array, votes: Array, seed: tuple[int, int]) -> dict[str, list[float]]:
    test = stratified(votes[0], TESTED, np.random.default_rng(seed))
    return {
        name: measured(s, votes[0, test] == 1) for name, s in split_scores(values, votes, test, installed()).items()
    }


def compared(
    values: Array, votes: Array, *, splits: int, seed: int, jobs: int, progress: Callable[[int, int], None] | None
) -> list[dict[str, Any]]:
    heads = np.lexsort((np.random.default_rng(seed).random(len(values)), np.isnan(votes[0])))[:MOST_HEADS]
    work, found = partial(_split, values[heads], votes[:, heads]), {}
    for k, outcome in run_batch(work, [(seed, k) for k in range(splits)], jobs=jobs):
        if outcome.value is None:
            raise MienError(outcome.error)
        found[k] = outcome.value
        if progress:
            progress(len(found), splits)
    rows = []
    for name in dict.fromkeys(name for k in sorted(found) for name in found[k]):
        table = np.ma.masked_invalid([found[k][name] for k in sorted(found) if name in found[k]])
        cells = [None if v is None else round(v, 4) for v in (*table.mean(axis=0).tolist(), float(table[:, 0].std()))]
        rows.append(dict(zip(COLUMNS, (name, *cells), strict=True)))
    return rows
