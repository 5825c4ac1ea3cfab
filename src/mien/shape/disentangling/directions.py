"""The direction in code space that predicts a target and is uncorrelated with every bias, in closed form.

Liu et al. (MICCAI 2021) search for it by a correlation loss. For fixed codes z that loss has an exact optimum: with
Σ = cov(z), c = cov(z, target) and C = cov(z, biases), P = Σ⁻¹[c − C(CᵀΣ⁻¹C)⁻¹CᵀΣ⁻¹c]. Where Σ is the identity,
that is c with its part along C taken out.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from mien.arrays import Array

Matrix = TypeVar("Matrix", bound=Any)  # a NumPy array or a torch tensor

# Directions with less than this share of the largest spread come from collinear columns, and are dropped.
_FAINTEST = 1e-5


@dataclass(frozen=True, eq=False)
class Directions:
    mean: Array  # (K,)
    reader: Array  # (K,) P: the codes' projection on it follows the target, and no bias
    plain_reader: Array  # (K,) the same, if the biases are ignored
    # How the codes move for one unit of the attribute:
    target: Array  # (K,) T, along cov(z, target)
    biases: Array  # (B, K) S, along cov(z, bias)
    free: Array  # (K,) along ΣP, which leaves each bias as the codes predict it
    adjusted: Array  # (K,) the target's slope when the codes are regressed on it and the biases together


def bias_free(slopes: Matrix, bias_covariances: Matrix, solve: Callable[[Matrix, Matrix], Matrix]) -> Matrix:
    """The (K,) direction P, by the formula above. It works on arrays, and on tensors that need gradients.

    `slopes` is Σ⁻¹[c C], of shape (K, 1 + B), so each caller may regularise Σ in its own way. `bias_covariances` is
    Cᵀ, of shape (B, K). `solve` solves a symmetric system that may be singular.
    """
    leaks = bias_covariances @ slopes
    return slopes[:, 0] - slopes[:, 1:] @ solve(leaks[:, 1:], leaks[:, 0])


def directions(codes: Array, target: Array, biases: Array) -> Directions:
    """Find the directions from (N, K) codes, an (N,) target and (N, B) biases. No value may be missing."""
    mean = codes.mean(axis=0)
    centred, target, biases = codes - mean, target - target.mean(), biases - biases.mean(axis=0)
    whitening = _whitening(centred.T @ centred)
    white = centred @ whitening
    slopes = white.T @ np.c_[target, _orthonormal(biases)]  # Σ is the identity here, so these are also c and C.
    plain, free = slopes[:, 0], bias_free(slopes, slopes[:, 1:].T, _pseudo_solve)
    rest = _without(target, biases)
    return Directions(
        mean,
        reader=whitening @ free,
        plain_reader=whitening @ plain,
        target=target @ centred / _lengths(target) ** 2,
        biases=biases.T @ centred / _lengths(biases)[:, None] ** 2,
        free=(white @ free) @ centred / _lengths(rest) ** 2,
        adjusted=rest @ centred / _lengths(rest) ** 2,
    )


def best_count(codes: Array, target: Array, biases: Array) -> int:
    """The number of leading codes that best predicts the target's residual from the biases, by leave-one-out."""
    rest = _without(target - target.mean(), biases - biases.mean(axis=0))
    fewest, most = biases.shape[1] + 1, max(biases.shape[1] + 1, len(codes) // 2)
    basis = np.linalg.qr(codes[:, :most] - codes[:, :most].mean(axis=0))[0]
    misses = rest[:, None] - np.cumsum(basis * (rest @ basis), axis=1)
    freedom = np.maximum(1 - 1 / len(codes) - np.cumsum(basis**2, axis=1), 1e-6)
    errors = np.square(misses / freedom).sum(axis=0)
    return min(fewest, len(errors)) + int(errors[min(fewest, len(errors)) - 1 :].argmin())


def correlation(values: Array, columns: Array) -> float:
    """The greatest correlation that (N,) `values` have with any mix of (N, C) `columns`; for one column, |r|."""
    values = values - values.mean()
    return float(np.linalg.norm(_orthonormal(columns - columns.mean(axis=0)).T @ values) / _lengths(values))


def _lengths(columns: Array) -> Array:
    """The lengths of the columns, with 1 in place of 0 so that they can divide."""
    lengths = np.linalg.norm(columns, axis=0)
    return np.where(lengths > 0, lengths, 1)


def _whitening(gram: Array) -> Array:
    """The matrix that turns columns into an orthonormal basis of their span, given their Gram matrix.

    The columns are scaled to length 1 first, so that their units do not matter.
    """
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    squares, axes = np.linalg.eigh(gram / np.outer(lengths, lengths))
    kept = squares > _FAINTEST**2 * squares.max(initial=0)
    return axes[:, kept] / np.sqrt(squares[kept]) / lengths[:, None]


def _pseudo_solve(gram: Array, right: Array) -> Array:
    whitening = _whitening(gram)
    return whitening @ (whitening.T @ right)


def _orthonormal(columns: Array) -> Array:
    return columns @ _whitening(columns.T @ columns)


def _without(vector: Array, columns: Array) -> Array:
    basis = _orthonormal(columns)
    return vector - basis @ (basis.T @ vector)
