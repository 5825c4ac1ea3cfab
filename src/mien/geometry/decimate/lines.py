"""Fits the seams of a coarse mesh to those of the source.

A seam that slides along the surface hardly changes the error at the surface's samples. But a viewer sees it if two
colours meet there, so seams have samples of their own.
"""

import math
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.geometry.adjacency import following, preceding
from mien.geometry.decimate.mesh import Mesh, Topology, topology_of
from mien.geometry.decimate.quadric import ZERO, plus_identity, plus_outer, times
from mien.geometry.measure import lengths
from mien.geometry.vectors import add, dot, row, scale, sub
from mien.runtime.jit import kernel, whole

MOST = 60_000  # the limit on samples, which bounds the time on meshes with many seams
STEPS = 12  # the limit on edges that a sample walks along a seam to find its closest point
PIXEL = 0.01  # a distance greater than this counts linearly, not squared
# The weight of these samples, relative to the weight that holds a seam during collapses. A higher value favours the
# seam over the surface around it.
PULL = 0.06


class Lines(NamedTuple):
    """Points on the source's seams and borders."""

    points: Array  # (N, 3)
    weights: Array  # (N,) the weight of the squared distance
    homes: Array  # (N,) a wedge of the coarse mesh on that line


def sharp_edges(source: Mesh) -> Array:
    """(E, 2) the wedges of each half-edge on a seam or a border."""
    ends = np.c_[source.triangles.ravel(), np.roll(source.triangles, -1, axis=1).ravel()]
    return ends[topology_of(source).sharp]


def draw_lines(source: Mesh, edges: Array, became: Array) -> Lines:
    """Two samples on each of the source's sharp `edges`. `became` maps its wedges to the coarse mesh's."""
    stride = 1 + 2 * len(edges) // MOST
    own, other = np.vstack([edges[::stride], edges[::stride, ::-1]]).T
    start, end = source.positions[source.site[own]], source.positions[source.site[other]]
    contrast = np.minimum(source.contrast[source.site[own]], source.contrast[source.site[other]])
    weights = PULL * stride * lengths(end - start) / 2 * contrast * source.weights[own, 1] / PIXEL
    alive = became[own] >= 0
    return Lines((0.79 * start + 0.21 * end)[alive], weights[alive], became[own[alive]])  # two-point Gauss rule


def line_pulls(mesh: Mesh, topology: Topology, lines: Lines) -> Array:
    """(S, 9) for each site, a symmetric matrix M, and M times the position that fits the lines' samples best."""
    pulls = np.zeros((len(mesh.positions), 9))
    _gather(mesh, topology, lines, pulls)
    return pulls


@kernel
def _gather(mesh: Mesh, topology: Topology, lines: Lines, pulls: Array) -> None:
    wedges, corners, (starts, items) = mesh.triangles.reshape(-1), topology.corners, topology.fans
    for s in range(len(lines.points)):
        point, home, best, found, at = row(lines.points, s), whole(lines.homes[s]), np.inf, -1, 0.0
        for _ in range(STEPS):
            for i in range(starts[mesh.site[home]], starts[mesh.site[home] + 1]):
                for edge in (whole(items[i]), preceding(whole(items[i]))):
                    if wedges[items[i]] == home and topology.sharp[edge]:
                        a = row(mesh.positions, corners[edge])
                        along = sub(row(mesh.positions, corners[following(edge)]), a)
                        share = min(max(dot(sub(point, a), along) / (dot(along, along) + 1e-300), 0.0), 1.0)
                        gap = sub(point, add(a, scale(along, share)))
                        if dot(gap, gap) < best:
                            best, found, at = dot(gap, gap), edge, share
            if found < 0 or wedges[found if at < 0.5 else following(found)] == home:
                break
            home = whole(wedges[found if at < 0.5 else following(found)])
        if found < 0:
            continue
        lines.homes[s] = home
        a = row(mesh.positions, corners[found])
        along = sub(row(mesh.positions, corners[following(found)]), a)
        gap, square = sub(point, add(a, scale(along, at))), dot(along, along) + 1e-300
        if best > 0.25 * square:  # the part of the seam that this sample lay on has collapsed away
            continue
        weight = lines.weights[s] / math.sqrt(1 + best / PIXEL**2)
        for site, share in ((corners[found], 1 - at), (corners[following(found)], at)):
            m = plus_identity(ZERO, weight * share)
            if 0 < at < 1:
                m = plus_outer(m, along, -weight * share / square)
            for column, value in enumerate(m + times(m, add(row(mesh.positions, site), gap))):
                pulls[site, column] += value
