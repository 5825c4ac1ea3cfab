"""The distortion that removes vertices: edges collapse, and what is left gets a Delaunay triangulation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from mien.arrays import Array
from mien.geometry.decimate import Decimated, Problem, collapse_towards
from mien.geometry.decimate.mesh import WELD
from mien.geometry.delaunay import delaunay
from mien.geometry.measure import interpolate, signed_areas
from mien.geometry.weld import distinct_rows
from mien.study.stimuli.ball import LEAST_MOVE, Ball, facing_of
from mien.study.stimuli.change import Change
from mien.study.stimuli.patch import Patch, change_of, moved

KEPT = {1: 0.1, 2: 0.0}  # for each level, the share of the inner vertices that is kept
UV_WEIGHT = 0.1  # relative to a weight of 1 for position; enough to keep the texture from sliding


def simplify(ball: Ball, levels: Sequence[int]) -> list[Change]:
    """A change for each level."""
    patch, free = ball.patch, ball.free[ball.patch.sites]
    loose = free[patch.triangles].max(axis=1)
    if not loose.any() or _is_plane(ball, loose):
        return [Change() for _ in levels]
    problem, changes = _problem(ball, loose, free), []
    own = len(np.unique(patch.sites[free & (patch.origins >= 0)]))  # refining must not add to what is kept
    for level in levels:
        kept = max(round(KEPT[level] * own), 1 if KEPT[level] else 0)
        mesh = collapse_towards(problem, max(int(loose.sum() - 2 * (ball.free.sum() - kept)), 1))
        changes.append(change_of(ball.head, _with_mesh(ball, mesh, loose)))
    return changes


def _is_plane(ball: Ball, triangles: Array) -> bool:
    points = ball.patch.points[np.unique(ball.patch.triangles[triangles])]
    offsets = points - points.mean(axis=0)
    return bool(np.abs(offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, 0]).max() < LEAST_MOVE)


def _uv(ball: Ball, patch: Patch) -> Array:
    """(V, 2) the UVs that the colour texture reads; zero for a part without any."""
    uv = np.zeros((len(patch.points), 2))
    for piece in np.unique(patch.pieces):
        if (name := ball.head.surface.materials[piece].uv_name) in patch.attributes:
            uv[patch.pieces == piece] = patch.attributes[name][patch.pieces == piece, :2]
    return uv


def _layout(ball: Ball, patch: Patch) -> Array:
    """(V, 3) where to triangulate: in UV space as the paper does, or on the surface for a part without UVs."""
    uv = _uv(ball, patch)
    mapped = patch.pieces[patch.triangles[signed_areas(uv[patch.triangles]) != 0, 0]]
    return np.where(np.isin(patch.pieces, mapped)[:, None], np.pad(uv, ((0, 0), (0, 1))), patch.points)


def _problem(ball: Ball, loose: Array, free: Array) -> Problem:
    patch, uv = ball.patch, _uv(ball, ball.patch)
    seams = [values for name, values in patch.attributes.items() if name.startswith(("TEXCOORD_", "COLOR_"))]
    return Problem(
        positions=ball.points[patch.sites],
        triangles=patch.triangles[loose],
        values=np.c_[ball.normals, uv].astype(np.float32),
        weights=np.tile(np.array([1, 1e-4, 1e-4, 1e-4, UV_WEIGHT, UV_WEIGHT], np.float32), (len(uv), 1)),
        groups=patch.pieces.astype(np.int32),
        labels=distinct_rows(patch.pieces, *seams)[1],
        locked=~free,
        motion=np.zeros((len(uv), 0), np.float32),
        seamed=5,
        copies=np.ones(len(ball.head.source.parts), int),
    )


def _with_mesh(ball: Ball, mesh: Decimated, loose: Array) -> Patch:
    """The patch with `mesh` in place of its `loose` triangles."""
    patch, count = ball.patch, len(ball.points)
    vertices = np.zeros(count, int)  # one at each site
    vertices[patch.sites] = np.arange(len(patch.sites))
    # A vertex that ends up on a fixed site takes that site's exact position, so no crack opens.
    distance, landed = KDTree(ball.points).query(mesh.positions)
    held = (distance < 4 * WELD) & ~ball.free[landed]
    sites = landed.copy()
    sites[~held] = count + distinct_rows(mesh.sites[~held])[1]
    nearest = mesh.nearest()
    new = (patch.sites[nearest] != sites) | (mesh.weights.max(axis=1) < 1)
    added = {name: interpolate(v, mesh.corners[new], mesh.weights[new]) for name, v in patch.attributes.items()}
    added["POSITION"] = patch.attributes["POSITION"][vertices[landed[new]]]  # free ones are moved below
    made = np.where(new, len(patch.sites) + np.cumsum(new) - 1, nearest)[mesh.triangles]
    stay = patch.triangles[~loose]
    result = replace(
        patch,
        points=np.vstack([patch.points, mesh.positions[new]]),
        attributes={name: np.vstack([values, added[name]]) for name, values in patch.attributes.items()},
        pieces=np.r_[patch.pieces, mesh.groups[new]],
        sites=np.r_[patch.sites, sites[new]],
        origins=np.r_[patch.origins, np.full(new.sum(), -1)],
        triangles=np.vstack([stay, made]),
        parents=np.r_[patch.parents[~loose], np.full(len(made), -1)],
    )
    made = delaunay(_layout(ball, result), result.points, made, result.sites, stay)
    result = replace(result, triangles=np.vstack([stay, made]))
    points = result.site_points()
    normals = result.site_normals(points)[result.sites]
    normals *= facing_of(np.vstack([ball.normals, mesh.values[new, :3]]), normals)
    changed = np.isin(np.arange(len(points)), sites) & np.r_[ball.inner, np.ones(len(points) - count, bool)]
    return moved(ball.head, result, changed[result.sites], points[result.sites], normals)
