"""The closest point on a triangle mesh."""

from typing import NamedTuple

import numpy as np

from mien.arrays import Array, floats, integers
from mien.geometry.measure import interpolate
from mien.geometry.vectors import Vector, blend, dot, row, sub
from mien.runtime.jit import helper, kernel, spread

LEAF = 4


class Closest(NamedTuple):
    triangle: Array  # (N,)
    corners: Array  # (N, 3) that triangle's vertices
    weights: Array  # (N, 3) barycentric
    distance: Array  # (N,)

    def blend(self, values: Array) -> Array:
        """Per-vertex `values` at the closest points."""
        return interpolate(values, self.corners, self.weights)


class TriangleTree:
    """A bounding-box tree that answers many closest-point queries on one mesh."""

    def __init__(self, positions: Array, triangles: Array) -> None:
        self.positions = floats(positions)
        self.triangles = integers(triangles)
        depth = ((len(triangles) - 1) // LEAF).bit_length()
        self._order = _split_at_medians(self.positions[self.triangles].mean(axis=1), depth)
        self._boxes = np.empty((2 << depth, 6))
        _bound(self.positions, self.triangles, self._order, self._boxes)

    def closest(self, points: Array) -> Closest:
        points = floats(points)
        found, weights = np.empty(len(points), np.int32), np.empty((len(points), 3))
        distance = np.empty(len(points))
        tree = self.positions, self.triangles, self._order, self._boxes
        spread(_search, len(points), points, *tree, found, weights, distance, grain=256)
        return Closest(found, self.triangles[found], weights, distance)


def _split_at_medians(centres: Array, depth: int) -> Array:
    """Triangle numbers in the order of a complete tree's leaves, with repeats to fill it."""
    count = LEAF << depth
    order = (np.arange(count) * len(centres) // count).astype(np.int32)
    columns = np.ascontiguousarray(centres.T - centres.mean(axis=0)[:, None], np.float32)
    for level in range(depth):
        nodes = order.reshape(1 << level, -1)
        sample = columns[:, nodes[:, :: max(1, nodes.shape[1] // 16)]]
        keys = columns[np.ptp(sample, axis=2).argmax(axis=0)[:, None], nodes]
        order = np.take_along_axis(nodes, keys.argpartition(nodes.shape[1] // 2, axis=1), axis=1).ravel()
    return order


@kernel
def _bound(positions: Array, triangles: Array, order: Array, boxes: Array) -> None:
    leaves = len(boxes) // 2
    for node in range(len(boxes) - 1, 0, -1):
        for axis in range(3):
            low, high = np.inf, -np.inf
            if node >= leaves:
                for i in range(3 * LEAF):
                    value = positions[triangles[order[(node - leaves) * LEAF + i // 3], i % 3], axis]
                    low, high = min(low, value), max(high, value)
            else:
                for child in range(2 * node, 2 * node + 2):
                    low, high = min(low, boxes[child, axis]), max(high, boxes[child, axis + 3])
            boxes[node, axis], boxes[node, axis + 3] = low, high


@helper
def closest_on_triangle(point: Vector, a: Vector, b: Vector, c: Vector) -> tuple[Vector, float]:
    """The closest point's barycentric weights and squared distance. The triangle may be degenerate."""
    ab, ac, ap = sub(b, a), sub(c, a), sub(point, a)
    bb, bc, cc, pb, pc = dot(ab, ab), dot(ab, ac), dot(ac, ac), dot(ap, ab), dot(ap, ac)
    determinant = bb * cc - bc * bc
    s, t = cc * pb - bc * pc, bb * pc - bc * pb
    if s >= 0 and t >= 0 and s + t <= determinant and determinant > 1e-14 * bb * cc:
        s, t = s / determinant, t / determinant
    else:
        on_ab = min(max(pb / (bb + 1e-300), 0.0), 1.0)
        on_ac = min(max(pc / (cc + 1e-300), 0.0), 1.0)
        on_bc = min(max((pc - pb + bb - bc) / (bb + cc - 2 * bc + 1e-300), 0.0), 1.0)
        best = np.inf
        for u, v in ((on_ab, 0.0), (0.0, on_ac), (1 - on_bc, on_bc)):
            excess = u * (u * bb + 2 * v * bc - 2 * pb) + v * (v * cc - 2 * pc)
            if excess < best:
                best, s, t = excess, u, v
    weights = (1 - s - t, s, t)
    gap = sub(blend(a, b, c, weights), point)
    return weights, dot(gap, gap)


@helper
def _box_distance(boxes: Array, node: int, point: Vector) -> float:
    gap = (
        max(boxes[node, 0] - point[0], point[0] - boxes[node, 3], 0.0),
        max(boxes[node, 1] - point[1], point[1] - boxes[node, 4], 0.0),
        max(boxes[node, 2] - point[2], point[2] - boxes[node, 5], 0.0),
    )
    return dot(gap, gap)


@kernel
def _search(
    first: int, last: int, points: Array, positions: Array, triangles: Array, order: Array, boxes: Array,
    found: Array, weights: Array, distance: Array,
) -> None:  # fmt: skip
    stack = np.empty(64, np.int64)
    leaves = len(boxes) // 2
    for i in range(first, last):
        point, best = row(points, i), np.inf
        found[i], stack[0], height = 0, 1, 1
        while height:
            height -= 1
            node = stack[height]
            if _box_distance(boxes, node, point) >= best:
                continue
            if node < leaves:
                right = _box_distance(boxes, 2 * node + 1, point) < _box_distance(boxes, 2 * node, point)
                stack[height], stack[height + 1] = 2 * node + 1 - right, 2 * node + right
                height += 2
                continue
            for slot in range((node - leaves) * LEAF, (node - leaves + 1) * LEAF):
                t = order[slot]
                a, b, c = triangles[t, 0], triangles[t, 1], triangles[t, 2]
                at, gap = closest_on_triangle(point, row(positions, a), row(positions, b), row(positions, c))
                if gap < best:
                    best, found[i] = gap, t
                    weights[i, 0], weights[i, 1], weights[i, 2] = at
        distance[i] = np.sqrt(best)
