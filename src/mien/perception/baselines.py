"""Saliency from geometry alone: the baselines that FaceMap is compared with."""

import numpy as np
import robust_laplacian
from scipy import sparse
from scipy.ndimage import uniform_filter1d
from scipy.spatial import KDTree

from mien.arrays import Array
from mien.geometry.closest import TriangleTree
from mien.geometry.decimate import coarsen
from mien.geometry.measure import vertex_normals


def baseline(name: str, positions: Array, triangles: Array) -> Array:
    """(V,) "curvature" or "spectral" saliency from 0 to 1, computed on a simplified copy and transferred back."""
    method, count = {"curvature": (_curvature, 20_000), "spectral": (_spectral, 2_400)}[name]
    points, faces = coarsen(positions, triangles, count)
    diagonal = np.linalg.norm(np.ptp(points, axis=0))
    values = method(points / diagonal, faces)
    low, high = np.quantile(values, [0.01, 0.99])
    return TriangleTree(points, faces).closest(positions).blend(np.clip((values - low) / (high - low + 1e-30), 0, 1))


def _pairs(points: Array, reach: float) -> tuple[Array, Array, Array]:
    tree = KDTree(points)
    pairs = tree.sparse_distance_matrix(tree, reach, output_type="ndarray")
    return pairs["i"], pairs["j"], pairs["v"]


def _blurred(pairs: tuple[Array, Array, Array], values: Array, sigma: Array | float, cut: float) -> Array:
    """The Gaussian-weighted mean of `values` (V, C) within `cut` sigmas of each point."""
    i, j, distance = pairs
    ratio = distance / np.broadcast_to(sigma, len(values))[i]
    near = ratio <= cut
    weights = sparse.csr_array((np.exp(-(ratio[near] ** 2) / 2), (i[near], j[near])), (len(values),) * 2)
    return weights @ values / weights.sum(axis=1)[:, None]


def _neighbours(triangles: Array, count: int) -> tuple[Array, Array]:
    links = sparse.coo_array(
        (np.ones(triangles.size), (triangles.ravel(), np.roll(triangles, 1, 1).ravel())), (count, count)
    )
    return (links + links.T).nonzero()


def _curvature(points: Array, triangles: Array) -> Array:
    """Lee, Varshney and Jacobs 2005: centre–surround differences of mean curvature at five scales.

    A scale counts for more when its highest peak stands out from its other peaks.
    """
    stiffness, mass = robust_laplacian.mesh_laplacian(points, triangles)
    curvature = np.einsum("ij,ij->i", stiffness @ points, vertex_normals(points, triangles)) / (2 * mass.diagonal())
    curvature = np.clip(curvature, *np.quantile(curvature, [0.005, 0.995]))[:, None]
    sigmas = 0.003 * np.arange(2, 7)
    i, j = _neighbours(triangles, len(points))
    pairs, total = _pairs(points, 4 * sigmas[-1]), np.zeros(len(points))
    for sigma in sigmas:
        level = np.abs(_blurred(pairs, curvature, sigma, 2) - _blurred(pairs, curvature, 2 * sigma, 2))[:, 0]
        level /= level.max() + 1e-30
        peaks = level[(np.bincount(i, level[j] > level[i], len(points)) == 0) & (level < level.max())]
        total += level * (1 - (peaks.mean() if len(peaks) else 0)) ** 2
    return total


def _spectral(points: Array, triangles: Array) -> Array:
    """Song, Liu, Martin and Rosin 2014: irregularity of the log-Laplacian spectrum, differenced over five scales."""
    i, j = _neighbours(triangles, len(points))
    lengths = np.linalg.norm(points[i] - points[j], axis=1)
    wider = lengths.mean() * np.bincount(i) / (np.bincount(i, lengths) + 1e-30) + 1  # more where edges are short
    variances = 0.002**2 * np.arange(1, 6)
    pairs = _pairs(points, max(2.5 * np.sqrt(variances[-1] * wider.max()), 2.5 * lengths.mean()))
    total = np.zeros(len(points))
    for variance in variances:
        fine, coarse = (_irregularity(_blurred(pairs, points, np.sqrt(variance * k), 2.5), i, j) for k in (1, wider))
        total += np.abs(coarse - fine)
    return np.log(_blurred(pairs, total[:, None], lengths.mean(), 2.5)[:, 0] + 1e-6 * total.max() + 1e-300)


def _irregularity(points: Array, i: Array, j: Array) -> Array:
    weights = np.zeros((len(points), len(points)))
    weights[i, j] = 1 / (((points[i] - points[j]) ** 2).sum(axis=1) + 1e-10)
    frequencies, basis = np.linalg.eigh(np.diag(weights.sum(axis=1)) - weights)
    alive = frequencies > 1e-9 * frequencies[-1]  # each loose part has a zero frequency, with no logarithm
    spectrum, basis = np.log(frequencies[alive]), basis[:, alive]
    restored = (basis * np.exp(np.abs(spectrum - uniform_filter1d(spectrum, 9)))) @ basis.T
    return np.abs(restored * weights).sum(axis=1)
