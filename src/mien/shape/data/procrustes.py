"""Generalised Procrustes alignment (Gower 1975) of many shapes at once, in two or three dimensions."""

import numpy as np

from mien.arrays import Array

_ROUNDS = 30
_BLOCK = 16  # The shapes that are converted to double precision at a time.


def centroid_sizes(points: Array) -> Array:
    """(N,) each shape's root mean square distance from its centre."""
    blocks = (_centred(points[first : first + _BLOCK].astype(float)) for first in range(0, len(points), _BLOCK))
    return np.sqrt(np.concatenate([np.einsum("nvd,nvd->n", block, block) for block in blocks]) / points.shape[1])


def _centred(points: Array) -> Array:
    """Subtract each shape's centroid. A matrix product does this several times faster than `mean`."""
    near = points - points[:, :1]  # A distant origin would cost the sums their precision.
    near -= (np.ones(points.shape[1], near.dtype) @ near)[:, None] / points.shape[1]
    return near


def nearest_rotations(matrices: Array) -> Array:
    """The nearest rotation to each of (N, D, D) matrices. None of them is a reflection."""
    left, _, right = np.linalg.svd(matrices)
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[:, None]
    return left @ right


def onto(points: Array, mean: Array, *, scale: bool) -> Array:
    """Rotate and shift (N, V, D) shapes to fit `mean`, without mirroring. With `scale`, also give them its size."""
    centre = mean.mean(axis=0)
    moved = _centred(points)
    turns = nearest_rotations((moved.mT @ (mean - centre).astype(points.dtype)).astype(float))
    if scale:
        turns *= (centroid_sizes(mean[None]) / centroid_sizes(points))[:, None, None]
    moved = moved @ turns.astype(points.dtype)
    moved += centre.astype(points.dtype)
    return moved


def consensus(points: Array, *, scale: bool) -> Array:
    """(V, D) the mean of the aligned shapes. It has the pose of the first shape, and the mean size of all."""
    mean, size = points[0].astype(float), centroid_sizes(points).mean()
    for _ in range(_ROUNDS):
        before, mean = mean, onto(points, mean, scale=scale).mean(axis=0, dtype=float)
        if scale:
            centre = mean.mean(axis=0)
            mean = centre + (mean - centre) * size / centroid_sizes(mean[None])[0]
        if np.abs(mean - before).max() < 1e-5 * size:
            break
    return mean
