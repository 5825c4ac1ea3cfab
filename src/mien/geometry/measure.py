"""Areas, normals and interpolation on triangle meshes."""

import numpy as np

from mien.arrays import Array, floats, integers
from mien.geometry.vectors import normal, put, row, scale
from mien.geometry.weld import distinct_rows, distinct_triangles
from mien.runtime.jit import kernel, spread


def normalised(vectors: Array) -> Array:
    """Unit vectors along the last axis; zero stays zero."""
    sizes = lengths(vectors)[..., None]
    return vectors / np.where(sizes > 0, sizes, 1)


def area_vectors(positions: Array, triangles: Array) -> Array:
    """(T, 3) triangle normals, each as long as its triangle's area."""
    vectors = np.empty((len(triangles), 3))
    spread(_area_vectors, len(vectors), floats(positions), integers(triangles), vectors, grain=100_000)
    return vectors


@kernel
def _area_vectors(first: int, last: int, positions: Array, triangles: Array, vectors: Array) -> None:
    for t in range(first, last):
        a, b, c = row(positions, triangles[t, 0]), row(positions, triangles[t, 1]), row(positions, triangles[t, 2])
        put(vectors, t, scale(normal(a, b, c), 0.5))


def lengths(vectors: Array) -> Array:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))


def areas(positions: Array, triangles: Array) -> Array:
    return lengths(area_vectors(positions, triangles))


def signed_areas(corners: Array) -> Array:
    """(T,) the areas of flat triangles (T, 3, 2); positive for those that turn from x towards y."""
    (x1, y1), (x2, y2) = (corners[:, 1] - corners[:, 0]).T, (corners[:, 2] - corners[:, 0]).T
    return (x1 * y2 - x2 * y1) / 2


def sum_at(indices: Array, values: Array, count: int) -> Array:
    """Add each row of `values`, (N,) or (N, C), to every item that its row of `indices` (N, K) names."""
    totals = np.zeros((count, *values.shape[1:]))
    width = int(np.prod(values.shape[1:]))
    _sum_at(integers(indices), floats(values).reshape(len(values), width), totals.reshape(count, width))
    return totals


@kernel
def _sum_at(indices: Array, values: Array, totals: Array) -> None:
    for i in range(len(indices)):
        for k in range(indices.shape[1]):
            for c in range(values.shape[1]):
                totals[indices[i, k], c] += values[i, c]


def vertex_normals(positions: Array, triangles: Array) -> Array:
    """(V, 3) area-weighted unit normals, smooth across vertices that share a position."""
    firsts, sites = distinct_rows(positions)
    corners, vectors = np.take(sites, triangles), area_vectors(positions, triangles)
    sums = sum_at(corners, vectors, len(firsts))
    if (lengths(sums) < 1e-6 * sum_at(corners, lengths(vectors), len(firsts))).any():  # reversed copies cancel
        once = distinct_triangles(corners)
        sums = sum_at(corners[once], vectors[once], len(firsts))
    normals = normalised(sums)
    normals[~normals.any(axis=1)] = 0, 0, 1
    return normals[sites]


def interpolate(values: Array, corners: Array, weights: Array) -> Array:
    """Blend per-vertex `values` (V, ...) at points given by `corners` (N, 3) and `weights` (N, 3)."""
    return np.einsum("nk,nk...->n...", weights, np.take(values, corners, axis=0))


def nearest_corner(corners: Array, weights: Array) -> Array:
    """(N,) the one of each point's three `corners` that has the greatest barycentric weight."""
    return corners[np.arange(len(corners)), weights.argmax(axis=1)]


def transform(matrix: Array, points: Array) -> Array:
    """Apply a 4×4 affine matrix to (..., 3) points."""
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def smoothstep(start: float, end: float, values: Array) -> Array:
    """A smooth ramp from 0 at `start` to 1 at `end`, in either order."""
    t = np.clip((values - start) / (end - start), 0, 1)
    return t * t * (3 - 2 * t)
