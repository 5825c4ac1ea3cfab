"""Accumulates values of triangles in texture space.

Unlike in the rasteriser, the triangles may overlap, tile, or be smaller than a texel.
"""

import math

import numpy as np

from mien.arrays import Array, floats
from mien.render.texture import wrapped
from mien.runtime.jit import helper, kernel

Point = tuple[float, float]

_MOST_TILES = 4  # a triangle that spans more is taken to cover the image evenly


def scatter(corners: Array, amounts: Array, size: tuple[int, int], wrap: tuple[int, int]) -> Array:
    """(H, W, K) float32: each triangle's `amounts` (T, K), shared among the texels under its (T, 3, 2) UVs."""
    tiling = np.ptp(corners, axis=1).max(axis=1) > _MOST_TILES
    total = np.zeros((size[1], size[0], amounts.shape[1]), np.float32)
    _scatter(floats(corners[~tiling] * size), floats(amounts[~tiling]), *wrap, total)
    if tiling.any():
        total += amounts[tiling].sum(axis=0) / (size[0] * size[1])
    return total


@helper
def corner(corners: Array, t: int, k: int, across: float, down: float) -> Point:
    return corners[t, k, 0] * across, corners[t, k, 1] * down


@helper
def rows(a: Point, b: Point, c: Point) -> tuple[int, int]:
    """The range of rows whose centres a triangle crosses."""
    return math.ceil(min(a[1], b[1], c[1]) - 0.5), math.ceil(max(a[1], b[1], c[1]) - 0.5)


@helper
def columns(a: Point, b: Point, c: Point, row: int) -> tuple[int, int]:
    """The range of texels in one of `rows` whose centres a triangle covers."""
    y, low, high = row + 0.5, math.inf, -math.inf
    for p, q in ((a, b), (b, c), (c, a)):
        if (p[1] <= y) != (q[1] <= y):
            x = p[0] + (y - p[1]) / (q[1] - p[1]) * (q[0] - p[0])
            low, high = min(low, x), max(high, x)
    return (math.ceil(low - 0.5), math.ceil(high - 0.5)) if low <= high else (0, 0)


@helper
def _longest_edge(a: Point, b: Point, c: Point) -> tuple[Point, Point]:
    longest, best = (a, b), -1.0
    for p, q in ((a, b), (b, c), (c, a)):
        length = (p[0] - q[0]) ** 2 + (p[1] - q[1]) ** 2
        if length > best:
            longest, best = (p, q), length
    return longest


@kernel
def _scatter(corners: Array, amounts: Array, wrap_u: int, wrap_v: int, total: Array) -> None:
    height, width, depth = total.shape
    for t in range(len(corners)):
        a, b, c = corner(corners, t, 0, 1.0, 1.0), corner(corners, t, 1, 1.0, 1.0), corner(corners, t, 2, 1.0, 1.0)
        (top, bottom), count = rows(a, b, c), 0
        for y in range(top, bottom):
            left, right = columns(a, b, c, y)
            count += right - left
        start, end = _longest_edge(a, b, c)
        steps = math.ceil(math.hypot(end[0] - start[0], end[1] - start[1]) + 1e-9)
        if 2 * count < steps:
            if steps == 1:
                start = end = (a[0] + b[0] + c[0]) / 3, (a[1] + b[1] + c[1]) / 3
            for i in range(steps):  # too thin for the texels' centres: follow its length
                x = wrapped(math.floor(start[0] + (end[0] - start[0]) * (i + 0.5) / steps), width, wrap_u)
                y = wrapped(math.floor(start[1] + (end[1] - start[1]) * (i + 0.5) / steps), height, wrap_v)
                for k in range(depth):
                    total[y, x, k] += amounts[t, k] / (steps + count)
            count += steps
        for y in range(top, bottom):
            (left, right), line = columns(a, b, c, y), wrapped(y, height, wrap_v)
            for k in range(depth):
                share = amounts[t, k] / count
                for x in range(left, right):
                    total[line, wrapped(x, width, wrap_u), k] += share
