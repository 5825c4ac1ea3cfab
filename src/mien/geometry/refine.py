"""Splitting edges at their middles, which adds vertices and leaves the surface as it is."""

from typing import NamedTuple

import numpy as np

from mien.arrays import Array, integers
from mien.geometry.measure import lengths
from mien.geometry.weld import distinct_rows


class Split(NamedTuple):
    """New vertices follow the old ones, which keep their numbers."""

    triangles: Array  # (T, 3)
    parents: Array  # (T,) rising: the triangle that each one lies in
    ends: Array  # (N, 2) each new vertex lies halfway between these
    sites: Array  # (V + N,)


def edges_of(triangles: Array) -> Array:
    """(T, 3, 2) the edge from each corner to the next, lower number first."""
    return np.sort(np.stack([triangles, np.roll(triangles, -1, axis=1)], axis=-1), axis=-1)


def edge_lengths(positions: Array, triangles: Array) -> Array:
    """(T, 3) from each corner to the next."""
    return lengths(positions[triangles] - positions[np.roll(triangles, -1, axis=1)])


def split_edges(positions: Array, triangles: Array, sites: Array, marked: Array) -> Split:
    """Halve the `marked` (T, 3) edges, in every triangle that has them.

    Vertices with one number in `sites` are one point, so both sides of a seam are split and it stays closed.
    """
    _, shared = distinct_rows(edges_of(sites[triangles]).reshape(-1, 2))
    cut = (np.bincount(shared, marked.ravel()) > 0)[shared]
    pairs = edges_of(triangles).reshape(-1, 2)[cut]
    firsts, numbers = distinct_rows(pairs)
    middles = np.full(triangles.shape, -1)
    middles[cut.reshape(-1, 3)] = len(sites) + numbers
    new_sites = sites.max() + 1 + distinct_rows(shared[cut][firsts])[1]
    # Splitting the longest edge first avoids thin triangles. Ties are broken in the same way in a triangle and in its
    # reversed copy.
    rank = np.lexsort((shared, edge_lengths(positions, triangles).ravel())).argsort().reshape(-1, 3)
    rank, parents = np.where(middles >= 0, rank, -1), np.arange(len(triangles))
    while (todo := rank.max(axis=1) >= 0).any():
        order = (rank[todo].argmax(axis=1)[:, None] + np.arange(3)) % 3
        (a, b, c), (m, bc, ca), (_, r_bc, r_ca) = (
            np.take_along_axis(table[todo], order, axis=1).T for table in (triangles, middles, rank)
        )
        none = np.full(len(a), -1)
        triangles = np.vstack([triangles[~todo], np.c_[a, m, c], np.c_[m, b, c]])
        middles = np.vstack([middles[~todo], np.c_[none, none, ca], np.c_[none, bc, none]])
        rank = np.vstack([rank[~todo], np.c_[none, none, r_ca], np.c_[none, r_bc, none]])
        parents = np.r_[parents[~todo], parents[todo], parents[todo]]
    order = np.argsort(parents, kind="stable")
    return Split(integers(triangles[order]), parents[order], pairs[firsts], integers(np.r_[sites, new_sites]))
