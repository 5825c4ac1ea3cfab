"""Finds hands by their shape alone: three or more short tubes that end side by side.

Distance is measured along the surface from the middle of the figure. Every fingertip is a peak of that distance,
and its finger is what lies above the saddle where it joins its neighbour (persistence; Edelsbrunner et al. 2002).
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from mien.arrays import Array
from mien.geometry.adjacency import components
from mien.geometry.measure import area_vectors, lengths, sum_at
from mien.geometry.weld import distinct_rows
from mien.runtime.jit import helper, kernel

SHORTEST, LONGEST = 0.014, 0.09  # a finger's length, as a share of the figure's height; toes are shorter
STOUTEST = 2.2  # the largest ratio of a finger's circumference to its length
FLATTEST = 0.6  # the greatest length of a finger's mean normal; on a strip of hair or cloth it is close to 1
FEWEST, MOST = 3, 7  # fingers on a hand
PALM = 1.3  # the size of the rest of the hand, in finger lengths


def hands_by_shape(positions: Array, triangles: Array, height: float) -> list[Array]:
    """The vertices of each hand."""
    firsts, sites = distinct_rows(positions)
    points, corners = positions[firsts], sites[triangles]
    parts, ends = components(corners, len(points)), np.roll(corners, 1, axis=1).ravel()
    edges = sparse.csr_array((np.ones(corners.size, bool), (corners.ravel(), ends)), shape=(len(points),) * 2)
    edges = (edges + edges.T).astype(float)
    edges.data = lengths(np.repeat(points, np.diff(edges.indptr), axis=0) - points[edges.indices])
    nearest_first = np.argsort(lengths(points - (points.min(axis=0) + points.max(axis=0)) / 2))
    roots = nearest_first[np.unique(parts[nearest_first], return_index=True)[1]]
    distance = dijkstra(edges, indices=roots, min_only=True)
    vectors = area_vectors(points, corners)
    shares = sum_at(corners, np.c_[vectors, lengths(vectors)], len(points)) / 3
    order = np.argsort(-distance, kind="stable")
    tips, bases, totals = _branches(order, distance, edges.indptr, edges.indices, shares, SHORTEST * height)
    long = distance[tips] - distance[bases]
    tubes = (totals[:, 3] < STOUTEST * long**2) & (lengths(totals[:, :3]) < FLATTEST * totals[:, 3])
    tips, bases, long = (values[tubes & (long < LONGEST * height)] for values in (tips, bases, long))
    apart = np.linalg.norm(points[bases, None] - points[bases], axis=2)
    together = (apart < PALM * np.maximum(long[:, None], long)) & (parts[bases, None] == parts[bases])
    groups = connected_components(together)[1] if len(tips) else np.zeros(0, int)
    hands = []
    for group, count in enumerate(np.bincount(groups)):
        if FEWEST <= count <= MOST:
            own, reach = bases[groups == group], PALM * long[groups == group].max()
            inside = (lengths(points - points[own].mean(axis=0)) < 1.2 * reach) & (parts == parts[own[0]])
            hands.append(np.flatnonzero((inside & (distance > np.median(distance[own]) - reach))[sites]))
    return hands


@helper
def _peak_of(above: Array, point: int) -> int:
    while above[point] != point:
        above[point] = above[above[point]]
        point = above[point]
    return point


@kernel
def _branches(
    order: Array, distance: Array, starts: Array, neighbours: Array, shares: Array, shortest: float
) -> tuple[Array, Array, Array]:
    """Find the unforked branches that are at least `shortest` long. Returns their tips, bases and summed `shares`."""
    above, forked = np.full(len(order), -1), np.zeros(len(order), np.bool_)
    bases, totals, whole = np.full(len(order), -1), shares.copy(), shares.copy()
    for point in order:
        above[point] = point
        for neighbour in neighbours[starts[point] : starts[point + 1]]:
            if above[neighbour] < 0:
                continue
            high, low = _peak_of(above, neighbour), _peak_of(above, point)
            if high == low:
                continue
            high, low = (high, low) if distance[high] >= distance[low] else (low, high)
            if distance[low] - distance[point] >= shortest:
                for peak in (high, low):
                    if not forked[peak]:
                        bases[peak], forked[peak] = point, True
                        for column in range(4):
                            whole[peak, column] = totals[peak, column]
            above[low] = high
            for column in range(4):
                totals[high, column] += totals[low, column]
    tips = np.flatnonzero(bases >= 0)
    return tips, bases[tips], whole[tips]
