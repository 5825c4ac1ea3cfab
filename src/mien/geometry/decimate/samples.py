"""Points on the source that a coarse mesh is fitted to."""

from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.geometry.decimate.locate import some_triangle
from mien.geometry.decimate.mesh import Mesh, U, points_of
from mien.geometry.measure import area_vectors, areas, normalised, sum_at
from mien.geometry.vectors import Vector, blend, put, scale
from mien.runtime.jit import helper, kernel, single, spread

_LATTICE = (0.7548776662466927, 0.5698402909980532)  # Roberts's evenly spread sequence in the plane


class Samples(NamedTuple):
    points: Array  # (N, 3)
    normals: Array  # (N, 3) of the source's triangles
    values: Array  # (N, C)
    weights: Array  # (N, 1 + C), times the area that each stands for
    homes: Array  # (N,) a triangle of the coarse mesh; -1 where that part of the source is gone
    wedges: Array  # (N, 3) of the source
    at: Array  # (N, 3) barycentric, among those


def draw_samples(source: Mesh, mesh: Mesh, became: Array, count: int) -> Samples:
    """Draw about `count` samples, so that each triangle of `mesh` gets about the same number.

    `became` maps the source's wedges to those of `mesh`.
    """
    vectors = area_vectors(source.positions, np.take(source.site, source.triangles))
    sizes = np.linalg.norm(vectors, axis=1)
    around = sum_at(mesh.triangles, areas(mesh.positions, mesh.site[mesh.triangles]), len(mesh.site))
    density = np.bincount(mesh.triangles.ravel(), minlength=len(mesh.site)) / np.maximum(around, mesh.mass)
    density = np.take(np.append(density, 0)[became], source.triangles.T).max(axis=0)
    total = np.cumsum(sizes * density)
    step = max(total[-1], 1e-300) / count
    chosen = np.searchsorted(total, (np.arange(count) + 0.5) * step) if total[-1] else np.zeros(0, int)
    count, channels, normals = len(chosen), source.values.shape[1], normalised(np.take(vectors, chosen, axis=0))
    samples = Samples(
        np.empty((count, 3)), normals, np.empty((count, channels), np.float32),
        np.empty((count, 1 + channels), np.float32), np.empty(count, np.int32), np.empty((count, 3), np.int32),
        np.empty((count, 3)),
    )  # fmt: skip
    spread(_place, count, source, chosen, step / density[chosen], some_triangle(mesh, became), samples)
    samples.values[:, :U] = normalised(samples.values[:, :U])
    return samples


@kernel
def _place(first: int, last: int, source: Mesh, chosen: Array, shares: Array, starts: Array, samples: Samples) -> None:
    """Put a sample in each `chosen` triangle of the source.

    `shares` are the areas that the samples stand for. `starts` gives a triangle of the coarse mesh for each wedge.
    """
    points, _, values, weights, homes, wedges, places = samples
    for n in range(first, last):
        s, t = n * _LATTICE[0] % 1, n * _LATTICE[1] % 1
        s, t = (1 - s, 1 - t) if s + t > 1 else (s, t)
        at, own, nearest = (1 - s - t, s, t), chosen[n], -1.0
        corners = source.triangles[own, 0], source.triangles[own, 1], source.triangles[own, 2]
        put(places, n, at)
        put(points, n, blend(*points_of(source, corners), at))
        _mix(source.values, corners, at, values, n)
        _mix(source.weights, corners, scale(at, shares[n]), weights, n)
        homes[n] = -1
        for k in range(3):
            wedges[n, k] = corners[k]
            if starts[corners[k]] >= 0 and at[k] > nearest:
                homes[n], nearest = starts[corners[k]], at[k]


@helper
def _mix(given: Array, corners: tuple[int, int, int], at: Vector, mixed: Array, n: int) -> None:
    (i, j, k), p, q, r = corners, single(at[0]), single(at[1]), single(at[2])
    for c in range(given.shape[1]):
        mixed[n, c] = p * given[i, c] + q * given[j, c] + r * given[k, c]
