"""The FaceMap paper's remeshing (section 6.1, after Alliez et al. 2002).

Each UV chart is relaxed by SLIM, meshed anew in the plane by Mmg to a
sizing field, and lifted back. The charts' outlines keep a common choice of the source's vertices,
so their seams stay closed.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, needs_extra, warn
from mien.geometry.adjacency import border_edges
from mien.geometry.charts import Chart, flat_charts
from mien.geometry.decimate import Decimated, Problem, decimate
from mien.geometry.decimate.mesh import U
from mien.geometry.measure import areas, interpolate, normalised
from mien.geometry.weld import compact, distinct_rows

with needs_extra("remesh"):
    from mmgpy._mmgpy import MmgMesh2D

SEARCHES = 8
MAX_TRIANGLES = 300_000


def remesh(problem: Problem, sizing: Array, targets: Sequence[int]) -> Iterator[Decimated]:
    """A new mesh for each target, with edge lengths in proportion to `sizing` (V,)."""
    if len(problem.triangles) > MAX_TRIANGLES:
        raise InputError(f"has over {MAX_TRIANGLES:,} triangles, the limit for remesh; use the collapse method")
    charts = flat_charts(problem)
    density = (areas(problem.positions, problem.triangles) / sizing[problem.triangles].mean(axis=1) ** 2).sum()
    for target in targets:
        scale, tried = np.sqrt(density / (0.433 * target)), []
        for _ in range(SEARCHES):
            tried.append(_mesh_all(problem, charts, scale * sizing))
            if 0.995 * target <= (count := len(tried[-1].triangles)) <= 1.02 * target:
                break
            scale *= np.sqrt(count / (1.005 * target))
        enough = [mesh for mesh in tried if len(mesh.triangles) >= 0.995 * target]
        best = min(enough, key=lambda m: len(m.triangles)) if enough else max(tried, key=lambda m: len(m.triangles))
        yield _trimmed(problem, best, target) if len(best.triangles) > target else best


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


def _mesh_chart(chart: Chart, lengths: Array, kept: Array) -> tuple[Array, Array, Array]:
    """New triangles, and each new vertex's corners and weights in the chart."""
    if chart.tree is None:
        return (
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
    # Mmg may leave further vertices on the outline, which the chart across the seam would lack.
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
    return numbers[triangles], corners[used], weights[used]


def _mesh_all(problem: Problem, charts: list[Chart], lengths: Array) -> Decimated:
    kept, rows, start = _outline_sites(problem, charts, lengths), [], 0
    for chart in charts:
        triangles, corners, weights = _mesh_chart(chart, lengths, kept)
        rows.append((triangles + start, chart.vertices[corners], weights))
        start += len(corners)
    return _lifted(problem, *map(np.vstack, zip(*rows, strict=True)))


def _lifted(problem: Problem, triangles: Array, corners: Array, weights: Array) -> Decimated:
    firsts, numbers = distinct_rows(corners, weights)  # cuts that only the flattening needed close again
    corners, weights = corners[firsts], weights[firsts]
    positions, values = (interpolate(array, corners, weights) for array in (problem.positions, problem.values))
    values[:, :U] = normalised(values[:, :U])
    sites = distinct_rows(positions, interpolate(problem.motion, corners, weights).round(3))[1]
    return Decimated(positions, numbers[triangles], values, problem.groups[corners[:, 0]], sites, corners, weights)


def _trimmed(problem: Problem, mesh: Decimated, target: int) -> Decimated:
    """Collapse the edges that the search left over."""
    nearest = mesh.nearest()
    if len(mesh.triangles) > 1.25 * target:
        warn(f"the seams let remesh reach only {len(mesh.triangles):,} triangles; edge collapses did the rest")
    copied = {name: getattr(problem, name)[nearest] for name in ("weights", "groups", "labels", "locked")}
    copied["contrast"] = None if problem.contrast is None else problem.contrast[nearest]
    motion = interpolate(problem.motion, mesh.corners, mesh.weights)
    small = replace(
        problem, positions=mesh.positions, triangles=mesh.triangles, values=mesh.values, motion=motion, **copied
    )
    (result,) = decimate(small, [target], polish=False)
    origin = result.nearest()
    return replace(result, corners=mesh.corners[origin], weights=mesh.weights[origin], matches=None)
