"""Real spherical harmonics to degree 3, with the signs and order that all splat files use."""

from typing import Any

import numpy as np

from mien.arrays import Array

MAX_DEGREE = 3
CONSTANT = 0.28209479177387814  # the harmonic of degree 0

_f = np.float32  # a bare Python number would widen the splat kernels' arithmetic


def basis(x: Any, y: Any, z: Any) -> tuple[Any, ...]:
    """The 16 harmonics along a unit direction, from the eye to the splat. Takes numbers or arrays."""
    xx, yy, zz = x * x, y * y, z * z
    return (
        _f(CONSTANT) + _f(0) * x,
        _f(-0.48860251) * y,
        _f(0.48860251) * z,
        _f(-0.48860251) * x,
        _f(1.09254843) * x * y,
        _f(-1.09254843) * y * z,
        _f(0.31539157) * (_f(2) * zz - xx - yy),
        _f(-1.09254843) * x * z,
        _f(0.54627422) * (xx - yy),
        _f(-0.59004359) * y * (_f(3) * xx - yy),
        _f(2.89061144) * x * y * z,
        _f(-0.45704580) * y * (_f(4) * zz - xx - yy),
        _f(0.37317633) * z * (_f(2) * zz - _f(3) * (xx + yy)),
        _f(-0.45704580) * x * (_f(4) * zz - xx - yy),
        _f(1.44530572) * z * (xx - yy),
        _f(-0.59004359) * x * (xx - _f(3) * yy),
    )


def basis_matrix(directions: Array, count: int) -> Array:
    """(N, count) the first harmonics along (N, 3) unit directions."""
    return np.stack(basis(*directions.T)[:count], axis=1)


def turned(harmonics: Array, rotation: Array) -> Array:
    """(N, K, 3) coefficients that show along `rotation @ d` what the given ones show along `d`."""
    count = harmonics.shape[1]
    directions = np.random.default_rng(0).standard_normal((64, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    before, after = basis_matrix(directions, count), basis_matrix(directions @ rotation.T, count)
    mixing = np.linalg.lstsq(after, before, rcond=None)[0].round(7)  # exact for quarter turns' zeros and ones
    return (mixing @ harmonics).astype(np.float32)
