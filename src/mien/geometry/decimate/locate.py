"""Tracks points on a changing mesh by walking from triangle to triangle.

The walk stays within a patch. So it never jumps across a seam, or from one lip to the other, as a search for the
closest point would.
"""

import math

import numpy as np

from mien.arrays import Array
from mien.geometry.adjacency import Buckets, bucket
from mien.geometry.closest import closest_on_triangle
from mien.geometry.decimate.mesh import Mesh, points_of
from mien.geometry.vectors import dot, normal, put, row
from mien.runtime.jit import kernel, spread, whole

# A triangle that faces away from a point has its squared distance raised in proportion to this share of its area. That
# keeps the point on the right side of a thin part.
TURNED = 0.3


def some_triangle(mesh: Mesh, wedges: Array) -> Array:
    """A triangle at each of `wedges`, to start a walk from; -1 for a wedge that is gone."""
    triangle = np.full(len(mesh.site) + 1, -1, np.int32)
    triangle[mesh.triangles] = np.arange(len(mesh.triangles))[:, None]
    return triangle[wedges]


def locate(mesh: Mesh, points: Array, normals: Array, homes: Array) -> Array:
    """Move `homes` (N,) in place to each point's closest triangle; return the barycentric weights there."""
    weights = np.zeros((len(points), 3))
    spread(_walk, len(points), mesh, bucket(mesh.triangles, len(mesh.site)), points, normals, homes, weights)
    return weights


@kernel
def _walk(
    first: int, last: int, mesh: Mesh, fans: Buckets, points: Array, normals: Array, homes: Array, weights: Array
) -> None:
    triangles = mesh.triangles
    for s in range(first, last):
        home = whole(homes[s])
        if home < 0:
            continue
        point, facing, best, at = row(points, s), row(normals, s), np.inf, (1.0, 0.0, 0.0)
        # The first round tests only the old triangle. Each later round tests the triangles around the nearest corner.
        start, stop, hub, settled = -1, 0, -1, False
        for _ in range(64):
            for i in range(start, stop):
                t = home if i < 0 else whole(fans.items[i] // 3)
                if i >= 0 and t == home:
                    continue
                a, b, c = points_of(mesh, (triangles[t, 0], triangles[t, 1], triangles[t, 2]))
                found, gap = closest_on_triangle(point, a, b, c)
                if gap >= best:
                    continue
                facet = normal(a, b, c)
                twice_area = math.sqrt(dot(facet, facet))
                agreement = dot(facing, facet) / (twice_area + 1e-300)
                gap += TURNED * twice_area / 2 * max(0.3 - agreement, 0.0) ** 2
                if gap < best:
                    best, at, home, settled = gap, found, t, min(found) > 0 and agreement > 0.7
            nearest = whole(triangles[home, 0 if at[0] >= max(at[1], at[2]) else 1 if at[1] >= at[2] else 2])
            if settled or nearest == hub:
                break
            hub, start, stop = nearest, whole(fans.starts[nearest]), whole(fans.starts[nearest + 1])
        homes[s] = home
        put(weights, s, at)
