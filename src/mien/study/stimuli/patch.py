"""Cuts the mesh in and around one ball out as a refined patch, and turns a distorted patch into a `Change`."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from mien.arrays import Array
from mien.asset.tangents import perpendicular
from mien.geometry.adjacency import components
from mien.geometry.decimate.mesh import WELD
from mien.geometry.measure import lengths, normalised, vertex_normals
from mien.geometry.refine import edge_lengths, split_edges
from mien.geometry.weld import compact, distinct_rows
from mien.study.stimuli.change import Change, Edit
from mien.study.stimuli.head import MM, RADIUS, SourceHead, bounding_balls

LONGEST_EDGE = 2.2 * MM  # which makes the mean edge about as long as on the study's scans


@dataclass(frozen=True, eq=False)
class Patch:
    centre: Array  # (3,)
    points: Array  # (V, 3) in the face's frame
    attributes: dict[str, Array]  # (V, K) in the parts' own space; zero where a vertex's part lacks one
    pieces: Array  # (V,)
    sites: Array  # (V,) consecutive numbers from 0; vertices at the same position share one, and move together
    origins: Array  # (V,) each vertex's number in its part, or -1 if it is new or changed
    triangles: Array  # (T, 3)
    parents: Array  # (T,) the surface's triangle that each one lies in, or -1
    replaces: Array  # the surface's triangles that the patch replaces

    def site_points(self) -> Array:
        points = np.zeros((self.sites.max() + 1, 3))
        points[self.sites] = self.points
        return points

    def site_normals(self, points: Array) -> Array:
        """(S, 3) the normals that the mesh would have if its sites lay at `points`."""
        return vertex_normals(points, self.sites[self.triangles])

    def inner(self) -> Array:
        """(S,) the sites whose triangles lie wholly in the ball. Only these may change."""
        corners, outside = self.sites[self.triangles], lengths(self.site_points() - self.centre) >= RADIUS
        inner = ~outside
        inner[corners[outside[corners].any(axis=1)]] = False
        return inner


def cut_patch(head: SourceHead, centre: Array) -> Patch:
    """Return the triangles that reach into the ball and their neighbours, split finely enough to show a distortion."""
    surface, touching = head.surface, head.near(centre, RADIUS)
    reach = lengths(surface.positions[surface.triangles[touching]] - centre).max(initial=0)
    around = np.flatnonzero(head.near(centre, reach + 2 * WELD))
    used, numbers = compact(surface.triangles[around], len(surface.positions))
    corners = _sites(surface.positions[used])[numbers[surface.triangles[around]]]
    chosen = around[np.isin(corners, corners[touching[around]]).any(axis=1)]
    used, numbers = compact(surface.triangles[chosen], len(surface.positions))
    points, pieces = surface.positions[used], np.searchsorted(surface.starts, used, "right") - 1
    origins, attributes = used - surface.starts[pieces], dict[str, Array]()
    for piece in np.unique(pieces):
        for name, values in head.source.parts[piece].attributes.items():
            table = attributes.setdefault(name, np.zeros((len(used), 4)))
            table[pieces == piece, : values.shape[1]] = values[origins[pieces == piece]]
    triangles = numbers[surface.triangles[chosen]]
    patch = Patch(centre, points, attributes, pieces, _sites(points), origins, triangles, chosen, chosen)
    return _refined(patch, touching)


def _sites(points: Array) -> Array:
    """Number the distinct positions.

    Points that nearly meet are merged, as exporters round a seam's two sides differently.
    """
    firsts, equal = distinct_rows(points)
    pairs = KDTree(points[firsts]).query_pairs(WELD, output_type="ndarray")
    return distinct_rows(components(pairs[:, [0, 1, 1]], len(firsts))[equal])[1]


def _refined(patch: Patch, touching: Array) -> Patch:
    while True:
        middles, reach = bounding_balls(patch.points[patch.triangles])
        within = touching[patch.parents] & (lengths(middles - patch.centre) < RADIUS + reach)
        sizes = edge_lengths(patch.points, patch.triangles)
        # Only edges near a triangle's longest, so that slivers are not cut across.
        marked = within[:, None] & (sizes > np.maximum(LONGEST_EDGE, 0.7 * sizes.max(axis=1, keepdims=True)))
        if not marked.any():
            return patch
        split = split_edges(patch.points, patch.triangles, patch.sites, marked)
        points, *tables = (
            np.vstack([v, v[split.ends].mean(axis=1)]) for v in (patch.points, *patch.attributes.values())
        )
        patch = replace(
            patch,
            points=points,
            attributes=dict(zip(patch.attributes, tables, strict=True)),
            pieces=np.r_[patch.pieces, patch.pieces[split.ends[:, 0]]],
            sites=split.sites,
            origins=np.r_[patch.origins, np.full(len(split.ends), -1)],
            triangles=split.triangles,
            parents=patch.parents[split.parents],
        )


def moved(head: SourceHead, patch: Patch, free: Array, points: Array, normals: Array) -> Patch:
    """Return the patch with its `free` (V,) vertices moved to `points`, clamped to the ball, and given `normals`."""
    offsets = points - patch.centre
    points = patch.centre + offsets * np.minimum(1, 0.999 * RADIUS / np.maximum(lengths(offsets), 1e-9))[:, None]
    to_part = np.linalg.inv(head.from_world[:3, :3]).T
    origin = head.source.document["nodes"][0].get("translation", 0)
    positions, own = patch.attributes["POSITION"].copy(), patch.attributes["NORMAL"].copy()
    positions[free, :3] = (points[free] - head.from_world[:3, 3]) @ to_part - origin
    own[free, :3] = normalised(normals[free] @ to_part)
    attributes = patch.attributes | {"POSITION": positions, "NORMAL": own}
    points = np.where(free[:, None], points, patch.points)
    return replace(patch, points=points, attributes=attributes, origins=np.where(free, -1, patch.origins))


def change_of(head: SourceHead, patch: Patch) -> Change:
    """Return the patch as a change, leaving out the triangles that the source already has."""
    edits, owners = [], patch.pieces[patch.triangles[:, 0]]
    same: Array = (patch.origins[patch.triangles].min(axis=1) >= 0) & (patch.parents >= 0)
    removed = np.setdiff1d(patch.replaces, patch.parents[same])
    for piece in map(int, np.unique(owners[~same])):
        part, triangles = head.source.parts[piece], patch.triangles[~same & (owners == piece)]
        new, numbers = compact(triangles[patch.origins[triangles] < 0], len(patch.points))
        numbers = np.where(patch.origins < 0, len(part.positions) + numbers, patch.origins).astype(np.int32)
        vertices = {name: patch.attributes[name][new, : v.shape[1]] for name, v in part.attributes.items()}
        normals = vertices["NORMAL"]
        vertices["NORMAL"] = normalised(np.where(lengths(normals)[:, None] > 0, normals, (0, 0, 1)))
        if (tangents := vertices.get("TANGENT")) is not None:
            along = perpendicular(tangents[:, :3], vertices["NORMAL"])
            vertices["TANGENT"] = np.c_[along, np.where(tangents[:, 3] < 0, -1, 1)]
        own = removed[head.surface.pieces[removed] == piece] - head.first_triangles[piece]
        edits.append(Edit(piece, own, numbers[triangles], {k: v.astype(np.float32) for k, v in vertices.items()}))
    return Change(edits=tuple(edits))
