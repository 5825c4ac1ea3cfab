"""Edge flips: an edge is replaced by the other diagonal of its two triangles if that fits the samples better."""

import numpy as np

from mien.arrays import Array
from mien.geometry.adjacency import Buckets, following, preceding
from mien.geometry.closest import closest_on_triangle
from mien.geometry.decimate.mesh import Mesh, Topology, U, V, points_of, uv_area
from mien.geometry.decimate.residual import residuals, robust_cost
from mien.geometry.decimate.samples import Samples
from mien.geometry.vectors import Vector, add, dot, normal, row, sub, unit
from mien.runtime.jit import helper, kernel, real, spread, whole

# A new diagonal is accepted even if its cost is higher by this share. The values were fitted to the old diagonal, so
# the new one will improve in the next round. A higher value accepts more flips that do not help.
SLACK = 0.04

Triangle = tuple[int, int, int]


def flip_edges(mesh: Mesh, topology: Topology, samples: Samples, held: Buckets) -> int:
    """Flip edges in place, best first, and return how many. `held` groups the samples by their triangle + 1."""
    gains = np.zeros(mesh.triangles.size)
    spread(_gains, len(gains), mesh, topology, samples, held, gains, grain=512)
    order = np.flatnonzero(gains > 0)
    return _flip(mesh.triangles.ravel(), topology, order[np.argsort(-gains[order], kind="stable")])


@helper
def _is_valid(mesh: Mesh, new: Triangle, facing: Vector, uv_side: float) -> bool:
    """Whether a new triangle has an area, and faces as the old pair did, in space and in UV."""
    a, b, c = points_of(mesh, new)
    n, longest = (normal(a, b, c), max(dot(sub(a, b), sub(a, b)), dot(sub(b, c), sub(b, c)), dot(sub(c, a), sub(c, a))))
    outward = add(
        add(row(mesh.outward, mesh.site[new[0]]), row(mesh.outward, mesh.site[new[1]])),
        row(mesh.outward, mesh.site[new[2]]),
    )
    side = uv_area(mesh.values, real(mesh.values[new[0], U]), real(mesh.values[new[0], V]), new[1], new[2])
    upright = min(dot(unit(n), facing), dot(unit(n), unit(outward))) > 0.3
    return upright and dot(n, n) > 1e-4 * longest**2 and side * uv_side >= 0.01 * uv_side**2


@kernel
def _gains(
    first: int, last: int, mesh: Mesh, topology: Topology, samples: Samples, held: Buckets, gains: Array
) -> None:
    wedges, values, errors = mesh.triangles.reshape(-1), mesh.values, np.empty(mesh.weights.shape[1])
    for edge in range(first, last):
        twin = whole(topology.twins[edge])
        if twin < edge or topology.sharp[edge]:
            continue
        if mesh.locked[topology.corners[edge]] and mesh.locked[topology.corners[twin]]:
            continue
        a, b, c, d = wedges[edge], wedges[twin], wedges[preceding(edge)], wedges[preceding(twin)]
        facing = unit(add(normal(*points_of(mesh, (a, b, c))), normal(*points_of(mesh, (b, a, d)))))
        u, v = real(values[a, U]), real(values[a, V])
        uv_side = uv_area(values, u, v, b, c) + uv_area(values, u, v, d, b)
        if not (_is_valid(mesh, (a, d, c), facing, uv_side) and _is_valid(mesh, (b, c, d), facing, uv_side)):
            continue
        for sign, one, two in ((1.0 + SLACK, (a, b, c), (b, a, d)), (-1.0, (a, d, c), (b, c, d))):
            points_one, points_two = points_of(mesh, one), points_of(mesh, two)
            for t in (edge // 3, twin // 3):
                for place in range(held.starts[t + 1], held.starts[t + 2]):
                    if sign < 0 and gains[edge] <= 0:  # the flip can no longer gain anything
                        break
                    s = held.items[place]
                    at, gap = closest_on_triangle(row(samples.points, s), *points_one)
                    other, other_gap = closest_on_triangle(row(samples.points, s), *points_two)
                    triangle, points = one, points_one
                    if other_gap < gap:
                        triangle, points, at = two, points_two, other
                    gains[edge] += sign * robust_cost(
                        samples, s, residuals(values, triangle, points, facing, at, samples, s, errors)
                    )


@kernel
def _flip(wedges: Array, topology: Topology, order: Array) -> int:
    corners, (starts, items) = topology.corners, topology.fans
    changed, joined = np.zeros(len(wedges) // 3, np.bool_), np.zeros(len(starts), np.bool_)
    count = 0
    for edge in order:
        twin = whole(topology.twins[edge])
        c, d = corners[preceding(edge)], corners[preceding(twin)]
        free = not (changed[edge // 3] or changed[twin // 3] or (joined[c] and joined[d]) or c == d)
        for i in range(starts[c], starts[c + 1]):  # the new edge must not exist already
            free = free and corners[following(whole(items[i]))] != d and corners[preceding(whole(items[i]))] != d
        if free:
            wedges[following(edge)], wedges[following(twin)] = (wedges[preceding(twin)], wedges[preceding(edge)])
            changed[edge // 3] = changed[twin // 3] = joined[c] = joined[d] = True
            count += 1
    return count
