"""The FaceMap paper's remeshing (section 6.1, after Alliez et al. 2002).

Each UV chart is relaxed by SLIM, remeshed in the plane by Mmg to follow a sizing field, and lifted back onto the
surface. Neighbouring charts keep the same source vertices on their outlines, so their seams stay closed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mien.arrays import Array, integers
from mien.errors import InputError, needs_extra, warn
from mien.geometry.adjacency import border_edges, bucket, twins
from mien.geometry.charts import Chart, flat_charts
from mien.geometry.decimate import Decimated, Problem, decimate
from mien.geometry.decimate.mesh import U
from mien.geometry.measure import areas, interpolate, normalised
from mien.geometry.refine import edges_of, split_edges
from mien.geometry.weld import compact, distinct_rows

with needs_extra("remesh"):
    from mmgpy._mmgpy import MmgMesh2D

SEARCHES = 8  # meshes that are tried for each target; more come closer to its count, and take longer
MAX_TRIANGLES = 300_000  # of the source, to bound the time that SLIM and Mmg take
SPLIT_ROUNDS = 4  # a split near the end of a seam can repeat another edge, which the next round splits
_EQUILATERAL = 0.433  # the area of an equilateral triangle with edges of length 1


class _Patch(NamedTuple):
    """The new mesh of one chart."""

    triangles: Array  # (T, 3)
    corners: Array  # (V, 3) the chart's vertices around each new one; three equal ones for a vertex that was kept
    weights: Array  # (V, 3) barycentric


def remesh(problem: Problem, sizing: Array, targets: Sequence[int]) -> Iterator[Decimated]:
    """A new mesh for each target, with edge lengths in proportion to `sizing` (V,)."""
    if len(problem.triangles) > MAX_TRIANGLES:
        raise InputError(f"has over {MAX_TRIANGLES:,} triangles, the limit for remesh; use the collapse method")
    charts = flat_charts(problem)
    for target in targets:
        patches = _without_repeated_edges(charts, _search(problem, charts, sizing, target))
        mesh = _lifted(problem, charts, patches)
        yield _trimmed(problem, mesh, target) if len(mesh.triangles) > target else mesh


def _search(problem: Problem, charts: list[Chart], sizing: Array, target: int) -> list[_Patch]:
    """Scale the edge lengths to get about `target` triangles. A surplus is preferred, as collapses can remove it."""
    density = (areas(problem.positions, problem.triangles) / sizing[problem.triangles].mean(axis=1) ** 2).sum()
    scale = np.sqrt(density / (_EQUILATERAL * target))
    tried = []
    for _ in range(SEARCHES):
        lengths = scale * sizing
        kept = _outline_sites(problem, charts, lengths)
        tried.append([_mesh_chart(chart, lengths, kept) for chart in charts])
        count = _triangle_count(tried[-1])
        if 0.995 * target <= count <= 1.02 * target:
            break
        scale *= np.sqrt(count / (1.005 * target))
    enough = [patches for patches in tried if _triangle_count(patches) >= 0.995 * target]
    return min(enough, key=_triangle_count) if enough else max(tried, key=_triangle_count)


def _triangle_count(patches: list[_Patch]) -> int:
    return sum(len(patch.triangles) for patch in patches)


def _outline_sites(problem: Problem, charts: list[Chart], lengths: Array) -> Array:
    """The sites to keep along the charts' outlines: junctions, and one about every edge length between."""
    count = max(chart.sites.max() for chart in charts) + 1
    edges = np.unique(np.sort(np.vstack([chart.sites[chart.rim] for chart in charts]), axis=1), axis=0)
    degree = np.bincount(edges.ravel(), minlength=count)
    kept, settled = (degree > 0) & (degree != 2), np.zeros(count, bool)
    for chart in sorted(charts, key=lambda chart: (chart.tree is not None, len(chart.rim))):
        kept[chart.sites[problem.locked[chart.vertices] | (chart.tree is None)]] = True
        for loop in _loops(chart.rim):
            sites, vertices = chart.sites[loop], chart.vertices[loop]
            steps = (
                np.linalg.norm(problem.positions[vertices] - problem.positions[np.roll(vertices, 1)], axis=1)
                / lengths[vertices]
            )
            steps *= max(1, 4 / (steps.sum() + 1e-30))
            walked = 0.0
            for site, step in zip(sites, steps, strict=True):
                walked += step
                kept[site] |= walked >= 1 - step / 2 and not settled[site]
                walked, settled[site] = 0.0 if kept[site] else walked, True
            if kept[np.unique(sites)].sum() < 3:
                kept[sites[np.arange(3) * len(sites) // 3]] = True
    return kept


def _loops(rim: Array) -> Iterator[Array]:
    following = dict(rim.tolist())
    while following:
        loop = [next(iter(following))]
        while (ahead := following.pop(loop[-1], None)) in following:
            loop.append(ahead)
        yield np.array(loop)


def _mesh_chart(chart: Chart, lengths: Array, kept: Array) -> _Patch:
    """Remesh a chart, with only the `kept` sites on its outline. One that could not be flattened stays as it is."""
    if chart.tree is None:
        return _Patch(
            chart.triangles,
            np.repeat(np.arange(len(chart.sites))[:, None], 3, axis=1),
            np.tile((1.0, 0, 0), (len(chart.sites), 1)),
        )
    required = np.intersect1d(chart.rim, np.flatnonzero(kept[chart.sites])).astype(np.int32)
    mesh = MmgMesh2D(chart.flat, chart.triangles.astype(np.int32))
    mesh.set_required_vertices(required)
    mesh.set_field("metric", (lengths[chart.vertices] * chart.stretch)[:, None])
    mesh.remesh(hausd=float(lengths.max()), hgrad=1.5, hgradreq=-1, angle=0, verbose=-1)
    flat, triangles = np.array(mesh.get_vertices()), np.array(mesh.get_triangles())
    found = chart.tree.closest(np.c_[flat, np.zeros(len(flat))])
    corners, weights, onto = found.corners, found.weights, np.arange(len(flat))
    # Mmg may leave further vertices on the outline, which the chart across the seam would lack. Merge each of them into
    # the nearest required vertex.
    for loop in _loops(border_edges(triangles)):
        gaps = np.linalg.norm(flat[loop, None] - chart.flat[required], axis=2)
        anchors = np.flatnonzero(gaps.min(axis=1) < 1e-7 * np.ptp(chart.flat))
        if len(anchors):
            corners[loop[anchors]], weights[loop[anchors]] = (required[gaps[anchors].argmin(axis=1), None], (1, 0, 0))
            apart = np.abs(np.arange(len(loop))[:, None] - anchors)
            onto[loop] = loop[anchors[np.minimum(apart, len(loop) - apart).argmin(axis=1)]]
    a, b, c = onto[triangles].T
    triangles = np.c_[a, b, c][(a != b) & (b != c) & (c != a)]
    copies = distinct_rows(np.sort(triangles, axis=1))[1]
    triangles = triangles[np.bincount(copies)[copies] == 1]  # merging may fold one triangle onto another
    used, numbers = compact(triangles, len(flat))
    return _Patch(numbers[triangles], corners[used], weights[used])


def _without_repeated_edges(charts: list[Chart], patches: list[_Patch]) -> list[_Patch]:
    """Split the edges that more than two triangles would share once the seams are closed.

    The two sides of a seam are meshed separately, so both may join the same two of its vertices by an inner edge.
    This happens where a coarse mesh meets a tight bend in a seam, as in the mouth.
    """
    for _ in range(SPLIT_ROUNDS):
        edges = edges_of(_welded_triangles(charts, patches)).reshape(-1, 2)
        numbers = distinct_rows(edges)[1]
        repeated = (np.bincount(numbers)[numbers] > 2) | (edges[:, 0] == edges[:, 1])
        marks = np.split(repeated, np.cumsum([patch.triangles.size for patch in patches])[:-1])
        patches = list(map(_split_inner_edges, charts, patches, marks))
    return patches


def _welded_triangles(charts: list[Chart], patches: list[_Patch]) -> Array:
    """(T, 3) the triangles of all patches, where the copies of a vertex on a seam have one number."""
    triangles = []
    start = max(chart.sites.max() for chart in charts) + 1
    for chart, patch in zip(charts, patches, strict=True):
        kept = (patch.corners == patch.corners[:, :1]).all(axis=1)
        sites = np.where(kept, chart.sites[patch.corners[:, 0]], start + np.arange(len(kept)))
        triangles.append(sites[patch.triangles])
        start += len(kept)
    return np.vstack(triangles)


def _split_inner_edges(chart: Chart, patch: _Patch, marked: Array) -> _Patch:
    """Halve the `marked` (3T,) half-edges, except on the outline, which must match the chart across the seam."""
    if chart.tree is None or not marked.any():
        return patch
    triangles = integers(patch.triangles)
    inner = twins(triangles, bucket(triangles, len(patch.corners))) >= 0
    if not (marked & inner).any():
        return patch
    points = interpolate(chart.tree.positions, patch.corners, patch.weights)
    split = split_edges(points, triangles, np.arange(len(points)), (marked & inner).reshape(-1, 3))
    middles = chart.tree.closest(points[split.ends].mean(axis=1))
    return _Patch(
        split.triangles, np.vstack([patch.corners, middles.corners]), np.vstack([patch.weights, middles.weights])
    )


def _lifted(problem: Problem, charts: list[Chart], patches: list[_Patch]) -> Decimated:
    """Join the patches into one mesh on the source's surface."""
    starts = np.cumsum([0, *(len(patch.corners) for patch in patches)])
    triangles = np.vstack([patch.triangles + start for patch, start in zip(patches, starts, strict=False)])
    corners = np.vstack([chart.vertices[patch.corners] for chart, patch in zip(charts, patches, strict=True)])
    weights = np.vstack([patch.weights for patch in patches])
    firsts, numbers = distinct_rows(corners, weights)  # this closes the cuts that were made only for flattening
    corners, weights = corners[firsts], weights[firsts]
    positions, values = (interpolate(array, corners, weights) for array in (problem.positions, problem.values))
    values[:, :U] = normalised(values[:, :U])
    sites = distinct_rows(positions, interpolate(problem.motion, corners, weights).round(3))[1]
    return Decimated(positions, numbers[triangles], values, problem.groups[corners[:, 0]], sites, corners, weights)


def _trimmed(problem: Problem, mesh: Decimated, target: int) -> Decimated:
    """Collapse edges to remove the triangles that the search left above `target`."""
    nearest = mesh.nearest()
    if len(mesh.triangles) > 1.25 * target:
        warn(f"the seams kept remesh from going below {len(mesh.triangles):,} triangles; edge collapses did the rest")
    copied = {name: getattr(problem, name)[nearest] for name in ("weights", "groups", "labels", "locked")}
    copied["contrast"] = None if problem.contrast is None else problem.contrast[nearest]
    motion = interpolate(problem.motion, mesh.corners, mesh.weights)
    small = replace(
        problem, positions=mesh.positions, triangles=mesh.triangles, values=mesh.values, motion=motion, **copied
    )
    (result,) = decimate(small, [target], polish=False)
    origin = result.nearest()
    return replace(result, corners=mesh.corners[origin], weights=mesh.weights[origin], matches=None)
