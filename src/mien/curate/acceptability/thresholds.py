"""The thresholds for accepting and rejecting heads, calibrated on held-out scores."""

import math

import numpy as np

from mien.arrays import Array
from mien.curate.acceptability.comparison import without
from mien.curate.acceptability.model import learn, scored
from mien.curate.acceptability.ratings import Ratings
from mien.errors import InputError

FOLDS = 8


def check_rate(rate: float, name: str) -> None:
    if not 0 < rate < 1:
        raise InputError(f"the {name} rate is {rate}; give a share between 0 and 1, such as 0.02")


def held_out_scores(method: str, values: Array, ratings: Ratings, seed: int) -> Array:
    """The scores for `Model.held_out`. Each fold learns everything again.

    Only heads that were drawn at random are tested, because those that a model chose are a biased sample.
    """
    votes, scores = ratings.votes, np.full((2, len(values)), np.nan)
    heads = np.random.default_rng(seed).permutation(np.flatnonzero(np.isfinite(votes[0]) & ratings.random))
    for test in np.array_split(heads, min(FOLDS, len(heads))) if len(heads) else ():
        known = without(votes, test)
        learned = learn(method, values, known)
        scores[0, test] = scored(method, learned, values, known, test)
        if method == "gp" and len(with_ratings := test[np.isfinite(votes[1:][learned["kept"]][:, test]).any(axis=0)]):
            scores[1, with_ratings] = scored(method, learned, values, without(votes, test, slice(1)), with_ratings)
    return scores


def needed(rate: float) -> int:
    return math.ceil(1 / rate - 1e-9) - 1


def threshold(scores: Array, rate: float) -> float:
    """The threshold that a new score exceeds with a chance of at most `rate`, or infinity if there are too few.

    A new score exceeds the k-th highest of n with a chance of k/(n + 1).
    """
    ranked = np.sort(scores[np.isfinite(scores)])[::-1]
    k = int(rate * (len(ranked) + 1) + 1e-9)
    return float(ranked[k - 1]) if k else math.inf


def shortfall(rejects: Array, rate: float) -> str:
    """A warning if there are too few rejected heads to accept any at this rate, or else ""."""
    count = int(np.isfinite(rejects).sum())
    return (
        f"too few ratings to promise a false-accept rate of {100 * rate:g}%: that takes {needed(rate):,} heads "
        f"that were drawn at random and that the expert rejected, and there are {count:,}. "
        "None is accepted; rate more, or allow more"
    ) * (count < needed(rate))
