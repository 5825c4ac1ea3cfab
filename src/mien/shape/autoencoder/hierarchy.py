"""The hierarchy of decimated meshes that the network uses, with their spirals and the maps between them."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from mien.arrays import Array, floats, integers
from mien.geometry.closest import TriangleTree
from mien.geometry.decimate import Decimated, bare_problem, collapse_towards
from mien.geometry.measure import areas

# The number of decimations, the factor of each, and the number of vertices in a spiral.
DEPTH, FACTOR, LENGTH = 4, 4, 9
_FEWEST_TRIANGLES = 16


class MeshLevel(NamedTuple):
    spirals: Array  # (V, LENGTH) each vertex, followed by the rings of its neighbours
    kept: Array  # (C,) the vertices that make the next level
    corners: Array  # (V, 3) for each vertex, the corners of the nearest triangle of the next level
    weights: Array  # (V, 3) the vertex's barycentric weights in that triangle


def hierarchy(points: Array, triangles: Array) -> list[MeshLevel]:
    """DEPTH levels. The mesh need not be a manifold, and one that cannot be made coarser is repeated."""
    points, triangles, levels = floats(points), integers(triangles), []
    for _ in range(DEPTH):
        kept, coarse = coarser(points, triangles, max(len(triangles) // FACTOR, _FEWEST_TRIANGLES))
        _, corners, weights, _ = TriangleTree(points[kept], coarse).closest(points)
        corners[kept], weights[kept] = np.arange(len(kept))[:, None], (1, 0, 0)
        levels.append(MeshLevel(spirals_of(points, triangles), kept, corners, weights.astype(np.float32)))
        points, triangles = points[kept], coarse
    return levels


def coarser(points: Array, triangles: Array, count: int) -> tuple[Array, Array]:
    """Decimate to about `count` triangles. Returns the vertices that are kept, and the triangles over them."""
    if len(triangles) > count and areas(points, triangles).any():
        result = _decimated(points, triangles, count)
        chosen = result.nearest()[result.leaders()][result.triangles]
        chosen = chosen[(chosen != np.roll(chosen, 1, axis=1)).all(axis=1)]
        triangles = chosen if len(chosen) else triangles
    kept, numbers = np.unique(triangles, return_inverse=True)
    return integers(kept), integers(numbers.reshape(-1, 3))


def _decimated(points: Array, triangles: Array, count: int) -> Decimated:
    return collapse_towards(bare_problem(points / np.ptp(points, axis=0).max(), triangles), count)


def spirals_of(points: Array, triangles: Array) -> Array:
    """(V, LENGTH) each vertex's spiral. If its component is too small, the nearest vertices in space fill it up."""
    rings, tree = _rings(points, triangles), KDTree(points)
    spirals = np.empty((len(points), LENGTH), np.int32)
    for vertex in range(len(points)):
        spiral = [vertex]
        for inner in spiral:
            spiral += [outer for outer in rings[inner] if outer not in spiral]
            if len(spiral) >= LENGTH:
                break
        else:
            near = tree.query(points[vertex], range(1, min(LENGTH, len(points)) + 1))[1]
            spiral += [other for other in near if other not in spiral] + [vertex] * LENGTH
        spirals[vertex] = spiral[:LENGTH]
    return spirals


def _rings(points: Array, triangles: Array) -> list[list[int]]:
    """Each vertex's first LENGTH neighbours, anticlockwise from a border or else from the highest one.

    A consistent start gives a filter the same meaning at neighbouring vertices. If several fans of triangles meet at a
    vertex, they are listed one after the other.
    """
    fans: list[dict[int, list[int]]] = [defaultdict(list) for _ in points]
    for a, b, c in triangles.tolist():
        for centre, first, second in ((a, b, c), (b, c, a), (c, a, b)):
            fans[centre][first].append(second)
    heights, rings = points[:, 1].tolist(), []
    for fan in fans:
        followers, ring = {second for seconds in fan.values() for second in seconds}, list[int]()
        waiting = sorted(fan, key=lambda first: (first not in followers, heights[first]))
        while waiting and len(ring) < LENGTH:
            if (neighbour := waiting.pop()) not in ring:
                ring.append(neighbour)
                waiting += fan.get(neighbour, ())
        rings.append(ring)
    return rings
