"""Detects a scanner's noise, and smooths it away.

On a real surface, neighbouring vertices mostly bulge in the same direction. With noise they mostly bulge in opposite
directions, because a vertex that sticks out makes its neighbours look like dents.
"""

import numpy as np
from scipy import sparse

from mien.arrays import Array
from mien.geometry.adjacency import border_edges
from mien.geometry.measure import area_vectors, lengths, normalised, sum_at

# A mesh is noisy if a smaller share of neighbours bulge in the same direction. White noise gives about 0.43, and clean
# scans and models give over 0.7.
AGREEMENT = 0.55
# A mesh is not noisy if this share of its triangles face exactly along an axis, as those of a voxel model do.
FLAT = 0.1
# The standard deviation of white noise, divided by the median height of a vertex above its neighbours.
DEVIATION = 1.37
# More smoothing removes more noise, but also more detail. These affect benchmarks/raw_scans.py.
STEPS = 30  # of smoothing, where the noise is as large as the edges
MOST_STEPS = 40
RATE = 0.7  # the furthest that a vertex moves in one step, as a share of the way to the mean of its neighbours


def neighbour_means(triangles: Array, count: int) -> sparse.csr_array:
    """The matrix that gives each vertex the mean of its neighbours. One on a border, or unused, keeps its value."""
    held = np.bincount(triangles.ravel(), minlength=count) == 0
    held[border_edges(triangles)] = True
    starts, ends = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
    starts, ends = (np.r_[own[~held[starts]], np.flatnonzero(held)] for own in (starts, ends))
    shares = (1 / np.bincount(starts, minlength=count))[starts].astype(np.float32)
    return sparse.csr_array((shares, (starts, ends)), shape=(count, count))


def noise_of(positions: Array, triangles: Array) -> float:
    """The standard deviation of a welded mesh's noise, or 0 if the mesh does not look noisy."""
    vectors = area_vectors(positions, triangles)
    normals = normalised(sum_at(triangles, vectors, len(positions)))
    around = sum_at(triangles, positions[triangles].sum(axis=1), len(positions))
    offsets = (
        1.5 * positions - around / np.maximum(2 * np.bincount(triangles.ravel(), minlength=len(positions)), 1)[:, None]
    )
    a, b, _ = triangles[:: 1 + len(triangles) // 50_000].T
    rises = np.einsum("ij,ij->i", offsets[a], normals[a])
    agree = np.mean(rises * np.einsum("ij,ij->i", offsets[b], normals[a]) >= 0)
    facets = normalised(vectors[:: 1 + len(triangles) // 50_000])
    aligned = np.mean(np.abs(facets).max(axis=1) > 1 - 1e-6)
    return DEVIATION * float(np.median(np.abs(rises))) if agree < AGREEMENT and aligned < FLAT else 0.0


def smoothing_rates(positions: Array, triangles: Array, noise: float) -> tuple[Array, int]:
    """Return (V,) how far each vertex moves towards its neighbours in one step, and the number of steps.

    Places with smaller triangles need more smoothing.
    """
    means, count = neighbour_means(triangles, len(positions)), len(positions)
    calm = means @ (means @ positions)
    sides = sum_at(triangles, np.sqrt(2 * lengths(area_vectors(calm, triangles))), count)
    wanted = STEPS * noise * np.bincount(triangles.ravel(), minlength=count) / (sides + 1e-30)
    steps = int(np.clip(np.quantile(wanted, 0.9), 1, MOST_STEPS))
    return RATE * np.minimum(wanted / steps, 1), steps


def smoothed(values: Array, triangles: Array, rates: Array, steps: int) -> Array:
    """Smooth `values`, then smooth the residual and add it back, which prevents shrinking (Tukey 1977, twicing)."""
    step = sparse.diags_array(rates) @ neighbour_means(triangles, len(values)) + sparse.diags_array(1 - rates)
    result = np.zeros(values.shape)
    for _ in range(2):
        rest = values - result
        for _ in range(steps):
            rest = step @ rest
        result += rest
    return result
