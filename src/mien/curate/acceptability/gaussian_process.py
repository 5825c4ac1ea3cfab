"""A multi-task Gaussian process on ±1 ratings: the expert is one task, and the proxies' mean is another.

A rating is the sum of a smooth taste that all raters share, an effect of the single head, the rater's own smooth taste,
and noise. The variances of these, and a length scale for each feature, are maximum a posteriori estimates. Their priors
are centred on values that suit a small number of real ratings.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas, cho_factor, cho_solve, lapack
from scipy.optimize import minimize
from scipy.special import ndtr

from mien.arrays import Array
from mien.curate.acceptability.ratings import agreement
from mien.runtime.blas import one_thread

# The prior variances of the shared taste, a head's effect, a rater's own taste, the expert's noise and a proxy's noise.
VARIANCES = np.array([0.2, 0.1, 0.1, 0.6, 0.6])
OFFSET = 0.1  # The variance of each task's constant offset.
# The prior scales of the logarithms: of the variances and the common length, and of each feature's own length. Wider
# priors adapt sooner, and overfit sooner. benchmarks/curation.py measures the effect.
FREEDOM, OWN_FREEDOM = 0.35, 0.3
# The most observations that the hyperparameters are fitted to, and the heads that are predicted at a time.
_LEARNED_FROM, _BLOCK = 1000, 2000


class Observed(NamedTuple):
    """The expert's ratings come first."""

    head: Array  # (M,)
    value: Array  # (M,) from −1 to 1
    raters: Array  # (M,) proxies in the mean; 0 for the expert

    def only(self, kept: Array | slice) -> "Observed":
        return Observed(*(column[kept] for column in self))

    def tasks(self) -> tuple[slice, slice]:
        """Where the expert's ratings are, and where the proxies'."""
        count = int((self.raters == 0).sum())
        return slice(count), slice(count, None)


def observed(votes: Array, trusted: Array) -> Observed:
    """The observations of both tasks. Proxies differ in strictness, so each one's shrunken mean is subtracted."""
    own, theirs = np.flatnonzero(np.isfinite(votes[0])), 2 * votes[1:][trusted] - 1
    means = np.nansum(theirs, axis=1, keepdims=True) / (np.isfinite(theirs).sum(axis=1, keepdims=True) + 10)
    counts = np.isfinite(theirs).sum(axis=0)
    rated = np.flatnonzero(counts)
    values = np.r_[2 * votes[0, own] - 1, np.nansum(theirs - means, axis=0)[rated] / counts[rated]]
    return Observed(np.r_[own, rated], values, np.r_[0 * own, counts[rated]])


def _informative(values: Array, seen: Observed) -> Array:
    """(D,) which features, or their squares, correlate with the ratings more than the best of D would by chance."""
    heads, which = np.unique(seen.head, return_inverse=True)

    def standard(columns: Array) -> Array:
        return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-12)

    points, ratings = standard(values[heads]), standard(np.bincount(which, seen.value) / np.bincount(which))
    chi_squared = ((ratings @ points) ** 2 + (ratings @ standard(points**2)) ** 2) / len(heads)
    return chi_squared > 2 * np.log(values.shape[1] / 0.2)


def _kernel(a: Array, b: Array, weights: Array) -> Array:
    """The Matérn kernel with ν = 1/2, which assumes the least smoothness.

    On real raters it ranks heads better than the Gaussian kernel.
    """
    return np.exp(-_distances(a, b, weights))


def _distances(a: Array, b: Array, weights: Array) -> Array:
    a, b = a * np.sqrt(2 * weights), b * np.sqrt(2 * weights)
    return np.sqrt(np.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0) + 1e-8)


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    variances: Array  # as VARIANCES
    weights: Array  # (D,) inverse squared length scales
    trusted: Array  # (R − 1,) the proxies that count

    @classmethod
    def learned(cls, values: Array, votes: Array, *, steps: int = 40) -> "GaussianProcess":
        """Fit the hyperparameters. A proxy is dropped only if the shared heads clearly show no agreement."""
        correlations, counts = agreement(votes)
        trusted = (correlations * np.sqrt(counts) > -1.64) & ((counts < 100) | (correlations > 0.05))
        first = np.log(np.r_[VARIANCES, np.full(values.shape[1], 1 / (2 * values.var(axis=0).sum() + 1e-12))])
        seen = observed(votes, trusted)
        ranks = np.argsort(~np.isfinite(votes[0]), kind="stable").argsort()
        seen = seen.only(np.sort(np.argsort(ranks[seen.head])[:_LEARNED_FROM]))

        def at(moves: Array) -> "GaussianProcess":
            settings = np.exp(first + np.r_[moves[:5], moves[5] + moves[6:]])
            return cls(settings[:5], settings[5:], trusted)

        def cost(moves: Array) -> tuple[float, Array]:
            loss, slopes = at(moves)._loss(values, seen)
            common, own = moves[:6] / FREEDOM, moves[6:] / OWN_FREEDOM  # Student's prior lets a few features stand out
            prior = common @ common / 2 + 2 * np.log1p(own**2 / 3).sum()
            pulls = np.r_[common / FREEDOM, 4 * own / (3 + own**2) / OWN_FREEDOM]
            return loss + prior, np.r_[slopes[:5], slopes[5:].sum(), slopes[5:]] + pulls

        # With a hundred features, the gradient from equal length scales is too weak to find the few that matter. So a
        # second start favours the informative ones.
        even, informative = np.zeros(len(first) + 1), _informative(values, seen)
        starts = [even, np.r_[even[:6], informative * np.log(len(informative))]][: 1 + int(informative.any())]
        bounds, options = [(-8, 8)] * len(even), {"maxiter": steps, "ftol": 1e-4}
        fits = (minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options) for start in starts)
        with one_thread():
            return at(min(fits, key=lambda fit: fit.fun).x)

    def similarity(self, values: Array) -> Array:
        """(N, N) the kernel between heads, from 0 to 1."""
        return _kernel(values, values, self.weights)

    def _covariance(self, kernel: Array, which: Array, seen: Observed) -> Array:
        """(M, M) from the `kernel` of the distinct heads, and (M,) `which` of those each observation is of."""
        taste, per_head, own, noise, proxy_noise = self.variances
        shared = taste * kernel + per_head * np.eye(len(kernel))
        covariance = np.empty((len(which), len(which)))
        expert, proxies = seen.tasks()
        for task, share in zip((expert, proxies), self._shares, strict=True):
            covariance[task, task] = (shared + own * share * kernel + OFFSET)[which[task]].take(which[task], axis=1)
        covariance[expert, proxies] = shared[which[expert]].take(which[proxies], axis=1)
        covariance[proxies, expert] = covariance[expert, proxies].T
        noises = np.where(seen.raters > 0, proxy_noise / np.maximum(seen.raters, 1), noise)
        covariance[np.diag_indices(len(which))] += noises
        return covariance

    @property
    def _shares(self) -> tuple[float, float]:
        """How much of a rater's own taste is left in each task."""
        return 1, 1 / max(self.trusted.sum(), 1)

    def _loss(self, values: Array, seen: Observed) -> tuple[float, Array]:
        """The negative log marginal likelihood, and its gradient by the logarithms of the variances and weights."""
        heads, which = np.unique(seen.head, return_inverse=True)
        points, tasks = values[heads], seen.tasks()
        taste, per_head, own, *noises = self.variances
        distances = _distances(points, points, self.weights)
        kernel = np.exp(-distances)
        factor = lapack.dpotrf(self._covariance(kernel, which, seen).T, overwrite_a=True)[0]
        duals = lapack.dpotrs(factor, seen.value)[0]
        loss = float(seen.value @ duals / 2 + np.log(factor.diagonal()).sum())
        # The slope by the covariance is (K⁻¹ − duals·dualsᵀ) / 2. One triangle, doubled, gives the same sums.
        sensitivity = blas.dsyr(-1, duals, a=lapack.dpotri(factor, overwrite_c=True)[0], overwrite_a=True).T
        sensitivity[np.diag_indices(len(which))] /= 2
        owners = sparse.eye_array(len(heads), format="csc")[:, which]
        by_head = owners @ (owners @ sensitivity).T
        within = kernel * sum(
            share * (owners[:, task] @ (owners[:, task] @ sensitivity[task, task]).T)
            for task, share in zip(tasks, self._shares, strict=True)
        )
        across, alone = by_head * kernel, sensitivity.diagonal() / np.maximum(seen.raters, 1)
        smooth = (taste * across + own * within) / distances
        degrees = smooth.sum(axis=0) + smooth.sum(axis=1)
        by_weights = self.weights * (2 * (points * (smooth @ points)).sum(axis=0) - degrees @ points**2)
        by_noise = np.multiply(noises, [alone[task].sum() for task in tasks])
        return loss, np.r_[taste * across.sum(), per_head * by_head.trace(), own * within.sum(), by_noise, by_weights]

    def predict(self, values: Array, votes: Array, heads: Array, *, uncertainty: bool = False) -> Array:
        """The expert's expected rating of `heads`, from −1 to 1.

        With `uncertainty`, it is instead the chance that the rating has the other sign. The proxies' ratings of a head
        are used. If there are very many ratings, each block of heads uses a fixed number of them, and its own.
        """
        taste, per_head, own, *_ = self.variances
        every, found = observed(votes, self.trusted), []
        order = np.argsort(~np.isfinite(votes[0, every.head]), kind="stable")  # the expert's heads first
        for block in np.array_split(heads, -(-len(heads) // _BLOCK)):
            seen = every.only(np.union1d(order[: 3 * _BLOCK], np.flatnonzero(np.isin(every.head, block))))
            distinct, which = np.unique(seen.head, return_inverse=True)
            covariance = self._covariance(self.similarity(values[distinct]), which, seen)
            expert, factor = seen.raters == 0, cho_factor(covariance.T, overwrite_a=True)
            cross = _kernel(values[block], values[seen.head], self.weights) * (taste + own * expert) + OFFSET * expert
            cross += per_head * (block[:, None] == seen.head)
            mean = cross @ cho_solve(factor, seen.value)
            if uncertainty:
                variance = taste + per_head + own + OFFSET - (cross.T * cho_solve(factor, cross.T)).sum(axis=0)
                mean = ndtr(-np.abs(mean) / np.sqrt(np.maximum(variance, 1e-9)))
            found.append(mean)
        return np.concatenate(found)
