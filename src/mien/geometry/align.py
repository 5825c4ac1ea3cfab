"""Similarity transforms between point sets (Umeyama 1991)."""

import numpy as np

from mien.arrays import Array


def similarity(source: Array, target: Array, weights: Array | None = None) -> Array:
    """The 4×4 rotation, uniform scale and shift that best map `source` to `target`. It is never a reflection."""
    weights = np.full(len(source), 1 / len(source)) if weights is None else weights / weights.sum()
    source_centre, target_centre = weights @ source, weights @ target
    source, target = source - source_centre, target - target_centre
    left, spread, right = np.linalg.svd((target.T * weights) @ source)
    signs = np.array([1, 1, np.sign(np.linalg.det(left @ right))])
    matrix = np.eye(4)
    matrix[:3, :3] = (left * signs) @ right * (spread @ signs) / (weights @ (source**2).sum(axis=1))
    matrix[:3, 3] = target_centre - matrix[:3, :3] @ source_centre
    return matrix


def scale_of(matrix: Array) -> float:
    """The scale of a similarity."""
    return float(np.linalg.norm(matrix[:3, 0]))
