"""The method of Borovikov et al. 2025: a classifier for each proxy, and ways to join them into the expert's verdict.

Every score here is positive for "accept". The slides give no settings, nor the formula of the votes.
"""

from collections.abc import Callable
from functools import cache, cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from mien.arrays import Array
from mien.curate.acceptability.ratings import agreement
from mien.errors import needs_extra

CLASSIFIERS = ("logistic", "forest", "xgboost", "svc")
JOININGS = ("mean", "votes", "ensemble", "expert")
LEAST_AGREEMENT = 0.1
_TREES = 40

Scorer = Callable[[Array], Array]


def installed() -> list[str]:
    return [name for name in CLASSIFIERS if name != "xgboost" or find_spec("xgboost")]


def agreeing(votes: Array) -> Array:
    """(R − 1,) which proxies to keep: the best, those who agree with the expert, and those with few shared heads."""
    correlations, counts = agreement(votes)
    return (correlations >= min(LEAST_AGREEMENT, correlations.max(initial=-1))) | (counts < 10)


def fitted(kind: str, values: Array, answers: Array) -> Scorer:
    """Fit a classifier to the rows whose answer is not NaN, and return its scoring function."""
    known = np.isfinite(answers)
    if len(kinds := np.unique(answers[known])) < 2:
        return lambda new: np.full(len(new), float((2 * kinds - 1).sum()))
    learner = {"logistic": _logistic, "forest": _forest, "xgboost": _boosted, "svc": _svc}[kind]
    return learner(values[known], answers[known].astype(int))


def _logistic(values: Array, answers: Array) -> Scorer:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression().fit(values, answers)
    return lambda new: 2 * model.predict_proba(new)[:, 1] - 1


def _svc(values: Array, answers: Array) -> Scorer:
    from sklearn.svm import SVC

    return SVC().fit(values, answers).decision_function


def _forest(values: Array, answers: Array) -> Scorer:
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(_TREES, random_state=0).fit(values, answers)
    return lambda new: 2 * model.predict_proba(new)[:, 1] - 1


def _boosted(values: Array, answers: Array) -> Scorer:
    with needs_extra("learn"):
        from xgboost import XGBClassifier

    # Some of XGBoost's loops ignore `n_jobs`, and their threads spin while they wait for a busy core.
    with _openmp().limit(limits=1):
        model = XGBClassifier(n_estimators=30, max_depth=3, max_bin=32, n_jobs=1).fit(values, answers)

    def scores(new: Array) -> Array:
        with _openmp().limit(limits=1):
            return 2 * model.predict_proba(new)[:, 1] - 1

    return scores


@cache
def _openmp() -> Any:
    """The controller of OpenMP's threads. It covers only the libraries that are loaded at the first call."""
    return ThreadpoolController().select(user_api="openmp")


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

    def scores(self, joining: str, heads: Array, training_outputs: Array | None = None) -> Array:
        """Score `heads` by joining the proxies' classifiers.

        `training_outputs` are the `outputs` on the expert's heads, from which the joining is learned. By default they
        are computed from the current ratings.
        """
        rated = np.isfinite(self._votes[0])
        if joining == "expert":
            return fitted(self._kind, self._values, self._votes[0])(self._values[heads])
        new, answers = self.outputs[heads], self._votes[0, rated]
        if training_outputs is None:
            training_outputs = self.outputs[rated]
        if joining == "mean":
            return new.mean(axis=1)
        if joining == "votes":
            return weighted_votes((training_outputs > 0) * 1.0, answers, (new > 0) * 1.0)
        return fitted(self._kind, training_outputs, answers)(new)
