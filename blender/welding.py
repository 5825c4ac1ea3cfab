"""Joins the vertices that glTF splits at seams, so that a level can be edited as one surface."""

import numpy as np

from .glb import Array


def weld(rows: Array, triangles: Array) -> tuple[Array, Array]:
    """Join the vertices whose (V, C) `rows` are equal. Returns each new vertex's old number, and the new triangles.

    Blender allows no face with a repeated corner or with another face's corners, so those get their own vertices.
    """
    numbers: dict[bytes, int] = {}
    leaders = np.array([numbers.setdefault(row.tobytes(), k) for k, row in enumerate(rows + 0.0)])  # -0 becomes 0
    kept, joined = np.unique(leaders[triangles], return_inverse=True)
    joined = joined.reshape(-1, 3)
    ordered = np.sort(joined, axis=1)
    apart = np.ones(len(joined), bool)
    apart[np.unique(ordered, axis=0, return_index=True)[1]] = False
    apart |= (np.diff(ordered, axis=1) == 0).any(axis=1)
    joined[apart] = len(kept) + np.arange(3 * apart.sum()).reshape(-1, 3)
    used, joined = np.unique(joined, return_inverse=True)
    return np.r_[kept, triangles[apart].ravel()][used], joined.reshape(-1, 3)
