"""The decimator's input, and the welded mesh that it works on.

A *site* is a point in space. A *wedge* is one set of attribute values at a site: a site has one
inside a smooth patch, and several on a seam. Triangles name wedges, and sites move as one, so seams
cannot open.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.arrays import Array, floats
from mien.geometry.adjacency import BORDER, Buckets, border_edges, bucket, following, preceding, twins
from mien.geometry.measure import area_vectors, lengths, normalised, sum_at
from mien.geometry.order import spatial_order
from mien.geometry.vectors import Vector, add, dot, normal, row, sub
from mien.geometry.weld import compact, distinct_rows
from mien.runtime.jit import helper, kernel, real, spread, whole

FREE, SEAM, RIM, LOCKED = range(4)  # how a site may move; RIM means that it lies on a border
U, V = 3, 4  # the indices of the UV channels, which follow the three of the normal
CREASE = 2 * np.sin(np.radians(35) / 2)  # normals at a site that differ by less are one normal
PARTING = 2e-3  # points whose motions differ by less move as one
WELD = 1e-5  # borders this close are one seam


@dataclass(frozen=True, eq=False)
class Problem:
    """A mesh, and what its errors cost. The cost is the area integral of weight × squared error.

    Tolerances take the mesh to be a few units across, and the greatest weight of a normal to be near 1.
    """

    positions: Array  # (V, 3)
    triangles: Array  # (T, 3)
    values: Array  # (V, C) a unit normal, a UV pair, then any further channels
    weights: Array  # (V, 1 + C) for the distance, then for each channel
    groups: Array  # (V,) each group keeps at least one triangle; a triangle lies in one group
    labels: Array  # (V,) vertices with different labels never merge; for attributes outside `values`
    locked: Array  # (V,) bool: these stay as they are
    motion: Array  # (V, M) how vertices move when the mesh deforms; those that move apart are never welded
    seamed: int  # how many leading channels make a seam where their values jump
    copies: Array  # (G,) how many triangles one triangle of each group counts as
    border_weight: float = 0  # added to the distance's weight for moving a border
    least_weight: float = 0.01  # added to the weight when edges are ranked, so that unseen places count a little
    contrast: Array | None = None  # (V,) how visible a seam or border is, as an equivalent squared change of normal


class Mesh(NamedTuple):
    triangles: Array  # (T, 3) wedges; a collapsed triangle's first is -1
    site: Array  # (W,)
    values: Array  # (W, C)
    weights: Array  # (W, 1 + C)
    mass: Array  # (W,) the source area that a wedge stands for
    group: Array  # (W,)
    positions: Array  # (S, 3)
    outward: Array  # (S, 3) the source's mean normal around a site
    locked: Array  # (S,)
    copies: Array  # (G,)
    contrast: Array  # (S,)
    least_weight: Array  # (1,)

    def size(self) -> int:
        """Triangles, with their copies."""
        if (self.copies == 1).all():
            return len(self.triangles)
        return int(self.copies[self.group[self.triangles[:, 0]]].sum())


class Topology(NamedTuple):
    corners: Array  # (3T,) each corner's site
    fans: Buckets  # the corners at each site
    twins: Array  # (3T,)
    sharp: Array  # (3T,) whether a half-edge lies on a seam or a border
    freedom: Array  # (S,)


def weld(problem: Problem) -> tuple[Mesh, Array, Array]:
    """Weld the problem's vertices, and drop repeated and degenerate triangles.

    Returns the mesh, each wedge's vertex in the problem, and each vertex's wedge.
    """
    sites, vertices = sites_of(problem)
    triangles = _real_triangles(problem, sites, len(vertices))
    vectors = area_vectors(problem.positions, triangles)
    mass = sum_at(triangles, lengths(vectors) / 3, len(sites)) + 1e-30
    firsts, wedges, values = _wedges(problem, sites, mass)
    mesh = Mesh(
        triangles=np.take(wedges, triangles),
        site=sites[firsts],
        values=values,
        weights=np.maximum(np.take(problem.weights, firsts, axis=0), 1e-12, dtype=np.float32),
        mass=np.bincount(wedges, mass),
        group=problem.groups[firsts].astype(np.int32),
        positions=np.take(problem.positions, vertices, axis=0).astype(np.float64, copy=False),
        outward=normalised(sum_at(np.take(sites, triangles), vectors, len(vertices))),
        locked=np.bincount(sites, problem.locked) > 0,
        copies=problem.copies.astype(np.int32),
        least_weight=np.array([problem.least_weight], float),
        contrast=np.zeros(len(vertices))
        if problem.contrast is None
        else np.take(problem.contrast, vertices).astype(float),
    )
    return mesh, firsts, wedges


def _real_triangles(problem: Problem, sites: Array, count: int) -> Array:
    """The triangles that have three different sites, without repeats, sorted by their lowest site."""
    corners = np.take(sites, problem.triangles)
    a, b, c = corners.T
    alike = bucket(np.minimum(np.minimum(a, b), c), count)
    kept = np.empty(len(corners), np.bool_)
    _mark_first_copies(corners, problem.groups[problem.triangles[:, 0]].astype(np.int32), alike, kept)
    return np.take(problem.triangles, alike.items[kept], axis=0)


@kernel
def _mark_first_copies(corners: Array, groups: Array, alike: Buckets, kept: Array) -> None:
    starts, items = alike
    for key in range(len(starts) - 2):
        for i in range(starts[key], starts[key + 1]):
            t = items[i]
            a, b, c = corners[t, 0], corners[t, 1], corners[t, 2]
            kept[i] = a != b and b != c and c != a
            for j in range(max(starts[key], i - 256), i):
                p, q, r = corners[items[j], 0], corners[items[j], 1], corners[items[j], 2]
                if a + b + c == p + q + r and groups[t] == groups[items[j]]:
                    kept[i] &= not ((a == p and b == q) or (a == q and b == r) or (a == r and b == p))


def sites_of(problem: Problem) -> tuple[Array, Array]:
    """Each vertex's site, and a vertex for each site, in spatial order.

    Equal positions are one site. So are border points that differ by rounding, as between nodes.
    """
    positions = floats(problem.positions)
    order = spatial_order(positions)
    firsts, numbers = distinct_rows(np.take(positions, order, axis=0))
    sites, vertices = np.empty_like(numbers), order[firsts]
    sites[order] = numbers
    rim = np.unique(border_edges(np.take(sites, problem.triangles)))
    merged = np.arange(len(firsts), dtype=np.int32)
    cells = positions[vertices[rim]] / (4 * WELD)
    for shift in (0, 0.25, 0.5, 0.75):  # close points share a cell in at least one of four grids
        leaders, groups = distinct_rows(np.floor(cells + shift))
        lowest = merged[rim[leaders]]
        np.minimum.at(lowest, groups, merged[rim])
        merged[rim] = lowest[groups]
    sites = merged[merged][sites]
    if problem.motion.size:
        firsts, sites[order] = distinct_rows(_leaders(sites, problem.motion, PARTING)[order])
        vertices = order[firsts]
    return sites, vertices


def _wedges(problem: Problem, sites: Array, mass: Array) -> tuple[Array, Array, Array]:
    """A vertex for each wedge, in the order of their sites; each vertex's wedge; and the wedges' values.

    Vertices that differ only in their normals stay apart across a crease, and are averaged elsewhere.
    Without that a flat-shaded mesh would be all seams.
    """
    leaders, shared = np.arange(len(sites), dtype=np.int32), np.flatnonzero(np.bincount(sites)[sites] > 1)
    values = problem.values[shared]
    _, alike = distinct_rows(
        sites[shared], problem.labels[shared], problem.groups[shared], values[:, U : problem.seamed]
    )
    leaders[shared] = shared[_leaders(alike, values[:, :U], CREASE)]
    firsts = bucket(sites, sites.max() + 1).items
    firsts = firsts[leaders[firsts] == firsts]
    wedges = np.empty_like(leaders)
    wedges[firsts] = np.arange(len(firsts))
    wedges, result = wedges[leaders], np.take(problem.values, firsts, axis=0).astype(np.float32, copy=False)
    if len(blended := wedges[shared[(values[:, :U] != problem.values[leaders[shared], :U]).any(axis=1)]]):
        sums = sum_at(wedges[shared, None], values[:, :U] * mass[shared, None], len(firsts))
        result[blended, :U] = normalised(sums[blended])
    return firsts, wedges, result


def _leaders(keys: Array, values: Array, reach: float) -> Array:
    """For each row, the first one with its key whose values lie within `reach` of its own."""
    leaders = np.arange(len(keys), dtype=np.int32)
    _gather(bucket(keys, keys.max(initial=0) + 1), np.array(values, np.float32, order="C"), float(reach), leaders)
    return leaders


@kernel
def _gather(alike: Buckets, values: Array, reach: float, leaders: Array) -> None:
    starts, items = alike
    for key in range(len(starts) - 2):
        for i in range(starts[key], starts[key + 1]):
            for j in range(starts[key], i):
                gap = 0.0
                for c in range(values.shape[1]):
                    gap += (values[items[i], c] - values[items[j], c]) ** 2
                if leaders[items[j]] == items[j] and gap < reach**2:
                    leaders[items[i]] = items[j]
                    break


def compacted(mesh: Mesh) -> tuple[Mesh, Array]:
    """Return the mesh without its unused wedges and sites, and each old wedge's new number."""
    wedges, numbers = compact(mesh.triangles, len(mesh.site))
    sites, site_numbers = compact(mesh.site[wedges], len(mesh.positions))
    kept = {name: np.take(getattr(mesh, name), wedges, axis=0) for name in ("values", "weights", "mass", "group")}
    kept |= {
        name: np.take(getattr(mesh, name), sites, axis=0) for name in ("positions", "outward", "locked", "contrast")
    }
    return mesh._replace(triangles=numbers[mesh.triangles], site=site_numbers[mesh.site[wedges]], **kept), numbers


def topology_of(mesh: Mesh) -> Topology:
    corners = np.take(mesh.site, mesh.triangles.ravel())
    fans = bucket(corners, len(mesh.positions))
    freedom = np.where(mesh.locked, np.int8(LOCKED), np.int8(FREE))
    topology = Topology(corners, fans, twins(corners, fans), np.empty(len(corners), bool), freedom)
    spread(_classify, len(freedom), mesh.triangles.ravel(), topology, grain=4000)
    return topology


@kernel
def _classify(first: int, last: int, wedges: Array, topology: Topology) -> None:
    _, (starts, items), twins, sharp, freedom = topology
    for site in range(first, last):
        for i in range(starts[site], starts[site + 1]):
            edge = whole(items[i])
            twin, arriving = whole(twins[edge]), twins[preceding(edge)]
            sharp[edge] = twin < 0 or wedges[twin] != wedges[following(edge)] or wedges[following(twin)] != wedges[edge]
            if min(twin, arriving) < 0 or sharp[edge] or wedges[edge] != wedges[items[starts[site]]]:
                freedom[site] = max(freedom[site], RIM if twin == BORDER or arriving == BORDER else SEAM)


@helper
def points_of(mesh: Mesh, wedges: tuple[int, int, int]) -> tuple[Vector, Vector, Vector]:
    positions, site = mesh.positions, mesh.site
    return row(positions, site[wedges[0]]), row(positions, site[wedges[1]]), row(positions, site[wedges[2]])


@helper
def stays_upright(mesh: Mesh, corners: Array, corner: int, point: Vector, strict: bool) -> bool:
    """Whether a triangle does not flip when one corner moves to `point`.

    Its normal must not turn far in one step. If `strict`, it also must not end up facing away from the source's normal,
    which many small turns could otherwise cause.
    """
    a, b, c = corners[corner], corners[following(corner)], corners[preceding(corner)]
    second, third = row(mesh.positions, b), row(mesh.positions, c)
    before, after = normal(row(mesh.positions, a), second, third), normal(point, second, third)
    base = dot(sub(second, third), sub(second, third))
    if dot(before, before) <= 1e-12 * base * base:  # a triangle without area has no normal of its own
        before = add(row(mesh.outward, b), row(mesh.outward, c))
        return dot(before, after) >= -1e-6 * base
    if dot(after, after) <= 1e-12 * base * base:
        return False
    if _signed_square_cosine(before, after) <= 0.2**2:
        return False
    outward = add(add(row(mesh.outward, a), row(mesh.outward, b)), row(mesh.outward, c))
    facing = _signed_square_cosine(after, outward)
    return not strict or facing >= 0.3**2 or facing >= _signed_square_cosine(before, outward) - 1e-6


@helper
def _signed_square_cosine(a: Vector, b: Vector) -> float:
    """It orders angles as the cosine does, without a square root."""
    return dot(a, b) * abs(dot(a, b)) / (dot(a, a) * dot(b, b) + 1e-300)


@helper
def uv_area(values: Array, u: float, v: float, b: int, c: int) -> float:
    """Twice the signed area in UV space of (u, v) and two wedges."""
    return (values[b, U] - u) * (values[c, V] - v) - (values[b, V] - v) * (values[c, U] - u)


@helper
def uv_stays_upright(values: Array, wedges: Array, corner: int, u: float, v: float) -> bool:
    """Whether a triangle does not flip in UV space when one corner moves to (u, v)."""
    a, b, c = wedges[corner], wedges[following(corner)], wedges[preceding(corner)]
    before = uv_area(values, real(values[a, U]), real(values[a, V]), b, c)
    return before * uv_area(values, u, v, b, c) >= 0.01 * before * before
