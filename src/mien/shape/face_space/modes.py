"""Principal components of many long vectors."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from mien.arrays import Array
from mien.errors import InputError

_FAINTEST = 1e-4  # Modes with less than this share of the first mode's spread are rounding errors.


@dataclass(frozen=True, eq=False)
class Modes:
    mean: Array  # (...) one sample's shape
    axes: Array  # (K, ...) each of length 1, and with its largest entry positive
    spreads: Array  # (K,) the samples' standard deviation along each
    variance: float  # the total variance of the samples

    def first(self, count: int) -> "Modes":
        return Modes(self.mean, self.axes[:count], self.spreads[:count], self.variance)

    def encode(self, samples: Array) -> Array:
        """(N, K) coordinates, in standard deviations."""
        return (samples - self.mean).reshape(len(samples), -1) @ self.axes.reshape(len(self.axes), -1).T / self.spreads

    def decode(self, codes: Array) -> Array:
        return self.mean + np.tensordot((codes * self.spreads).astype(self.axes.dtype), self.axes, 1)


def principal_modes(samples: Array, count: int) -> Modes:
    """The `count` strongest modes of (N, ...) samples, or as many as they have."""
    mean = samples.mean(axis=0, dtype=float).astype(samples.dtype)
    rows = (samples - mean).reshape(len(samples), -1)
    wide = rows.shape[1] > len(rows)
    products = (rows @ rows.T if wide else rows.T @ rows).astype(float)
    if not products.any():
        raise InputError("the shapes do not differ; give two or more that do")
    squares, vectors = _strongest(products, min(count, len(products)))
    floor = max(_FAINTEST**2, 10 * np.finfo(samples.dtype).eps)
    kept = np.flatnonzero(squares > floor * squares[-1])[::-1]
    axes = vectors[:, kept].T.astype(rows.dtype)
    axes = axes @ rows / np.sqrt(squares[kept, None]).astype(rows.dtype) if wide else axes
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    spreads, variance = np.sqrt(squares[kept] / (len(rows) - 1)), float(np.trace(products)) / (len(rows) - 1)
    return Modes(mean, axes.reshape(-1, *mean.shape), spreads, variance)


def _strongest(products: Array, count: int) -> tuple[Array, Array]:
    """The largest eigenvalues in rising order, and their vectors. For large matrices, Lanczos is faster."""
    if len(products) < max(10 * count, 900):
        return eigh(products, subset_by_index=(len(products) - count, len(products) - 1))
    from scipy.sparse.linalg import eigsh

    return eigsh(products, count, which="LA", v0=np.random.default_rng(0).standard_normal(len(products)))
