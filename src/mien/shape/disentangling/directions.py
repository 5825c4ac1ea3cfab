"""The direction that reads a target and no bias, in closed form.

Liu et al. (MICCAI 2021) search for it by a correlation loss. For fixed codes z that loss has an exact optimum: with
Σ = cov(z), c = cov(z, target) and C = cov(z, biases), P = Σ⁻¹[c − C(CᵀΣ⁻¹C)⁻¹CᵀΣ⁻¹c]. Where Σ is the identity,
that is c with its part along C taken out.
"""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Array

_FAINTEST = 1e-5  # a direction's spread against the strongest; fainter ones are columns that repeat others


@dataclass(frozen=True, eq=False)
class Directions:
    mean: Array  # (K,)
    reader: Array  # (K,) P: the codes' projection on it follows the target, and no bias
    plain_reader: Array  # (K,) the same without regard to biases
    # How the codes move for one unit of the attribute:
    target: Array  # (K,) T, along cov(z, target)
    biases: Array  # (B, K) S, along cov(z, bias)
    free: Array  # (K,) along ΣP, which leaves each bias as the codes predict it
    adjusted: Array  # (K,) the target's slope when the codes are regressed on it and the biases together


def directions(codes: Array, target: Array, biases: Array) -> Directions:
    """From (N, K) codes, an (N,) target and (N, B) biases, with no value missing."""
    mean = codes.mean(axis=0)
    centred, target, biases = codes - mean, target - target.mean(), biases - biases.mean(axis=0)
    white = centred @ (whitening := _whitening(centred))
    plain = white.T @ target
    free = _without(plain, white.T @ _orthonormal(biases))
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
    """How many of the first codes best predict what the biases leave of the target, with each person left out."""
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
    """With 1 in place of 0, for dividing by."""
    lengths = np.linalg.norm(columns, axis=0)
    return np.where(lengths > 0, lengths, 1)


def _whitening(columns: Array) -> Array:
    """What mixes the columns into an orthonormal basis of their span. Their units play no part."""
    lengths = _lengths(columns)
    squares, axes = np.linalg.eigh(columns.T @ columns / np.outer(lengths, lengths))
    kept = squares > _FAINTEST**2 * squares.max(initial=0)
    return axes[:, kept] / np.sqrt(squares[kept]) / lengths[:, None]


def _orthonormal(columns: Array) -> Array:
    return columns @ _whitening(columns)


def _without(vector: Array, columns: Array) -> Array:
    basis = _orthonormal(columns)
    return vector - basis @ (basis.T @ vector)
