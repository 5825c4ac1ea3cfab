"""Three-vectors as tuples, for use inside kernels, where they live in registers."""

import math

from mien.arrays import Array
from mien.runtime.jit import helper, real

Vector = tuple[float, float, float]


@helper
def row(array: Array, index: int) -> Vector:
    """The first three columns of one row."""
    return real(array[index, 0]), real(array[index, 1]), real(array[index, 2])


@helper
def put(array: Array, index: int, a: Vector) -> None:
    array[index, 0], array[index, 1], array[index, 2] = a


@helper
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@helper
def sub(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def scale(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@helper
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def unit(a: Vector) -> Vector:
    """`a` at length 1; zero stays zero."""
    return scale(a, 1 / math.sqrt(dot(a, a) + 1e-300))


@helper
def normal(a: Vector, b: Vector, c: Vector) -> Vector:
    """A triangle's normal, as long as twice its area."""
    return cross(sub(b, a), sub(c, a))


@helper
def blend(a: Vector, b: Vector, c: Vector, weights: Vector) -> Vector:
    return add(add(scale(a, weights[0]), scale(b, weights[1])), scale(c, weights[2]))
