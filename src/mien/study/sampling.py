"""Which pairs to show next: ASAP's spanning trees of information gain (Mikhailiuk et al. 2020).

ASAP repeats its inference for each pair and outcome. Under Laplace's approximation the gain has a closed form.
"""

import numpy as np
from scipy.special import ndtr

from mien.arrays import Array
from mien.errors import InputError
from mien.study.bayes import Posterior, posterior
from mien.study.pairs import Pairs, check_condition_count, sized_threads

_ROWS = 64  # of gains at a time, to stay in the cache


def next_batch(
    wins: Array, *, excluded: Array | None = None, random: np.random.Generator | int | None = None, active: bool = True
) -> Array:
    """(N − 1, 2) pairs that link all conditions, in a random order and either way round.

    `wins` (N, N) counts how often each row was chosen over each column, and `excluded` (N, N) marks pairs
    never to show. Without answers, or `active`, the tree is random.
    """
    wins, random = np.asarray(wins), np.random.default_rng(random)
    check_condition_count(count := len(wins))
    if wins.shape != (count, count) or not (wins >= 0).all() or np.shape(excluded) not in ((), wins.shape):
        raise InputError("wins must be a square table of counts, and excluded must have its shape")
    gains = random.random((count, count), np.float32)
    if active and wins.any():
        with sized_threads(count):
            gains = information_gains(posterior(Pairs.of_matrix(wins), rough=True)) * (1 + 1e-5 * gains)  # no ties
    gains = np.triu(gains, 1)
    gains += gains.T
    if excluded is not None:
        gains[np.logical_or(excluded, np.transpose(excluded))] = -np.inf
    return random.permuted(random.permutation(_best_tree(gains)), axis=1)


def information_gains(found: Posterior) -> Array:
    """(N, N) nats that one more answer is expected to give; only above the diagonal."""
    scores, covariance = found.scores, found.covariance
    gains, own = np.zeros(covariance.shape, np.float32), covariance.diagonal()
    for first in range(0, len(scores), _ROWS):
        rows, columns = slice(first, first + _ROWS), slice(first, None)
        variance = own[rows, None] + own[columns] - 2 * covariance[rows, columns]
        z = np.maximum(-np.abs(scores[rows, None] - scores[columns]) / np.sqrt(1 + variance), -12)
        upset, density, share = ndtr(z), np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi), variance / (1 + variance)
        for chance, gap in ((upset, z), (1 - upset, -z)):
            ratio = density / chance
            gains[rows, columns] -= 0.5 * chance * np.log1p(-share * ratio * (ratio + gap))
    return gains


def _best_tree(gains: Array) -> Array:
    """Prim's algorithm. On a dense table it is many times faster than SciPy's, which sorts every pair."""
    count = len(gains)
    best, link, outside = np.full(count, -np.inf, gains.dtype), np.zeros(count, int), np.ones(count, bool)
    newest = 0
    for _ in range(count - 1):
        outside[newest], best[newest] = False, -np.inf
        better = (gains[newest] > best) & outside
        best[better], link[better] = gains[newest, better], newest
        if best[newest := int(best.argmax())] == -np.inf:
            raise InputError("the excluded pairs cut some conditions off from the rest; exclude fewer")
    return np.c_[np.arange(1, count), link[1:]]
