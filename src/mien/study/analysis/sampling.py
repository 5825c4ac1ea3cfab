"""Which pairs to show next: ASAP's spanning trees of information gain (Mikhailiuk et al. 2020).

ASAP repeats its inference for each pair and outcome. Under Laplace's approximation the gain has a closed form.
"""

import numpy as np
from scipy.special import ndtr

from mien.arrays import Array
from mien.errors import InputError
from mien.runtime.blas import sized_threads
from mien.study.analysis.bayes import Posterior, posterior
from mien.study.analysis.pairs import Pairs, check_condition_count

_ANSWER = 2 / np.pi  # the precision that one answer adds to an even pair
_JITTER = 0.3  # of the gains: a batch's pairs are chosen together, and should not all mend the same doubt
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
    if (
        wins.shape != (count, count)
        or not (wins >= 0).all()
        or (excluded is not None and np.shape(excluded) != wins.shape)
    ):
        raise InputError("wins must be a square table of counts, and excluded must have its shape")
    gains, variances = random.random((count, count), np.float32), None
    if active and wins.any():
        with sized_threads(count):
            found = posterior(Pairs.of_matrix(wins), rough=True)
            gains = information_gains(found) * _reach(found) * (1 + _JITTER * gains)
            variances = found.covariance.diagonal() - found.variance / count  # the mean's own is no one's doubt
    gains = np.triu(gains, 1)
    gains += gains.T
    if excluded is not None:
        gains[np.logical_or(excluded, np.transpose(excluded))] = -np.inf
    return random.permuted(random.permutation(_best_tree(gains, variances)), axis=1)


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


def _reach(found: Posterior) -> Array:
    """(N, N) the squared error of all scores that goes with a unit of a gap's variance.

    Gain alone pairs each condition with its neighbours, which leaves the length of the whole scale in doubt.
    """
    covariance = (found.covariance - found.variance / found.pairs.count).astype(np.float32)
    total, own = (m.diagonal()[:, None] + m.diagonal() - 2 * m for m in (covariance @ covariance.T, covariance))
    return np.maximum(total, 0) / np.maximum(own, 1e-12)


def _best_tree(gains: Array, variances: Array | None) -> Array:
    """Prim's algorithm, in which a condition's gains fall with each pair that it is given.

    The plain tree of most gain is a star round the least known condition, which is known well after the first
    few of those answers.
    """
    count = len(gains)
    best, link, inside = np.full(count, -np.inf), np.zeros(count, int), np.zeros(count, bool)
    before = np.ones(count) if variances is None else variances
    now, newest = before.copy(), 0
    for _ in range(count - 1):
        inside[newest] = True
        best = np.where(inside, -np.inf, np.maximum(best, gains[newest]))
        if best[newest := int(best.argmax())] == -np.inf:
            raise InputError("the excluded pairs cut some conditions off from the rest; exclude fewer")
        link[newest] = np.where(inside, gains[newest] * (now + now[newest]) / (before + now[newest]), -np.inf).argmax()
        if variances is not None:
            now[[newest, link[newest]]] /= 1 + _ANSWER * now[[newest, link[newest]]]
    return np.c_[np.arange(1, count), link[1:]]
