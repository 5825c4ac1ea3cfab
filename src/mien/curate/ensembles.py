"""The method of Borovikov et al. 2025: a classifier for each proxy, and ways to join them into the expert's verdict.

Every score here is positive for "accept". The slides give no settings, nor the formula of the votes.
"""

from collections.abc import Callable
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.curate.ratings import agreement
from mien.errors import needs_extra

CLASSIFIERS = ("logistic", "forest", "xgboost", "svc")
JOININGS = ("mean", "votes", "ensemble", "expert")
LEAST_AGREEMENT = 0.1

Scorer = Callable[[Array], Array]


def installed() -> list[str]:
    return [name for name in CLASSIFIERS if name != "xgboost" or find_spec("xgboost")]


def agreeing(votes: Array) -> Array:
    """(R − 1,) the proxies to keep: the best, and any who agree with the expert or share too few heads to tell."""
    correlations, counts = agreement(votes)
    return (correlations >= min(LEAST_AGREEMENT, correlations.max(initial=-1))) | (counts < 10)


def _estimator(kind: str) -> Any:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC

    if kind == "xgboost":
        with needs_extra("learn"):
            from xgboost import XGBClassifier
        return XGBClassifier(n_estimators=30, max_depth=3, max_bin=32, n_jobs=1)
    return {"logistic": LogisticRegression, "svc": SVC}.get(kind, lambda: RandomForestClassifier(40, random_state=0))()


def fitted(kind: str, values: Array, answers: Array) -> Scorer:
    """On the rows whose answer is not NaN."""
    known = np.isfinite(answers)
    if len(kinds := np.unique(answers[known])) < 2:
        return lambda new: np.full(len(new), float((2 * kinds - 1).sum()))
    model = _estimator(kind).fit(values[known], answers[known].astype(int))
    return model.decision_function if kind == "svc" else lambda new: 2 * model.predict_proba(new)[:, 1] - 1


def weighted_votes(known: Array, answers: Array, new: Array) -> Array:
    """Naive Bayes' log odds. `known` (N, K) and `new` (M, K) hold votes of 1, 0 or NaN."""
    yes, no = (
        (np.nansum(known[answers == v], axis=0) + 1) / (np.isfinite(known[answers == v]).sum(axis=0) + 2)
        for v in (1, 0)
    )
    prior = np.log(((answers == 1).sum() + 1) / ((answers == 0).sum() + 1))
    return prior + np.nansum(new * np.log(yes / no) + (1 - new) * np.log((1 - yes) / (1 - no)), axis=1)


class Crowd:
    """One kind of classifier on one set of ratings."""

    def __init__(self, kind: str, values: Array, votes: Array, kept: Array) -> None:
        self._kind, self._values, self._votes, self._kept = kind, values, votes, kept

    @cached_property
    def outputs(self) -> Array:
        """(N, K) each kept proxy's classifier on every head."""
        return np.stack(
            [fitted(self._kind, self._values, own)(self._values) for own in self._votes[1:][self._kept]], axis=1
        )

    def scores(self, joining: str, heads: Array, lessons: Array | None = None) -> Array:
        """`lessons` are the `outputs` on the expert's heads that the joining learns from; by default, today's."""
        rated = np.isfinite(self._votes[0])
        if joining == "expert":
            return fitted(self._kind, self._values, self._votes[0])(self._values[heads])
        new, answers, lessons = (
            self.outputs[heads],
            self._votes[0, rated],
            self.outputs[rated] if lessons is None else lessons,
        )
        if joining == "mean":
            return new.mean(axis=1)
        if joining == "votes":
            return weighted_votes((lessons > 0) * 1.0, answers, (new > 0) * 1.0)
        return fitted(self._kind, lessons, answers)(new)
