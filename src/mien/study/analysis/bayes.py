"""Scores under a Gaussian prior whose variance is learned from the answers (MacKay's evidence update)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from mien.arrays import Array
from mien.study.analysis.pairs import Pairs, minimise

FIRST_VARIANCE = 0.5  # ASAP's prior


@dataclass(frozen=True, eq=False)
class Posterior:
    pairs: Pairs
    scores: Array  # (N,) the mode, in probits
    curvatures: Array  # (P,) the curvature of the negative log-likelihood at the mode, for each pair
    variance: float  # the prior's

    @cached_property
    def covariance(self) -> Array:
        """(N, N) the covariance of the scores, by Laplace's approximation."""
        factor, _ = lapack.dpotrf(self.pairs.laplacian(self.curvatures, 1 / self.variance).T, overwrite_a=True)
        half = lapack.dpotri(factor, overwrite_c=True)[0]
        whole = half + half.T
        np.fill_diagonal(whole, half.diagonal())
        return whole


def mode(pairs: Pairs, variance: float, start: Array, tolerance: float = 1e-4) -> Posterior:
    def objective(scores: Array) -> tuple[float, Array, Array]:
        cost, gradient, curvatures = pairs.loss(scores)
        return cost + scores @ scores / (2 * variance), gradient + scores / variance, curvatures

    return Posterior(pairs, *minimise(pairs, objective, start, ridge=1 / variance, tolerance=tolerance), variance)


def posterior(pairs: Pairs, *, rough: bool = False) -> Posterior:
    """Fit the scores and the prior's variance.

    `rough` takes a few steps and inverts no matrix, which is enough for choosing the next pairs.
    """
    variance, scores = FIRST_VARIANCE, np.zeros(pairs.count)
    for _ in range(3 if rough else 100):
        found = mode(pairs, variance, scores, 0.15 if rough else 1e-6)
        scores, information = found.scores, pairs.degrees(found.curvatures)
        total_variance = (1 / (information + 1 / variance)).sum() if rough else found.covariance.trace()
        # With few answers the update falls to zero, and would claim that all conditions are surely equal.
        least = 1 / max(information.mean(), 1 / FIRST_VARIANCE)
        variance = max(float(scores @ scores) / max(pairs.count - total_variance / variance, 1e-9), least)
        if abs(variance / found.variance - 1) < (0.2 if rough else 1e-5):
            break
    return found
