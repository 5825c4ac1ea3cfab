"""Which corners meet at a vertex, and which half-edges pair up.

Corner `3 * t + k` is the k-th of triangle t. It also names the half-edge from it to the next corner.
"""

from typing import NamedTuple

import numpy as np

from mien.arrays import Array, integers
from mien.runtime.jit import helper, kernel, spread, whole

BORDER = -1
TANGLED = -2  # a non-manifold edge: more than two triangles meet there, or two of opposite winding
_SMALL_FAN = 32


class Buckets(NamedTuple):
    """The indices at which key `k` occurs are `items[starts[k] : starts[k + 1]]`, in increasing order."""

    starts: Array
    items: Array


def bucket(keys: Array, count: int) -> Buckets:
    """Group the indices of int32 `keys` below `count` by key. For triangles, this gives the corners at each vertex."""
    buckets = Buckets(np.zeros(count + 2, np.int32), np.empty(keys.size, np.int32))
    _count_sort(keys.ravel(), *buckets)
    return buckets


@kernel
def _count_sort(keys: Array, starts: Array, items: Array) -> None:
    for key in keys:
        starts[key + 2] += 1
    for k in range(2, len(starts)):
        starts[k] += starts[k - 1]
    for i in range(len(keys)):
        items[starts[keys[i] + 1]] = i
        starts[keys[i] + 1] += 1


@helper
def place(corner: int) -> int:
    """A corner's index within its triangle: 0, 1 or 2. Unsigned division is faster than signed."""
    return whole(np.uint32(corner) % np.uint32(3))


@helper
def following(corner: int) -> int:
    return corner - 2 if place(corner) == 2 else corner + 1


@helper
def preceding(corner: int) -> int:
    return corner + 2 if place(corner) == 0 else corner - 1


def twins(triangles: Array, fans: Buckets) -> Array:
    """(3T,) each half-edge's opposite, or BORDER or TANGLED."""
    result = np.empty(triangles.size, np.int32)
    spread(_pair_up, len(fans.starts) - 2, triangles.ravel(), fans, result, grain=4000)
    return result


@kernel
def _pair_up(first: int, last: int, corners: Array, fans: Buckets, result: Array) -> None:
    """Each vertex pairs the half-edges that leave it with those that arrive."""
    starts, items = fans
    ahead, behind = np.empty(_SMALL_FAN, np.int32), np.empty(_SMALL_FAN, np.int32)
    for vertex in range(first, last):
        start, size = whole(starts[vertex]), whole(starts[vertex + 1] - starts[vertex])
        for i in range(min(size, _SMALL_FAN)):
            ahead[i], behind[i] = corners[following(items[start + i])], corners[preceding(items[start + i])]
        for i in range(size):
            edge, twin, leaving, arriving = whole(items[start + i]), 0, 0, 0
            if size <= _SMALL_FAN:
                for j in range(size):
                    leaving += ahead[j] == ahead[i]
                    arriving += behind[j] == ahead[i]
                    twin = j if behind[j] == ahead[i] else twin
                twin = preceding(items[start + twin])
            else:  # too many neighbours for the buffers, so search at the other end of the edge
                other = corners[following(edge)]
                for j in range(starts[other], starts[other + 1]):
                    leaving += corners[preceding(items[j])] == vertex
                    if corners[following(items[j])] == vertex:
                        arriving, twin = arriving + 1, whole(items[j])
            if arriving and corners[preceding(twin)] == corners[preceding(edge)]:
                arriving *= arriving > 1  # a reversed copy does not continue the surface
            result[edge] = TANGLED if leaving > 1 or arriving > 1 else twin if arriving else BORDER


def components(triangles: Array, count: int) -> Array:
    """(count,) a label for the connected component of each vertex: the lowest vertex number in it."""
    roots = np.arange(count, dtype=np.int32)
    _join(integers(triangles), roots)
    return roots


@kernel
def _join(triangles: Array, roots: Array) -> None:
    for t in range(len(triangles)):
        for k in range(2):
            a, b = triangles[t, k], triangles[t, k + 1]
            while a != b:  # Rem's union-find algorithm, with splicing
                a, b = (a, b) if roots[a] > roots[b] else (b, a)
                above = roots[a]
                roots[a] = roots[b]
                if above == a or above == roots[b]:
                    break
                a = above
    for vertex in range(len(roots)):
        roots[vertex] = roots[roots[vertex]]


def border_edges(triangles: Array) -> Array:
    """(E, 2) the directed edges that have a triangle on one side only."""
    triangles = integers(triangles)
    open_edges = twins(triangles, bucket(triangles, triangles.max(initial=0) + 1)) == BORDER
    return np.c_[triangles.ravel()[open_edges], np.roll(triangles, -1, axis=1).ravel()[open_edges]]
