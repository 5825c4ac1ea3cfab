"""Quadric error metrics: the cost of moving a wedge and of changing its values.

They are rebuilt from the current triangles on every pass, and each is centred on its own wedge. So
it has no linear or constant term, and single precision is enough:

    Q(x, a) = xᵀAx − 2 Σ a_c G_c·x + Σ W_c a_c²

A row holds A's six entries, then W_c and G_c for each channel.
"""

import math

import numpy as np

from mien.arrays import Array
from mien.geometry.adjacency import BORDER, following, preceding
from mien.geometry.decimate.mesh import Mesh, Topology
from mien.geometry.vectors import Vector, add, cross, dot, row, scale, sub, unit
from mien.runtime.jit import helper, kernel, real, spread

Symmetric = tuple[float, float, float, float, float, float]  # xx, yy, zz, xy, xz, yz

ZERO = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
STIFFNESS = 1e-3  # the share of a quadric that resists any move; it keeps flat regions well shaped
SLIVER = 1e-4  # bounds the gradients across a very thin triangle
# The weights of the planes that hold seams and borders in place, relative to the weight of the distance. Higher
# values keep these lines more exact, and leave fewer triangles for the surface.
SEAM_HOLD, BORDER_HOLD = 0.3, 3.0


@helper
def plus_outer(m: Symmetric, v: Vector, weight: float) -> Symmetric:
    x, y, z = scale(v, weight)
    return (m[0] + x * v[0], m[1] + y * v[1], m[2] + z * v[2], m[3] + x * v[1], m[4] + x * v[2], m[5] + y * v[2])


@helper
def plus_identity(m: Symmetric, weight: float) -> Symmetric:
    return m[0] + weight, m[1] + weight, m[2] + weight, m[3], m[4], m[5]


@helper
def times(m: Symmetric, v: Vector) -> Vector:
    return dot((m[0], m[3], m[4]), v), dot((m[3], m[1], m[5]), v), dot((m[4], m[5], m[2]), v)


@helper
def solve(m: Symmetric, b: Vector) -> Vector:
    """m⁻¹b, or zero unless m is positive definite."""
    r0, r1, r2 = (m[0], m[3], m[4]), (m[3], m[1], m[5]), (m[4], m[5], m[2])
    determinant = dot(r0, cross(r1, r2))
    return scale(
        (dot(cross(r1, r2), b), dot(cross(r2, r0), b), dot(cross(r0, r1), b)),
        1 / determinant if determinant > 0 else 0.0,
    )


@helper
def triangle_basis(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector, Vector, float]:
    """The unit normal, the gradients of b's and c's barycentric weights, and the area."""
    ab, ac = sub(b, a), sub(c, a)
    n = cross(ab, ac)
    inverse = 1 / (dot(n, n) + SLIVER * (dot(ab, ab) + dot(ac, ac)) ** 2 / 4 + 1e-300)
    return unit(n), scale(cross(ac, n), inverse), scale(cross(n, ab), inverse), math.sqrt(dot(n, n)) / 2


def build_quadrics(mesh: Mesh, topology: Topology, border_weight: float) -> Array:
    quadrics = np.zeros((len(mesh.site), 6 + 4 * mesh.values.shape[1]), np.float32)
    spread(_accumulate, len(mesh.site), mesh, topology, float(border_weight), quadrics, grain=20_000)
    return quadrics


@kernel
def _accumulate(first: int, last: int, mesh: Mesh, topology: Topology, border_weight: float, quadrics: Array) -> None:
    """Each thread adds to its own range of wedges, in one order, so the sums repeat exactly."""
    triangles, values, weights, positions = mesh.triangles, mesh.values, mesh.weights, mesh.positions
    corners, share = topology.corners, np.empty(quadrics.shape[1], np.float32)
    for t in range(len(triangles)):
        i, j, k = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        if not (first <= i < last or first <= j < last or first <= k < last):
            continue
        a, b, c = (
            row(positions, corners[3 * t]),
            row(positions, corners[3 * t + 1]),
            row(positions, corners[3 * t + 2]),
        )
        n, towards_j, towards_k, area = triangle_basis(a, b, c)
        distance = (weights[i, 0] + weights[j, 0] + weights[k, 0]) / 3
        m = plus_outer(ZERO, n, area * distance)
        for channel in range(values.shape[1]):
            weight = area * (weights[i, channel + 1] + weights[j, channel + 1] + weights[k, channel + 1]) / 3
            rise_j, rise_k = values[j, channel] - values[i, channel], values[k, channel] - values[i, channel]
            gradient = add(scale(towards_j, real(rise_j)), scale(towards_k, real(rise_k)))
            m, at = plus_outer(m, gradient, weight), 6 + 4 * channel
            share[at] = weight
            share[at + 1], share[at + 2], share[at + 3] = scale(gradient, weight)
        m = plus_identity(m, STIFFNESS * area * distance + 1e-6 * (m[0] + m[1] + m[2]))
        for corner in range(3 * t, 3 * t + 3):
            wedge, own = triangles[t, corner - 3 * t], m
            if not first <= wedge < last:
                continue
            for edge in (corner, preceding(corner)):
                if topology.sharp[edge]:  # a plane through the edge, across the surface, holds it in place
                    along = sub(row(positions, corners[following(edge)]), row(positions, corners[edge]))
                    hold = (
                        BORDER_HOLD * (distance + border_weight)
                        if topology.twins[edge] == BORDER
                        else SEAM_HOLD * distance
                    )
                    own = plus_outer(plus_outer(own, cross(along, n), hold), n, hold * dot(along, along))
                    contrast = min(mesh.contrast[corners[edge]], mesh.contrast[corners[following(edge)]])
                    shown = contrast * weights[wedge, 1]
                    own = plus_outer(plus_outer(own, unit(cross(along, n)), shown), n, shown)
            share[0], share[1], share[2], share[3], share[4], share[5] = own
            for column in range(len(share)):
                quadrics[wedge, column] += share[column]


@helper
def _matrix(quadrics: Array, w: int) -> Symmetric:
    q = quadrics
    return real(q[w, 0]), real(q[w, 1]), real(q[w, 2]), real(q[w, 3]), real(q[w, 4]), real(q[w, 5])


@helper
def _channel(quadrics: Array, w: int, channel: int) -> tuple[float, Vector]:
    q, at = quadrics, 6 + 4 * channel
    return real(q[w, at]), (real(q[w, at + 1]), real(q[w, at + 2]), real(q[w, at + 3]))


@helper
def extent(mesh: Mesh, quadrics: Array, wedge: int) -> float:
    """The weighted area around a wedge."""
    return real(quadrics[wedge, 6]) + mesh.least_weight[0] * mesh.mass[wedge]


@helper
def moving_cost(quadrics: Array, values: Array, wedge: int, onto: int, step: Vector) -> float:
    """The cost of moving a wedge by `step` and giving it the values of wedge `onto`."""
    cost = dot(step, times(_matrix(quadrics, wedge), step))
    for channel in range(values.shape[1]):
        weight, gradient = _channel(quadrics, wedge, channel)
        change = values[onto, channel] - values[wedge, channel]
        cost += change * (weight * change - 2 * dot(gradient, step))
    return cost


@helper
def best_meeting(quadrics: Array, values: Array, u: int, v: int, edge: Vector) -> tuple[float, Vector]:
    """The least cost of merging two wedges that lie `edge` apart, and the best position, as an offset from u."""
    p, q = _matrix(quadrics, u), _matrix(quadrics, v)
    m = (p[0] + q[0], p[1] + q[1], p[2] + q[2], p[3] + q[3], p[4] + q[4], p[5] + q[5])
    pull = times(q, edge)
    constant = dot(edge, pull)
    for channel in range(values.shape[1]):
        (weight_u, gradient_u), (weight_v, gradient_v) = (
            _channel(quadrics, u, channel),
            _channel(quadrics, v, channel),
        )
        change, along = real(values[v, channel] - values[u, channel]), dot(gradient_v, edge)
        gradient, offset = add(gradient_u, gradient_v), weight_v * change - along
        inverse = 1 / (weight_u + weight_v + 1e-300)
        m = plus_outer(m, gradient, -inverse)
        pull = add(pull, sub(scale(gradient, offset * inverse), scale(gradient_v, change)))
        constant += change * (offset - along) - offset * offset * inverse
    step = solve(m, pull)
    if not dot(step, step) < 4 * dot(edge, edge):
        step = scale(edge, 0.5)
    return constant + dot(step, times(m, step)) - 2 * dot(pull, step), step


@helper
def meeting_value(quadrics: Array, values: Array, u: int, v: int, edge: Vector, step: Vector, channel: int) -> float:
    """The best value of a channel for two wedges that meet at `step` from u."""
    (weight_u, gradient_u), (weight_v, gradient_v) = (_channel(quadrics, u, channel), _channel(quadrics, v, channel))
    change = (
        dot(gradient_u, step) + dot(gradient_v, sub(step, edge)) + weight_v * (values[v, channel] - values[u, channel])
    )
    return values[u, channel] + change / (weight_u + weight_v + 1e-300)
