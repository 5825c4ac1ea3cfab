"""Counts of comparisons, and Thurstone's model of them. Scores here are in probits: i beats j with Φ(sᵢ − sⱼ)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse.csgraph import connected_components
from scipy.special import log_ndtr

from mien.arrays import Array
from mien.errors import InputError

JOD = 1.4826  # JODs per probit: at a gap of one JOD, 75% of answers prefer the better condition
MOST_CONDITIONS = 5000
_LOG_ROOT = 0.5 * np.log(2 * np.pi)

# From scores to a cost, its gradient by the scores, and its curvature along each pair's difference.
Objective = Callable[[Array], tuple[float, Array, Array]]


@dataclass(frozen=True, eq=False)
class Pairs:
    """The wins and losses of each pair that was compared. If conditions were merged, one may be paired with itself."""

    count: int  # of conditions
    first: Array  # (P,) the lower number
    second: Array
    wins: Array  # (P,) of the first
    losses: Array

    @classmethod
    def of(cls, count: int, winners: Array, losers: Array) -> tuple["Pairs", Array]:
        """Count (T,) trials. Also return each trial's cell: twice its pair's index, plus one if the second won."""
        keys, pair = np.unique(np.minimum(winners, losers) * count + np.maximum(winners, losers), return_inverse=True)
        cells = 2 * pair + (winners > losers)
        return cls(count, keys // count, keys % count, *_tally(cells, None, len(keys))), cells

    @classmethod
    def of_matrix(cls, wins: Array) -> "Pairs":
        first, second = np.nonzero(np.triu((wins > 0) | (wins > 0).T, 1))
        return cls(len(wins), first, second, wins[first, second].astype(float), wins[second, first].astype(float))

    def recounted(self, cells: Array, weights: Array | None = None) -> "Pairs":
        """Return the counts of only the trials in `cells`, each counted `weights` times."""
        return self._with(*_tally(cells, weights, len(self.first)))

    def split(self, cells: Array) -> tuple["Pairs", "Pairs"]:
        """Return the counts of the trials in `cells`, and the counts of all other trials."""
        wins, losses = _tally(cells, None, len(self.first))
        return self._with(wins, losses), self._with(self.wins - wins, self.losses - losses)

    def _with(self, wins: Array, losses: Array) -> "Pairs":
        used = np.flatnonzero(wins + losses)
        return Pairs(self.count, self.first[used], self.second[used], wins[used], losses[used])

    def gaps(self, scores: Array) -> Array:
        return scores[self.first] - scores[self.second]

    def net(self, values: Array) -> Array:
        """The transpose of `gaps`."""
        return np.bincount(self.first, values, self.count) - np.bincount(self.second, values, self.count)

    def degrees(self, weights: Array) -> Array:
        weights = weights * (self.first != self.second)
        return np.bincount(self.first, weights, self.count) + np.bincount(self.second, weights, self.count)

    def laplacian(self, weights: Array, ridge: float) -> Array:
        matrix = np.zeros((self.count, self.count))
        matrix[self.first, self.second] = matrix[self.second, self.first] = -weights
        np.fill_diagonal(matrix, self.degrees(weights) + ridge)
        return matrix

    def groups(self, *, by_wins: bool = False) -> Array:
        """(N,) each condition's connected component.

        With `by_wins`, the strongly connected components of the graph of wins.
        """
        tails, heads = np.r_[self.first, self.second], np.r_[self.second, self.first]
        counts = np.r_[self.wins, self.losses]
        graph = sparse.coo_array((counts[counts > 0], (tails[counts > 0], heads[counts > 0])), (self.count,) * 2)
        return connected_components(graph, connection="strong" if by_wins else "weak")[1]

    def loss(self, scores: Array) -> tuple[float, Array, Array]:
        """The negative log-likelihood, as an `Objective`."""
        gaps = self.gaps(scores)
        (log_win, up, curvature_up), (log_loss, down, curvature_down) = log_chance(gaps), log_chance(-gaps)
        cost = -float(self.wins @ log_win + self.losses @ log_loss)
        return (
            cost,
            self.net(self.losses * down - self.wins * up),
            self.wins * curvature_up + self.losses * curvature_down,
        )


def _tally(cells: Array, weights: Array | None, pairs: int) -> tuple[Array, Array]:
    counts = np.bincount(cells, weights, 2 * pairs).astype(float)
    return counts[::2].copy(), counts[1::2].copy()


def log_chance(gaps: Array) -> tuple[Array, Array, Array]:
    """ln Φ, its slope, and minus its curvature."""
    value = log_ndtr(gaps)
    slope = np.exp(-0.5 * gaps * gaps - _LOG_ROOT - value)
    return value, slope, slope * (slope + gaps)


def minimise(
    pairs: Pairs, objective: Objective, scores: Array, *, ridge: float, tolerance: float
) -> tuple[Array, Array]:
    """Minimise by Newton's method with backtracking, from scores of mean zero. Return the scores and the pairs'
    curvatures.

    `ridge` is the objective's curvature along each score by itself.
    """
    cost, gradient, curvatures = objective(scores)
    for _ in range(100):
        hessian = pairs.laplacian(curvatures, ridge + 1e-9)
        hessian += 1 / pairs.count  # fixes the mean score, which the answers do not determine
        step = cho_solve(cho_factor(hessian.T, overwrite_a=True, check_finite=False), gradient, check_finite=False)
        while np.abs(step).max() >= tolerance and not (trial := objective(scores - step))[0] <= cost:
            step /= 2
        scores = scores - step
        if np.abs(step).max() < tolerance:
            break
        cost, gradient, curvatures = trial
    return scores - scores.mean(), curvatures


def check_condition_count(count: int) -> None:
    if not 2 <= count <= MOST_CONDITIONS:
        raise InputError(f"there are {count:,} conditions; a study needs from 2 to {MOST_CONDITIONS:,}")
