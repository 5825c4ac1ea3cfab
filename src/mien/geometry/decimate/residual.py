"""The error of a triangle of the coarse mesh at one sample of the source."""

import math

from mien.arrays import Array
from mien.geometry.decimate.mesh import U
from mien.geometry.decimate.samples import Samples
from mien.geometry.vectors import Vector, blend, dot, row, sub, unit
from mien.runtime.jit import helper

# The cost changes from squared to linear at about the cost of this error in the normal. A lower value gives large
# errors less influence.
NOTICEABLE = 0.015


@helper
def residuals(
    values: Array, wedges: tuple[int, int, int], points: tuple[Vector, Vector, Vector], normal: Vector,
    at: Vector, samples: Samples, s: int, errors: Array,
) -> float:  # fmt: skip
    """Fill `errors` with the distance along `normal` and each value's error; return their weighted squares."""
    i, j, k = wedges
    gap = sub(blend(points[0], points[1], points[2], at), row(samples.points, s))
    errors[0] = dot(normal, gap)
    shading = unit(blend(row(values, i), row(values, j), row(values, k), at))
    errors[1], errors[2], errors[3] = sub(shading, row(samples.values, s))
    for c in range(U, values.shape[1]):
        errors[c + 1] = at[0] * values[i, c] + at[1] * values[j, c] + at[2] * values[k, c] - samples.values[s, c]
    squares = samples.weights[s, 0] * dot(gap, gap)
    for c in range(1, len(errors)):
        squares += samples.weights[s, c] * errors[c] ** 2
    return squares


@helper
def robust_weight(samples: Samples, s: int, squares: float) -> float:
    """The weight with which iteratively reweighted least squares minimises `robust_cost`."""
    return 1 / math.sqrt(1 + squares / (samples.weights[s, 1] * NOTICEABLE**2 + 1e-300))


@helper
def robust_cost(samples: Samples, s: int, squares: float) -> float:
    return samples.weights[s, 1] / robust_weight(samples, s, squares)
