"""Finding the folds of a deformed template, and smoothing them out."""

import numpy as np
from scipy import sparse

from mien.arrays import Array, integers
from mien.geometry.adjacency import bucket, twins
from mien.geometry.measure import area_vectors, normalised, sum_at

MARGIN = 0.1  # A cosine. Near-folds are smoothed too, so that rounding in a file cannot turn them into folds.
ROUNDS = 200
_GENTLE_ROUNDS = 12


def dots(first: Array, second: Array) -> Array:
    return np.einsum("ij,ij->i", first, second)


def _averaging(edges: Array, count: int) -> sparse.csr_array:
    links = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), (count, count))
    return sparse.diags_array(1 / np.maximum(links.sum(axis=1), 1)) @ links


def _smooth(values: Array, rows: Array, share: Array, average: sparse.csr_array) -> None:
    for _ in range(3):
        values[rows] += share * (average @ values - values[rows])


class Topology:
    """Which of a mesh's triangles and vertices are neighbours."""

    def __init__(self, triangles: Array, count: int) -> None:
        self.triangles, self.count = integers(triangles), count
        opposite = twins(self.triangles, bucket(self.triangles, count))
        inner = np.flatnonzero(opposite > np.arange(len(opposite)))
        self.pairs: Array = np.array([inner // 3, opposite[inner] // 3])
        start, end = self.triangles.ravel(), np.roll(self.triangles, -1, axis=1).ravel()
        self.border: Array = np.zeros(count, bool)
        self.border[start[opposite < 0]] = True
        edges = np.r_[np.c_[start, end], np.c_[end, start][opposite < 0]]
        along = np.r_[opposite < 0, np.ones((opposite < 0).sum(), bool)]
        self.inwards = _averaging(edges, count)
        # Border vertices average only along the border, so that smoothing does not shrink the template.
        self._average = _averaging(edges[along | ~self.border[edges[:, 0]]], count)

    def face_normals(self, points: Array) -> Array:
        """(T, 3) unit normals; zero where a triangle has collapsed."""
        return normalised(area_vectors(points, self.triangles))

    def normals(self, points: Array) -> Array:
        return normalised(sum_at(self.triangles, area_vectors(points, self.triangles), self.count))

    def folded(self, points: Array, *references: Array, margin: float = 0) -> Array:
        """(T,) whether a triangle is turned by a right angle or more from a neighbour, or from a reference's normal."""
        face_normals = self.face_normals(points)
        result = np.zeros(len(face_normals), bool)
        result[self.pairs[:, dots(*np.take(face_normals, self.pairs, axis=0)) <= margin]] = True
        for reference in references:
            result |= dots(face_normals, reference) <= margin
        return result

    def unfolded(self, points: Array, rest: Array | None = None, *, margin: float = MARGIN) -> Array:
        """`points`, smoothed around their folds only. `rest` is a shape without folds that they came from."""
        points = points.copy()
        references = () if rest is None else (self.face_normals(rest),)
        for step in range(ROUNDS):
            if not (folded := self.folded(points, *references, margin=margin)).any():
                break
            near = np.zeros(self.count)
            near[self.triangles[folded]] = 1
            for _ in range(1 + step // 10):
                near = np.maximum(near, 0.8 * (self.inwards @ near))
            rows = np.flatnonzero(near)
            share = 0.7 * near[rows, None]
            # Smoothing the points removes a crease; smoothing their offsets restores the shape at rest.
            if rest is None or (step < _GENTLE_ROUNDS and step % 2):
                _smooth(points, rows, share, self._average[rows])
            else:
                offsets = points - rest
                _smooth(offsets, rows, share, self.inwards[rows])
                points[rows] = rest[rows] + offsets[rows] * (1 - 0.2 * share * (step > ROUNDS // 4))
        return points
