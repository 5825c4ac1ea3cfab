"""Places splats on a surface as blue noise of a given density, lying flat on it and taking its colours."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from mien.arrays import Array, floats
from mien.asset.splats.harmonics import CONSTANT, basis_matrix
from mien.asset.splats.model import Splats
from mien.asset.tangents import perpendicular
from mien.errors import InputError
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas, interpolate, normalised, sum_at
from mien.geometry.order import spatial_order
from mien.optimizer.splats.views import rotations
from mien.render import Camera, Light, Scene
from mien.runtime.jit import threads

RELAXATIONS = 6  # steps of Lloyd's iteration; more would space the splats more evenly, and blur their density
WIDTH, THICKNESS = 0.62, 0.06  # standard deviations, as shares of the square root of a splat's area
NEIGHBOURS, LARGEST = 24, 2.0  # a splat is at most this many times as wide as the median of its neighbours
OPACITY = 0.95
LIGHTINGS = 40  # views that the harmonics are fitted to
_PLASTIC = np.array([0.7548776662466927, 0.5698402909980532])  # steps of Roberts's even sequence in the square


class Samples(NamedTuple):
    triangle: Array  # (M,)
    weights: Array  # (M, 3) barycentric
    area: Array  # (M,) the area that each sample stands for


def seeded(scene: Scene, density: Array, count: int, *, degree: int, light: Light, seed: int) -> Splats:
    """Place `count` splats. `density` (V,) is proportional to the splats wanted for each unit of area."""
    surface = scene.surface
    samples = _samples(scene, density, count * int(np.clip(1_000_000 // count, 3, 16)), np.random.default_rng(seed))
    corners = surface.triangles[samples.triangle]
    points, normals = (interpolate(v, corners, samples.weights) for v in (surface.positions, surface.normals))
    # Normals take part, so that the two sides of an ear or a lip get splats of their own.
    spacing = np.sqrt(samples.area * len(points) / count)
    cells = _relaxed_cells(np.c_[points, normalised(normals) * 0.5 * np.median(spacing)], count)
    means, area = _means(cells, np.c_[points, normals], count), np.bincount(cells, samples.area, count)
    used = surface.triangles[np.unique(samples.triangle)]
    positions = TriangleTree(surface.positions, used).closest(means[:, :3]).blend(surface.positions)
    normals = normalised(means[:, 3:] + (0, 0, 1e-9))
    along = perpendicular(np.broadcast_to((1.0, 0, 0), normals.shape), normals)
    turns = Rotation.from_matrix(np.stack([along, np.cross(normals, along), normals], axis=2)).as_quat()
    scales = _sides(positions, area)[:, None] * (WIDTH, WIDTH, THICKNESS)
    harmonics = _harmonics(scene, samples, cells, normals, degree, light)
    f = np.float32
    return Splats(
        positions.astype(f), turns.astype(f), scales.astype(f), np.full(count, OPACITY, f), harmonics.astype(f)
    )


def _sides(positions: Array, area: Array) -> Array:
    """(N,) the square root of each splat's area, held near its neighbours'.

    Where a surface is almost hidden, as in a mouth, one splat stands for a wide and folded area. A disc of that
    size would stand out through whatever hides it.
    """
    sides = np.sqrt(area)
    neighbours = KDTree(positions).query(positions, [*range(1, min(NEIGHBOURS, len(sides)) + 1)], workers=threads())[1]
    return np.minimum(sides, LARGEST * np.median(sides[neighbours], axis=1))


def _samples(scene: Scene, density: Array, count: int, random: np.random.Generator) -> Samples:
    """Draw about `count` evenly spread points by the density, leaving out the holes of alpha masks."""
    positions, triangles = scene.surface.positions, scene.surface.triangles
    order, rates = spatial_order(floats(positions[triangles].mean(axis=1))), density[triangles].mean(axis=1)
    ends, drawn = np.cumsum((areas(positions, triangles) * rates)[order]), count
    while ends[-1] > 0 and drawn <= 64 * count:
        triangle = order[np.searchsorted(ends, (np.arange(drawn) + random.random()) / drawn * ends[-1])]
        u, v = (random.random(2) + np.arange(drawn)[:, None] * _PLASTIC).T % 1
        weights = np.c_[1 - np.sqrt(u), np.sqrt(u) * (1 - v), np.sqrt(u) * v]
        if (solid := scene.is_solid(triangle, weights)).sum() >= 0.9 * count:
            return Samples(triangle[solid], weights[solid], ends[-1] / drawn / rates[triangle[solid]])
        drawn = int(drawn * count / max(solid.sum(), count / 8))
    raise InputError("has no surface to be seen: it is transparent, or its triangles have no area")


def _means(cells: Array, values: Array, count: int) -> Array:
    return sum_at(cells[:, None], values, count) / np.bincount(cells, minlength=count)[:, None]


def _relaxed_cells(features: Array, count: int) -> Array:
    """(M,) each sample's splat, by Lloyd's iteration. A few steps even out neighbours and keep the density."""
    firsts = spatial_order(floats(features[:, :3]))[(2 * np.arange(count) + 1) * len(features) // (2 * count)]
    centres = features[firsts]
    for _ in range(RELAXATIONS):
        cells = KDTree(centres).query(features, workers=threads())[1]
        while (empty := np.bincount(cells, minlength=count) == 0).any():
            cells[firsts[empty]] = np.flatnonzero(empty)
        centres = _means(cells, features, count)
    return cells


def _harmonics(scene: Scene, samples: Samples, cells: Array, normals: Array, degree: int, light: Light) -> Array:
    """Fit (N, K, 3) spherical harmonics to each cell's mean colour in the views that face it."""
    count, size = len(normals), (degree + 1) ** 2
    pixel = float(np.sqrt(np.median(samples.area)))
    cameras = [Camera(np.zeros(3), rotation, pixel, (1, 1)) for rotation in rotations(LIGHTINGS)]
    seen = (scene.colours_at(samples.triangle, samples.weights, camera, light) for camera in cameras)
    colours = np.stack([_means(cells, colour, count).astype(np.float32) - 0.5 for colour in seen], axis=1)
    eyes = np.array([camera.rotation[2] for camera in cameras])
    shares, result = basis_matrix(-eyes, size), np.empty((count, size, 3))
    ridge = np.diag(np.r_[0, np.full(size - 1, 0.2 * CONSTANT**2)])
    for chunk in (slice(first, first + 20_000) for first in range(0, count, 20_000)):
        weighted = shares.T * (np.maximum(normals[chunk] @ eyes.T, 0) + 0.01)[:, None]
        result[chunk] = np.linalg.solve(weighted @ shares + ridge, weighted @ colours[chunk])
    return result
