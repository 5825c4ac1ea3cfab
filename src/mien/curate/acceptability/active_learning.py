"""Active learning: chooses the heads that the expert should rate next."""

import numpy as np

from mien.arrays import Array
from mien.curate.acceptability.features import Features, Scaler
from mien.curate.acceptability.gaussian_process import GaussianProcess
from mien.runtime.blas import one_thread

_RATED, _CANDIDATES = 250, 1000  # The most heads of each kind that are used, so that the rater does not wait.


def most_telling(values: Array, ratings: Array, candidates: Array, count: int) -> Array:
    """The `count` most informative `candidates`. `ratings` is (R, N) of 1, 0 and NaN, the expert's row first."""
    candidates, rated = np.asarray(candidates, int), np.flatnonzero(np.isfinite(ratings[0]))
    if not len(rated) or not len(candidates) or not np.ptp(values, axis=0).any():
        return candidates[:count]
    random = np.random.default_rng(len(rated))
    rated, candidates = random.permutation(rated)[:_RATED], random.permutation(candidates)[: max(_CANDIDATES, count)]
    heads = np.r_[rated, candidates]
    features = Features([], tuple(map(str, range(values.shape[1]))), values[heads])
    scaled, votes = Scaler.of(features)(features), ratings[:, heads].astype(float)
    with one_thread():
        process = GaussianProcess.learned(scaled[: len(rated)], votes[:, : len(rated)], steps=8)
        uncertainties = process.predict(scaled, votes, np.arange(len(rated), len(heads)), uncertainty=True)
    similarity, chosen = process.similarity(scaled[len(rated) :]), list[int]()
    for _ in range(min(count, len(candidates))):  # A verdict also reduces the uncertainty of similar heads.
        chosen.append(int(uncertainties.argmax()))
        uncertainties = uncertainties * (1 - similarity[chosen[-1]] ** 2)
        uncertainties[chosen] = -1
    return candidates[chosen]
