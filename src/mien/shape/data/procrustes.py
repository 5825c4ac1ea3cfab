"""Generalised Procrustes alignment (Gower 1975) of many shapes at once, in two or three dimensions."""

import numpy as np

from mien.arrays import Array

_ROUNDS = 30
_BLOCK = 16  # shapes


def centroid_sizes(points: Array) -> Array:
    """(N,) each shape's root mean square distance from its centre."""
    blocks = (_centred(points[first : first + _BLOCK].astype(float)) for first in range(0, len(points), _BLOCK))
    return np.sqrt(np.concatenate([np.einsum("nvd,nvd->n", block, block) for block in blocks]) / points.shape[1])


def _centred(points: Array) -> Array:
    """A product sums along the points several times faster than `mean` does."""
    near = points - points[:, :1]  # so that a far origin costs the sums no precision
    near -= (np.ones(points.shape[1], near.dtype) @ near)[:, None] / points.shape[1]
    return near


def nearest_rotations(matrices: Array) -> Array:
    """(N, D, D) for as many square matrices. Never a mirror."""
    left, _, right = np.linalg.svd(matrices)
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[:, None]
    return left @ right


def onto(points: Array, mean: Array, *, scale: bool) -> Array:
    """(N, V, D) shapes turned and shifted to lie closest to `mean`, and with `scale` given its size. Never mirrored."""
    centre = mean.mean(axis=0)
    moved = _centred(points)
    turns = nearest_rotations((moved.mT @ (mean - centre).astype(points.dtype)).astype(float))
    if scale:
        turns *= (centroid_sizes(mean[None]) / centroid_sizes(points))[:, None, None]
    moved = moved @ turns.astype(points.dtype)
    moved += centre.astype(points.dtype)
    return moved


def consensus(points: Array, *, scale: bool) -> Array:
    """(V, D) the mean of the aligned shapes. It lies as the first one does, and has their mean size."""
    mean, size = points[0].astype(float), centroid_sizes(points).mean()
    for _ in range(_ROUNDS):
        before, mean = mean, onto(points, mean, scale=scale).mean(axis=0, dtype=float)
        if scale:
            centre = mean.mean(axis=0)
            mean = centre + (mean - centre) * size / centroid_sizes(mean[None])[0]
        if np.abs(mean - before).max() < 1e-5 * size:
            break
    return mean
