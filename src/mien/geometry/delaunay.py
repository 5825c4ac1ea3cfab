"""Flipping edges until a triangulation is Delaunay (Lawson 1977)."""

import numpy as np

from mien.arrays import Array, integers
from mien.geometry.adjacency import bucket, twins
from mien.geometry.measure import area_vectors, normalised
from mien.geometry.refine import edges_of

MAX_ROUNDS = 200  # a safeguard; the flips end as soon as no edge needs one


def delaunay(points: Array, surface: Array, triangles: Array, sites: Array, others: Array) -> Array:
    """Flip edges whose opposite angles sum to more than 180°, and return the new triangles.

    Angles are measured at `points` (V, 3), which are either a flat layout of the positions `surface` or those positions
    themselves. Borders, seams and folds stay as they are. No flip folds the surface, or joins two `sites` that already
    share an edge in `triangles` or in `others`.
    """
    triangles, count = integers(triangles).copy(), int(sites.max()) + 1

    def keys(ends: Array) -> Array:
        return ends.min(axis=-1).astype(np.int64) * count + ends.max(axis=-1)

    fixed = keys(edges_of(sites[others])).ravel()
    for _ in range(MAX_ROUNDS):
        twin = twins(triangles, bucket(triangles, len(points)))
        edge = np.flatnonzero(twin > np.arange(len(twin)))
        a, b, c = (np.roll(triangles, -k, axis=1).ravel()[edge] for k in range(3))
        d = np.roll(triangles, -2, axis=1).ravel()[twin[edge]]
        ca, cb, da, db = (normalised(points[end] - points[tip]) for tip in (c, d) for end in (a, b))
        excess = -(ca * cb).sum(axis=1) - (da * db).sum(axis=1)
        diagonal, pairs = keys(sites[np.c_[c, d]]), np.c_[edge, twin[edge]] // 3
        good = (excess > 1e-6) & ((np.cross(ca, cb) * np.cross(db, da)).sum(axis=1) > -1e-9) & (sites[c] != sites[d])
        good &= ~np.isin(diagonal, np.r_[fixed, keys(edges_of(sites[triangles])).ravel()])
        corners = np.c_[a, b, c], np.c_[b, a, d], np.c_[a, d, c], np.c_[b, c, d]
        old, other, *new = (normalised(area_vectors(surface, each)) for each in corners)
        good &= np.min([(x * y).sum(axis=1) for x in new for y in (*new, old, other)], axis=0) > 0
        if not good.any():
            break
        # Flip the worst edges first. No two flips in one round share a triangle or a new edge.
        worst = np.flatnonzero(good)[np.argsort(-excess[good], kind="stable")]
        worst = worst[np.sort(np.unique(diagonal[worst], return_index=True)[1])]
        first = np.zeros(2 * len(worst), bool)
        first[np.unique(pairs[worst], return_index=True)[1]] = True
        now = worst[first.reshape(-1, 2).all(axis=1)]
        triangles[pairs[now, 0]], triangles[pairs[now, 1]] = corners[2][now], corners[3][now]
    return triangles
