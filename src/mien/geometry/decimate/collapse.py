"""One pass of edge collapses: compute the cost of every edge, then collapse the cheapest that share no vertex.

Two free sites merge at the position of least error. In any other pair one site stays exactly where it is, so that seams
and borders pass through vertices of the source.
"""

from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.geometry.adjacency import BORDER, Buckets, bucket, following, place, preceding
from mien.geometry.decimate.mesh import (
    FREE,
    LOCKED,
    RIM,
    Mesh,
    Topology,
    U,
    V,
    stays_upright,
    topology_of,
    uv_stays_upright,
)
from mien.geometry.decimate.quadric import best_meeting, build_quadrics, extent, meeting_value, moving_cost
from mien.geometry.vectors import Vector, add, put, row, scale, sub, unit
from mien.runtime.jit import helper, kernel, real, spread, whole

MEET, FORWARD, BACKWARD = range(3)  # which end of a half-edge moves
# The cost of a collapse is multiplied by this if it moves a seam off its line. A higher value keeps seams more exact,
# and leaves fewer triangles for the rest.
OFF_SEAM = 4.0
# Costs are sorted by their leading bits only. Edges of nearly equal cost then stay in memory order, which is faster.
KEYS = 1 << 13
NEVER = KEYS - 1  # the key of an edge that must not collapse
DOUBLING = 32  # a key grows by this much when the cost doubles
# An edge may flip triangles or change the topology if it costs 64 times less than the most costly collapse of the pass
# before. See `collapse_pass` for the reason.
RULES = 6 * DOUBLING
BLOCK = 8192  # sites in a parallel block; smaller blocks suit more threads, but freeze more sites at their borders
CLASSES = 4  # a block sorts its edges into so many classes of cost, each four times as costly as the one before


class Pass(NamedTuple):
    quadrics: Array
    keys: Array  # (3T,) each half-edge's cost as a sort key
    ways: Array  # (3T,)
    onto: Array  # (W,) the wedge that each was merged into, or itself
    forced: bool  # let UVs fold and the topology change; used when no other collapse is possible
    trivial: int  # an edge with a lower key may flip triangles and change the topology


class Blocks(NamedTuple):
    """Ranges of sites whose edges collapse in parallel. A triangle that spans two blocks must not change."""

    edges: Buckets  # each block's, cheapest first
    frozen: Array  # (S,) sites that border on another block, or have been touched in this pass
    left: Array  # (B, G) each block's triangles in each group
    surplus: Array  # (B,) how many triangles each may remove
    reached: Array  # (B,) the highest key that each collapsed
    tries: int  # how many edges each block may collapse, or skip because a neighbour has collapsed


def collapse_pass(
    mesh: Mesh, target: int, *, share: float, border_weight: float, forced: bool, shift: int | None, reached: int
) -> tuple[Mesh, Array, int]:
    """Try the cheapest `share` of the edges, and stop at `target` triangles. This changes the arrays of `mesh`.

    If `shift` is given, the work is split into parallel blocks, and `shift` offsets their boundaries. The blocks do not
    depend on the number of threads. Returns the mesh without its collapsed triangles, the wedge that each wedge was
    merged into, and the highest key that was collapsed. `reached` is that key from the pass before.

    Very cheap edges are exempt from the checks against flipped triangles and changes of topology. Otherwise the noise
    of a scan would form knots that can never collapse, and large smooth areas would be collapsed instead.
    """
    topology, edges = topology_of(mesh), mesh.triangles.size
    quadrics, onto = build_quadrics(mesh, topology, border_weight), np.arange(len(mesh.site), dtype=np.int32)
    work = Pass(quadrics, np.empty(edges, np.int32), np.empty(edges, np.int8), onto, forced, reached - RULES)
    spread(_edge_costs, edges, mesh, topology, work, grain=10_000)
    blocks = _plan(mesh, topology, work.keys, max(1, int(share * edges / 2)), mesh.size() - int(target), shift)
    spread(_collapse, len(blocks.left), mesh, topology, work, blocks, grain=1)
    return (
        mesh._replace(triangles=np.compress(mesh.triangles[:, 0] >= 0, mesh.triangles, axis=0)),
        onto,
        int(blocks.reached.max()),
    )


def _plan(mesh: Mesh, topology: Topology, keys: Array, tries: int, surplus: int, shift: int | None) -> Blocks:
    block: Array = np.zeros(len(mesh.positions), np.int32)
    limit = NEVER - 1
    if shift is not None:
        block = (np.arange(len(block), dtype=np.int32) + shift % BLOCK) // BLOCK
        limit = min(limit, int(np.quantile(keys[:: 1 + 6 * (len(keys) // 60_000)], tries / len(keys))))
    edges = np.flatnonzero(keys <= limit).astype(np.int32)
    # A block takes its edges in a few classes of cost. Within a class they are in memory order, which uses the cache
    # well.
    classes = KEYS if shift is None else CLASSES
    ranks = keys[edges] if shift is None else CLASSES - 1 - np.minimum((limit - keys[edges]) >> 6, CLASSES - 1)
    starts, order = bucket(block[topology.corners[edges]] * classes + ranks, (block[-1] + 1) * classes)
    starts = starts[:-1:classes].copy()
    frozen, left = np.zeros(len(block), np.bool_), np.zeros((block[-1] + 1, len(mesh.copies)), np.int64)
    _mark_blocks(mesh, topology.corners, block, frozen, left)
    shares = np.diff(starts).astype(np.int64) * surplus // max(len(edges), 1)
    return Blocks(Buckets(starts, edges[order]), frozen, left, shares, np.zeros(len(left), np.int32), tries)


@kernel
def _mark_blocks(mesh: Mesh, corners: Array, block: Array, frozen: Array, left: Array) -> None:
    """Count each block's triangles by group, and freeze the sites of triangles that span two blocks."""
    for t in range(len(mesh.triangles)):
        a, b, c = corners[3 * t], corners[3 * t + 1], corners[3 * t + 2]
        left[block[a], mesh.group[mesh.triangles[t, 0]]] += 1
        if block[a] != block[b] or block[a] != block[c]:
            frozen[a] = frozen[b] = frozen[c] = True


@helper
def _partner(wedges: Array, topology: Topology, wedge: int, u: int, v: int) -> int:
    """The wedge at site v that a wedge at u would merge into: itself if none, -1 if two."""
    corners, (starts, items), found = topology.corners, topology.fans, wedge
    for i in range(starts[u], starts[u + 1]):
        corner = whole(items[i])
        if wedges[corner] == wedge and wedges[corner - place(corner)] >= 0:
            for other in (following(corner), preceding(corner)):
                if corners[other] == v:
                    if found != wedge and found != wedges[other]:
                        return -1
                    found = whole(wedges[other])
    return found


@helper
def _sliding_cost(mesh: Mesh, wedges: Array, topology: Topology, work: Pass, edge: int, start: int, end: int) -> float:
    """The cost of moving corner `start`'s site onto corner `end`'s, along half-edge `edge`."""
    u, v = whole(topology.corners[start]), whole(topology.corners[end])
    freedom, step = topology.freedom[u], sub(row(mesh.positions, v), row(mesh.positions, u))
    if freedom == FREE:
        return moving_cost(work.quadrics, mesh.values, whole(wedges[start]), whole(wedges[end]), step)
    if freedom == LOCKED or (freedom == RIM and topology.twins[edge] != BORDER and not work.forced):
        return np.inf
    (starts, items), cost = topology.fans, 0.0
    for i in range(starts[u], starts[u + 1]):
        wedge, j = whole(wedges[items[i]]), whole(starts[u])
        while wedges[items[j]] != wedge:
            j += 1
        if j == i:
            onto = _partner(wedges, topology, wedge, u, v)
            if onto < 0:  # a seam ends here, and the triangles on one side would take the other's values
                return np.inf
            cost += moving_cost(work.quadrics, mesh.values, wedge, onto, step)
    return cost if topology.sharp[edge] else cost * OFF_SEAM


@kernel
def _edge_costs(first: int, last: int, mesh: Mesh, topology: Topology, work: Pass) -> None:
    wedges, corners, freedom = mesh.triangles.reshape(-1), topology.corners, topology.freedom
    costs = np.empty(1, np.float32)
    bits = costs.view(np.int32)
    for edge in range(first, last):
        work.keys[edge] = NEVER
        if topology.twins[edge] > edge:
            continue
        ahead = following(edge)
        u, v = corners[edge], corners[ahead]
        way, cost = MEET, np.inf
        if freedom[u] == FREE and freedom[v] == FREE and not work.forced:
            along = sub(row(mesh.positions, v), row(mesh.positions, u))
            cost, _ = best_meeting(work.quadrics, mesh.values, whole(wedges[edge]), whole(wedges[ahead]), along)
        else:
            for option, start, end in ((FORWARD, edge, ahead), (BACKWARD, ahead, edge)):
                option_cost = _sliding_cost(mesh, wedges, topology, work, edge, start, end)
                if option_cost < cost:
                    way, cost = option, option_cost
        # Multiplying by the weighted area makes edges rank by absolute error, not squared error. That matches
        # what viewers report: a faint error over a whole cheek matters more than a strong one on a tiny spot.
        cost *= extent(mesh, work.quadrics, wedges[edge]) + extent(mesh, work.quadrics, wedges[ahead])
        if cost < 1e38:
            costs[0] = max(cost, 0.0)
            work.keys[edge], work.ways[edge] = (bits[0] & 0x7FFFFFFF) >> 18, way


@helper
def _keeps_topology(wedges: Array, topology: Topology, marks: Array, u: int, v: int, stamp: int) -> bool:
    """Whether every common neighbour of u and v lies across a triangle from their edge, or a hole of three edges."""
    corners, (starts, items) = topology.corners, topology.fans
    for i in range(starts[u], starts[u + 1]):
        corner = whole(items[i])
        if wedges[corner - place(corner)] >= 0:
            b, c = corners[following(corner)], corners[preceding(corner)]
            for site, edge in ((b, corner), (c, preceding(corner))):
                kind = 2 if b == v or c == v else 1 if topology.twins[edge] == BORDER else 0
                marks[site] = max(marks[site], 3 * stamp + kind)
    for i in range(starts[v], starts[v + 1]):
        corner = whole(items[i])
        if wedges[corner - place(corner)] >= 0:
            for site in (corners[following(corner)], corners[preceding(corner)]):
                if marks[site] == 3 * stamp or (marks[site] == 3 * stamp + 1 and topology.freedom[v] < RIM):
                    return False
    return True


@helper
def _can_move(
    mesh: Mesh, wedges: Array, topology: Topology, work: Pass, u: int, v: int, point: Vector, uv: tuple[float, float]
) -> bool:
    """Whether none of u's remaining triangles flips when u moves to `point`. If `uv` is NaN, u takes v's UVs."""
    corners, (starts, items), values = topology.corners, topology.fans, mesh.values
    for i in range(starts[u], starts[u + 1]):
        corner = whole(items[i])
        if wedges[corner - place(corner)] < 0 or corners[following(corner)] == v or corners[preceding(corner)] == v:
            continue
        if not stays_upright(mesh, corners, corner, point, not work.forced):
            return False
        new_u, new_v = uv
        if np.isnan(new_u):
            onto = _partner(wedges, topology, whole(wedges[corner]), u, v)
            new_u, new_v = real(values[onto, U]), real(values[onto, V])
        if not (work.forced or uv_stays_upright(values, wedges, corner, new_u, new_v)):
            return False
    return True


@helper
def _count_edge_triangles(mesh: Mesh, wedges: Array, topology: Topology, left: Array, u: int, v: int, sign: int) -> int:
    """For each triangle on the edge, add `sign` to its group's count in `left`. Return the lowest count, at most 1."""
    corners, (starts, items), least = topology.corners, topology.fans, 1
    for i in range(starts[u], starts[u + 1]):
        corner = whole(items[i])
        if wedges[corner - place(corner)] >= 0 and (corners[following(corner)] == v or corners[preceding(corner)] == v):
            left[mesh.group[wedges[corner]]] += sign
            least = min(least, left[mesh.group[wedges[corner]]])
    return least


@helper
def _merge(mesh: Mesh, wedges: Array, topology: Topology, onto: Array, u: int, v: int) -> int:
    """Give site u's triangles to v. Returns how many collapsed."""
    corners, (starts, items), values = topology.corners, topology.fans, mesh.values
    for i in range(starts[u], starts[u + 1]):
        corner = whole(items[i])
        wedge = whole(wedges[corner])
        if wedges[corner - place(corner)] < 0 or mesh.site[wedge] == v:
            continue
        mesh.site[wedge], partner = v, _partner(wedges, topology, wedge, u, v)
        if partner != wedge and partner >= 0:
            onto[wedge] = partner
            share = mesh.mass[wedge] / (mesh.mass[wedge] + mesh.mass[partner])
            mesh.mass[partner] += mesh.mass[wedge]
            for column in range(mesh.weights.shape[1]):
                mesh.weights[partner, column] += share * (mesh.weights[wedge, column] - mesh.weights[partner, column])
            if topology.freedom[u] == FREE and topology.freedom[v] == FREE:
                put(
                    mesh.outward,
                    v,
                    unit(add(scale(row(mesh.outward, u), share), scale(row(mesh.outward, v), 1 - share))),
                )
    if topology.freedom[u] != FREE:
        # A wedge with no partner follows a sibling of the same normal, or shading would break at a UV seam.
        for i in range(starts[u], starts[u + 1]):
            for j in range(starts[u], starts[u + 1]):
                a, b = wedges[items[i]], wedges[items[j]]
                if min(a, b) >= 0 and onto[a] == a and onto[b] != b and row(values, a) == row(values, b):
                    put(values, a, row(values, onto[b]))
    collapsed = 0
    for i in range(starts[u], starts[u + 1]):
        corner = whole(items[i])
        if wedges[corner - place(corner)] >= 0:
            corners[corner], wedges[corner] = v, onto[wedges[corner]]
            if corners[following(corner)] == v or corners[preceding(corner)] == v:
                collapsed += mesh.copies[mesh.group[wedges[corner]]]
                wedges[corner - place(corner)] = -1
    return collapsed


@kernel
def _collapse(first: int, last: int, mesh: Mesh, topology: Topology, work: Pass, blocks: Blocks) -> None:
    wedges, merged = mesh.triangles.reshape(-1), np.empty(mesh.values.shape[1])
    marks = np.zeros(len(mesh.positions), np.int32)
    for block in range(first, last):
        _collapse_block(mesh, wedges, topology, work, blocks, block, marks, merged)


@helper
def _collapse_block(
    mesh: Mesh, wedges: Array, topology: Topology, work: Pass, blocks: Blocks, block: int, marks: Array, merged: Array
) -> None:
    corners, starts, touched, left = topology.corners, topology.fans.starts, blocks.frozen, blocks.left[block]
    tries, surplus = blocks.tries, blocks.surplus[block]
    for stamp in range(blocks.edges.starts[block] + 1, blocks.edges.starts[block + 1] + 1):
        if tries <= 0 or surplus <= 0:
            break
        start = whole(blocks.edges.items[stamp - 1])
        end, way = following(start), work.ways[start]
        if way == BACKWARD:
            start, end = end, start
        u, v, wedge_u, wedge_v = (whole(corners[start]), whole(corners[end]), whole(wedges[start]), whole(wedges[end]))
        if touched[u] or touched[v] or wedges[start - place(start)] < 0:
            tries -= 1
            continue
        point, uv = row(mesh.positions, v), (np.nan, np.nan)
        if way == MEET:
            along = sub(point, row(mesh.positions, u))
            _, step = best_meeting(work.quadrics, mesh.values, wedge_u, wedge_v, along)
            point = add(row(mesh.positions, u), step)
            for channel in range(len(merged)):
                merged[channel] = meeting_value(work.quadrics, mesh.values, wedge_u, wedge_v, along, step, channel)
            uv = merged[U], merged[V]
        key = work.keys[blocks.edges.items[stamp - 1]]
        allowed = work.forced or _keeps_topology(wedges, topology, marks, u, v, stamp)
        # A tiny closed part ends as a tetrahedron, which can only fold flat. Skip the flip check, so that it can
        # vanish.
        if starts[u + 1] - starts[u] > 3 or starts[v + 1] - starts[v] > 3 or topology.freedom[u] == RIM:
            for side in range(2 if way == MEET else 1):
                allowed = allowed and _can_move(
                    mesh, wedges, topology, work, v if side else u, u if side else v, point, uv
                )
        if not (allowed or key < work.trivial):
            continue
        if _count_edge_triangles(mesh, wedges, topology, left, u, v, -1) < 1:
            _count_edge_triangles(mesh, wedges, topology, left, u, v, 1)
            continue
        if way == MEET:
            put(mesh.positions, v, point)
            for channel in range(len(merged)):
                mesh.values[wedge_v, channel] = merged[channel]
            put(mesh.values, wedge_v, unit(row(mesh.values, wedge_v)))
        surplus -= _merge(mesh, wedges, topology, work.onto, u, v)
        touched[u] = touched[v] = True
        blocks.reached[block] = max(blocks.reached[block], key)
        tries -= 1
