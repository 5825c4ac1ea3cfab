"""A multi-task Gaussian process on ±1 ratings: the expert is one task, and the proxies' mean another.

Raters share a smooth taste and each head's own look, and have a taste and noise of their own. The
variances and a length scale for each feature start at values that suit a few real ratings, and move
only as far as the evidence carries them against their priors.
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

VARIANCES = np.array([0.2, 0.1, 0.1, 0.6, 0.6])  # shared taste, a head's look, own taste, the expert's noise, a proxy's
OFFSET = 0.1
FREEDOM, OWN_FREEDOM = 0.35, 0.3  # of the logarithms: the variances and the common length, and each feature's length
_LEARNED_FROM, _BLOCK = 1000, 2000  # observations that the settings come from, and heads judged at a time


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
    """Each proxy's ratings count from their own mean, shrunk, as some accept more than others."""
    own, theirs = np.flatnonzero(np.isfinite(votes[0])), 2 * votes[1:][trusted] - 1
    means = np.nansum(theirs, axis=1, keepdims=True) / (np.isfinite(theirs).sum(axis=1, keepdims=True) + 10)
    counts = np.isfinite(theirs).sum(axis=0)
    rated = np.flatnonzero(counts)
    values = np.r_[2 * votes[0, own] - 1, np.nansum(theirs - means, axis=0)[rated] / counts[rated]]
    return Observed(np.r_[own, rated], values, np.r_[0 * own, counts[rated]])


def _telling(values: Array, seen: Observed) -> Array:
    """(D,) the features whose value or square goes with the ratings beyond what the best of so many would by chance."""
    heads, which = np.unique(seen.head, return_inverse=True)

    def standard(columns: Array) -> Array:
        return (columns - columns.mean(axis=0)) / (columns.std(axis=0) + 1e-12)

    points, ratings = standard(values[heads]), standard(np.bincount(which, seen.value) / np.bincount(which))
    chi_squared = ((ratings @ points) ** 2 + (ratings @ standard(points**2)) ** 2) / len(heads)
    return chi_squared > 2 * np.log(values.shape[1] / 0.2)


def _kernel(a: Array, b: Array, weights: Array) -> Array:
    """Matérn's roughest. On real raters it ranks heads better than the Gaussian kernel."""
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
        """Only a proxy who clearly runs against the expert is dropped: a few shared heads can show no more."""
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
            misfit, slopes = at(moves)._misfit(values, seen)
            common, own = moves[:6] / FREEDOM, moves[6:] / OWN_FREEDOM  # Student's prior lets a few features stand out
            prior = common @ common / 2 + 2 * np.log1p(own**2 / 3).sum()
            pulls = np.r_[common / FREEDOM, 4 * own / (3 + own**2) / OWN_FREEDOM]
            return misfit + prior, np.r_[slopes[:5], slopes[5:].sum(), slopes[5:]] + pulls

        # Among a hundred features, the slope towards the few that matter is too faint to follow from the middle.
        even, telling = np.zeros(len(first) + 1), _telling(values, seen)
        starts = [even, np.r_[even[:6], telling * np.log(len(telling))]][: 1 + int(telling.any())]
        bounds, options = [(-8, 8)] * len(even), {"maxiter": steps, "ftol": 1e-4}
        fits = (minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options) for start in starts)
        with one_thread():
            return at(min(fits, key=lambda fit: fit.fun).x)

    def likeness(self, values: Array) -> Array:
        """(N, N) from 0 to 1."""
        return _kernel(values, values, self.weights)

    def _covariance(self, kernel: Array, which: Array, seen: Observed) -> Array:
        """(M, M) from the `kernel` of the distinct heads, and (M,) `which` of those each observation is of."""
        taste, look, own, noise, proxy_noise = self.variances
        shared = taste * kernel + look * np.eye(len(kernel))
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

    def _misfit(self, values: Array, seen: Observed) -> tuple[float, Array]:
        """The negative log evidence, and its slopes by the logarithms of the variances and the weights."""
        heads, which = np.unique(seen.head, return_inverse=True)
        points, (taste, look, own, *noises), tasks = values[heads], self.variances, seen.tasks()
        kernel = np.exp(-(distances := _distances(points, points, self.weights)))
        factor = lapack.dpotrf(self._covariance(kernel, which, seen).T, overwrite_a=True)[0]
        duals = lapack.dpotrs(factor, seen.value)[0]
        misfit = float(seen.value @ duals / 2 + np.log(factor.diagonal()).sum())
        # The slope by the covariance is (K⁻¹ − duals·dualsᵀ) / 2. One triangle, doubled, gives the same sums.
        surprise = blas.dsyr(-1, duals, a=lapack.dpotri(factor, overwrite_c=True)[0], overwrite_a=True).T
        surprise[np.diag_indices(len(which))] /= 2
        owners = sparse.eye_array(len(heads), format="csc")[:, which]
        by_head = owners @ (owners @ surprise).T
        within = kernel * sum(
            share * (owners[:, task] @ (owners[:, task] @ surprise[task, task]).T)
            for task, share in zip(tasks, self._shares, strict=True)
        )
        across, alone = by_head * kernel, surprise.diagonal() / np.maximum(seen.raters, 1)
        smooth = (taste * across + own * within) / distances
        degrees = smooth.sum(axis=0) + smooth.sum(axis=1)
        by_weights = self.weights * (2 * (points * (smooth @ points)).sum(axis=0) - degrees @ points**2)
        by_noise = np.multiply(noises, [alone[task].sum() for task in tasks])
        return misfit, np.r_[taste * across.sum(), look * by_head.trace(), own * within.sum(), by_noise, by_weights]

    def predict(self, values: Array, votes: Array, heads: Array, *, doubt: bool = False) -> Array:
        """The expert's expected rating of `heads`, from −1 to 1; or with `doubt`, the chance of the other sign.

        Proxies' ratings of a head count for it. Where there are very many, a block of heads sees only its own.
        """
        every, found, (taste, look, own, *_) = observed(votes, self.trusted), [], self.variances
        order = np.argsort(~np.isfinite(votes[0, every.head]), kind="stable")  # the expert's heads first
        for block in np.array_split(heads, -(-len(heads) // _BLOCK)):
            seen = every.only(np.union1d(order[: 3 * _BLOCK], np.flatnonzero(np.isin(every.head, block))))
            distinct, which = np.unique(seen.head, return_inverse=True)
            covariance = self._covariance(self.likeness(values[distinct]), which, seen)
            expert, factor = seen.raters == 0, cho_factor(covariance.T, overwrite_a=True)
            cross = _kernel(values[block], values[seen.head], self.weights) * (taste + own * expert) + OFFSET * expert
            cross += look * (block[:, None] == seen.head)
            mean = cross @ cho_solve(factor, seen.value)
            if doubt:
                variance = taste + look + own + OFFSET - (cross.T * cho_solve(factor, cross.T)).sum(axis=0)
                mean = ndtr(-np.abs(mean) / np.sqrt(np.maximum(variance, 1e-9)))
            found.append(mean)
        return np.concatenate(found)
