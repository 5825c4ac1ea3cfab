"""Fits a coarse mesh's positions and values to samples of the source.

Moving a vertex changes the distance to the samples, and also shifts every attribute relative to them. So each
Gauss–Newton step changes positions and values together, and vertices move to where the shading changes. The squared
errors are reweighted to approximate absolute errors, which are closer to what viewers report.
"""

import math
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.geometry.adjacency import Buckets, bucket
from mien.geometry.decimate.flip import flip_edges
from mien.geometry.decimate.lines import Lines, line_pulls
from mien.geometry.decimate.locate import locate
from mien.geometry.decimate.mesh import (
    FREE,
    LOCKED,
    SEAM,
    Mesh,
    Topology,
    U,
    V,
    points_of,
    stays_upright,
    topology_of,
    uv_stays_upright,
)
from mien.geometry.decimate.quadric import plus_identity, plus_outer, solve, times, triangle_basis
from mien.geometry.decimate.residual import residuals, robust_weight
from mien.geometry.decimate.samples import Samples
from mien.geometry.vectors import Vector, add, dot, put, row, scale, sub, unit
from mien.runtime.jit import helper, kernel, real, spread, whole

# The constants below affect the error and the time that the LOD benchmarks report.
SWEEPS = 3  # Gauss–Seidel sweeps in a round; more solve its linear system better, and take longer
DAMPING = 0.01  # a share of a vertex's own stiffness, which shortens steps that the samples barely constrain
MAX_STEP = 0.25  # in square roots of the area around a vertex; longer steps are faster but can overshoot
MAX_DRIFT = 0.2  # a vertex further than this from every sample is pulled back; in the same unit
INERTIA = 0.02  # a share of a triangle's mean weight, which steadies a corner that has few samples near it
# A silhouette is formed by whatever sticks out furthest, so an error outwards counts more than one inwards.
OUTWARD, INWARD = 1.3, 0.7


class Moments(NamedTuple):
    """Each triangle's least-squares problem. Channel 0 is the distance, the rest are the values."""

    products: Array  # (T, 1 + C, 3, 3) Σ w·b·bᵀ over its samples, b being barycentric
    errors: Array  # (T, 1 + C, 3) Σ w·b·residual
    gradients: Array  # (T, 1 + C, 3) how a residual falls when the triangle moves
    areas: Array  # (T,)
    closest: Array  # (3T, 4) the sample closest to each corner, and its squared distance


def refit(mesh: Mesh, samples: Samples, lines: Lines, rounds: int) -> None:
    """Improve `mesh` in place; its triangles may change, but not their number."""
    count, channels = len(mesh.triangles), mesh.weights.shape[1]
    for round_ in range(rounds):
        weights = locate(mesh, samples.points, samples.normals, samples.homes)
        topology = topology_of(mesh)
        if round_ % 2 and flip_edges(mesh, topology, samples, bucket(samples.homes + 1, count + 1)):
            weights, topology = (locate(mesh, samples.points, samples.normals, samples.homes), topology_of(mesh))
        shape = (count, channels, 3)
        moments = Moments(
            np.zeros((*shape, 3), np.float32),
            np.zeros(shape),
            np.empty(shape),
            np.empty(count),
            np.full((3 * count, 4), np.inf),
        )
        held = bucket(samples.homes + 1, count + 1)
        spread(_measure, count, mesh, samples, held, weights, moments, grain=256)
        pulls = line_pulls(mesh, topology, lines)
        for _ in range(SWEEPS):
            _relax(mesh, topology, moments, pulls)


@kernel
def _measure(
    first: int, last: int, mesh: Mesh, samples: Samples, held: Buckets, weights: Array, moments: Moments
) -> None:
    products, errors, gradients, areas, closest = moments
    values, sample_errors = mesh.values, np.empty(mesh.weights.shape[1])
    for t in range(first, last):
        wedges = i, j, k = mesh.triangles[t, 0], mesh.triangles[t, 1], mesh.triangles[t, 2]
        points = points_of(mesh, wedges)
        n, towards_j, towards_k, areas[t] = triangle_basis(*points)
        put(gradients[t], 0, scale(n, -1.0))
        for c in range(values.shape[1]):
            rise_j, rise_k = real(values[j, c] - values[i, c]), real(values[k, c] - values[i, c])
            put(gradients[t], c + 1, add(scale(towards_j, rise_j), scale(towards_k, rise_k)))
        for place in range(held.starts[t + 1], held.starts[t + 2]):
            s = held.items[place]
            at, point = row(weights, s), row(samples.points, s)
            for a in range(3):
                gap = dot(sub(point, points[a]), sub(point, points[a]))
                if gap < closest[3 * t + a, 3]:
                    put(closest, 3 * t + a, point)
                    closest[3 * t + a, 3] = gap
            robust = robust_weight(samples, s, residuals(values, wedges, points, n, at, samples, s, sample_errors))
            for c in range(len(sample_errors)):
                weight = robust * samples.weights[s, c]
                if c == 0:
                    weight *= OUTWARD if sample_errors[0] > 0 else INWARD
                for a in range(3):
                    errors[t, c, a] += weight * at[a] * sample_errors[c]
                    for b in range(a + 1):
                        products[t, c, a, b] += weight * at[a] * at[b]
        for c in range(len(sample_errors)):
            mean = (products[t, c, 0, 0] + products[t, c, 1, 1] + products[t, c, 2, 2]) / 3
            for a in range(3):
                products[t, c, a, a] += INERTIA * mean
                for b in range(a):
                    products[t, c, b, a] = products[t, c, a, b]


@helper
def _best_step(mesh: Mesh, topology: Topology, moments: Moments, pulls: Array, site: int) -> Vector:
    """The best move of a site. A free site's values change with it, but a site on a seam keeps its UVs."""
    (starts, items), free = topology.fans, topology.freedom[site] == FREE
    m = pulls[site, 0], pulls[site, 1], pulls[site, 2], pulls[site, 3], pulls[site, 4], pulls[site, 5]
    pull, area = sub((pulls[site, 6], pulls[site, 7], pulls[site, 8]), times(m, row(mesh.positions, site))), 0.0
    for c in range(moments.errors.shape[1]):
        total, error, mean = 1e-300, 0.0, (0.0, 0.0, 0.0)
        for i in range(starts[site], starts[site + 1]):
            t, k = items[i] // 3, items[i] % 3
            weight = real(moments.products[t, c, k, k])
            gradient = moments.gradients[t, c, 0], moments.gradients[t, c, 1], moments.gradients[t, c, 2]
            m, pull = plus_outer(m, gradient, weight), add(pull, scale(gradient, moments.errors[t, c, k]))
            total, error, mean = (total + weight, error + moments.errors[t, c, k], add(mean, scale(gradient, weight)))
            area += moments.areas[t] if c == 0 else 0.0
        if c > 0 and free:
            m, pull = plus_outer(m, mean, -1 / total), sub(pull, scale(mean, error / total))
    m = plus_identity(m, DAMPING * (m[0] + m[1] + m[2]))
    # The samples do not detect a spike that grows away from the source. So a vertex that is far from all samples is
    # pulled towards the nearest one.
    nearest = items[starts[site]]
    for i in range(starts[site], starts[site + 1]):
        nearest = items[i] if moments.closest[items[i], 3] < moments.closest[nearest, 3] else nearest
    if moments.closest[nearest, 3] == np.inf:
        return 0.0, 0.0, 0.0
    back = sub(row(moments.closest, nearest), row(mesh.positions, site))
    slack = MAX_DRIFT * math.sqrt(area / (dot(back, back) + 1e-300))
    if slack < 1:
        stiffness = (m[0] + m[1] + m[2]) * (1 - slack)
        m, pull = plus_identity(m, stiffness), add(pull, scale(back, stiffness * (1 - slack)))
    step = solve(m, pull)
    return scale(step, min(1.0, MAX_STEP * math.sqrt(area / (dot(step, step) + 1e-300))))


@helper
def _best_change(
    mesh: Mesh, wedges: Array, topology: Topology, moments: Moments, corner: int, c: int, step: Vector
) -> float:
    """The best change of one value of a corner. Wedges that share the value keep sharing it."""
    site, (starts, items) = topology.corners[corner], topology.fans
    if topology.freedom[site] != FREE and U <= c <= V:
        return 0.0
    total, change = 1e-300, 0.0
    for i in range(starts[site], starts[site + 1]):
        if mesh.values[wedges[items[i]], c] == mesh.values[wedges[corner], c]:
            t, k = items[i] // 3, items[i] % 3
            gradient = (moments.gradients[t, c + 1, 0], moments.gradients[t, c + 1, 1], moments.gradients[t, c + 1, 2])
            total += moments.products[t, c + 1, k, k]
            change += moments.products[t, c + 1, k, k] * dot(gradient, step) - moments.errors[t, c + 1, k]
    return change / total


@kernel
def _relax(mesh: Mesh, topology: Topology, moments: Moments, pulls: Array) -> None:
    """One Gauss–Seidel sweep over the sites."""
    wedges, (starts, items), values = mesh.triangles.reshape(-1), topology.fans, mesh.values
    widest = 1
    for site in range(len(mesh.positions)):
        widest = max(widest, starts[site + 1] - starts[site])
    changes = np.zeros((widest, values.shape[1] + 1))
    updated = np.zeros((widest, values.shape[1]), np.float32)
    for site in range(len(mesh.positions)):
        first, size, freedom = starts[site], starts[site + 1] - starts[site], topology.freedom[site]
        if size == 0 or freedom == LOCKED:
            continue
        step = _best_step(mesh, topology, moments, pulls, site) if freedom <= SEAM else (0.0, 0.0, 0.0)
        for attempt in range(3):  # the full step, a short one, then values alone
            step, allowed = scale(step, (1.0, 0.3, 0.0)[attempt]), True
            for i in range(size):
                corner = whole(items[first + i])
                for c in range(values.shape[1]):
                    shared = i > 0 and freedom == FREE
                    changes[i, c + 1] = (
                        changes[0, c + 1] if shared else _best_change(mesh, wedges, topology, moments, corner, c, step)
                    )
                    updated[i, c] = values[wedges[corner], c] + changes[i, c + 1]
                point = add(row(mesh.positions, site), step)
                allowed = allowed and (
                    dot(step, step) == 0 or stays_upright(mesh, topology.corners, corner, point, True)
                )
                allowed = allowed and uv_stays_upright(values, wedges, corner, real(updated[i, U]), real(updated[i, V]))
            if allowed:
                put(mesh.positions, site, add(row(mesh.positions, site), step))
                _commit(values, wedges, items[first : first + size], moments, changes, updated, step)
                break


@helper
def _commit(
    values: Array, wedges: Array, fan: Array, moments: Moments, changes: Array, updated: Array, step: Vector
) -> None:
    for i in range(len(fan)):
        wedge, t, k = wedges[fan[i]], fan[i] // 3, fan[i] % 3
        for c in range(values.shape[1]):
            values[wedge, c] = updated[i, c]
        put(values, wedge, unit(row(values, wedge)))
        for c in range(values.shape[1] + 1):
            gradient = moments.gradients[t, c, 0], moments.gradients[t, c, 1], moments.gradients[t, c, 2]
            for a in range(3):
                moments.errors[t, c, a] += moments.products[t, c, a, k] * (changes[i, c] - dot(gradient, step))
