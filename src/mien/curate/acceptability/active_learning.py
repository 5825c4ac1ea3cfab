"""Which heads the expert should see next."""

import numpy as np

from mien.arrays import Array
from mien.curate.acceptability.features import Features, Scaler
from mien.curate.acceptability.gaussian_process import GaussianProcess
from mien.runtime.blas import one_thread

_RATED, _CANDIDATES = 250, 1000  # the most that are looked at, so that a page never waits


def most_telling(values: Array, ratings: Array, candidates: Array, count: int) -> Array:
    """The `candidates` whose verdict would teach most. `ratings` is (R, N) of 1, 0 and NaN, the expert's row first."""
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
        doubts = process.predict(scaled, votes, np.arange(len(rated), len(heads)), doubt=True)
    likeness, chosen = process.likeness(scaled[len(rated) :]), list[int]()
    for _ in range(min(count, len(candidates))):  # a verdict settles the doubts of similar heads too
        chosen.append(int(doubts.argmax()))
        doubts = doubts * (1 - likeness[chosen[-1]] ** 2)
        doubts[chosen] = -1
    return candidates[chosen]
