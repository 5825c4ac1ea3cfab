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
_JITTER = 0.3  # relative noise on the gains, so that the pairs of one batch do not all reduce the same uncertainty
_ROWS = 64  # rows of gains that are computed at a time, to stay in the CPU's cache


def next_batch(
    wins: Array, *, excluded: Array | None = None, random: np.random.Generator | int | None = None, active: bool = True
) -> Array:
    """Choose the next pairs of a study. They form a spanning tree, so they connect all N conditions.

    Parameters
    ----------
    wins : (N, N) array
        How often the row's condition was chosen over the column's.
    excluded : (N, N) bool array, optional
        The pairs never to show.
    random : Generator or int, optional
        A random generator or a seed. By default each call differs.
    active : bool, default True
        Choose by expected information gain. If false, or if there are no answers yet, the tree is random.

    Returns
    -------
    (N − 1, 2) int array
        The pairs. Their order is random, and so is the order within each.

    Raises
    ------
    InputError
        If the arrays have other shapes, a count is negative, or the allowed pairs do not connect all conditions.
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
            gains = information_gains(found) * _error_per_variance(found) * (1 + _JITTER * gains)
            # Without the variance of the mean score, which no comparison can reduce.
            variances = found.covariance.diagonal() - found.variance / count
    gains = np.triu(gains, 1)
    gains += gains.T
    if excluded is not None:
        gains[np.logical_or(excluded, np.transpose(excluded))] = -np.inf
    return random.permuted(random.permutation(_best_tree(gains, variances)), axis=1)


def information_gains(found: Posterior) -> Array:
    """(N, N) the expected information gain of one more answer, in nats. Only the upper triangle is valid."""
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


def _error_per_variance(found: Posterior) -> Array:
    """(N, N) how much the squared error of all scores falls for each unit by which a pair's variance falls.

    Information gain alone pairs each condition with its neighbours, which leaves the length of the whole scale
    uncertain.
    """
    covariance = (found.covariance - found.variance / found.pairs.count).astype(np.float32)
    total, own = (m.diagonal()[:, None] + m.diagonal() - 2 * m for m in (covariance @ covariance.T, covariance))
    return np.maximum(total, 0) / np.maximum(own, 1e-12)


def _best_tree(gains: Array, variances: Array | None) -> Array:
    """Build a spanning tree by Prim's algorithm, lowering a condition's gains with each pair that it joins.

    The plain maximum spanning tree is a star around the most uncertain condition. That wastes trials, as the first few
    answers already settle that condition.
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
