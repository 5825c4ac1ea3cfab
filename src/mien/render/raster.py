"""The rasteriser: which triangle each pixel sees, and where on it.

Edge functions are taken in homogeneous coordinates (Olano and Greer 1997), so barycentrics are
perspective-correct and triangles that cross the eye's plane need no clipping. Two triangles compute
their shared edge with exactly opposite signs, which leaves no cracks.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset.material import Material
from mien.geometry.measure import interpolate
from mien.geometry.vectors import Vector, cross, dot, row
from mien.render.texture import Materials, mip_level, pack_materials, sample
from mien.runtime.jit import helper, kernel, real, spread

_WIDE = 12  # pixels; in a narrower triangle, finding a row's ends costs more than trying every pixel
_LAYERS = 6  # the most blended surfaces that are drawn at a pixel; each costs one more pass
_FAINTEST = 1 / 255  # the lowest alpha that is drawn

Corners = tuple[int, int, int]  # a triangle's vertices


class Drawable(NamedTuple):
    """A mesh as the kernels take it; see `Surface` for the arrays."""

    triangles: Array
    pieces: Array
    uv: Array
    colours: Array
    materials: Materials


@dataclass(frozen=True, eq=False)
class Fragments:
    triangle: Array  # (H, W) int32; -1 where there is none
    weights: Array  # (H, W, 3) barycentric
    depth: Array  # (H, W); infinite where there is no triangle

    @property
    def covered(self) -> Array:
        return self.triangle >= 0

    def blend(self, values: Array, triangles: Array) -> Array:
        """(H, W, ...) per-vertex `values` at each pixel; zero where there is no triangle."""
        covered = self.covered
        result = np.zeros(covered.shape + values.shape[1:])
        result[covered] = interpolate(values, triangles[self.triangle[covered]], self.weights[covered])
        return result

    def spread(self, image: Array) -> Array:
        """`image` with each uncovered pixel taken from the nearest covered one, so that no mip-map shows a seam."""
        if not self.covered.any():
            return image
        gaps = (~self.covered).astype(np.uint8)
        _, nearest = cv2.distanceTransformWithLabels(gaps, cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
        return image[self.covered][nearest.astype(int) - 1]


def rasterise(
    clip: Array, mesh: Drawable, size: tuple[int, int], near: Array | float = -np.inf, far: Array | float = np.inf
) -> Fragments:
    """Draw vertices that are given as (V, 4) rows of x·w, y·w, w and depth, with x and y in pixels.

    Only what lies strictly between the depths `near` and `far` is drawn. Each is a number, or has one for each pixel.
    """
    shape = size[::-1]
    ids = np.full(shape, -1, np.int32)
    weights = np.zeros((*shape, 3), np.float32)
    depth = np.full(shape, far, float)
    nearest = np.broadcast_to(np.asarray(near, float), shape)
    # Each thread's band of rows tests every triangle, so more bands help only when pixels outnumber triangles.
    grain = max(32, min(len(mesh.triangles) // size[0], size[1] // 2))
    spread(_draw, size[1], clip, mesh, nearest, ids, weights, depth, grain=grain)
    if np.ndim(far) or far < np.inf:
        depth[ids < 0] = np.inf
    return Fragments(ids, weights, depth)


def _only(mesh: Drawable, marked: Array, cutoffs: Array) -> Drawable:
    """A copy of the mesh in which only the `marked` materials are drawn, with these alpha cutoffs."""
    records = mesh.materials.records.copy()
    records["cutoff"] = np.where(marked, cutoffs, np.inf)
    return mesh._replace(materials=mesh.materials._replace(records=records))


def with_solid_blends(opaque: Fragments, clip: Array, mesh: Drawable, reach: float) -> Fragments:
    """Add the solid parts of blended materials to the `opaque` fragments that `peel` returned.

    The result equals that of `rasterise` on the whole mesh. The arrays of `opaque` are overwritten.
    """
    records, depth = mesh.materials.records, np.minimum(opaque.depth, reach)
    blends, nearest = _only(mesh, records["blended"], records["cutoff"]), np.broadcast_to(-float(reach), depth.shape)
    spread(_draw, len(depth), clip, blends, nearest, opaque.triangle, opaque.weights, depth, grain=len(depth) // 2 + 1)
    return Fragments(opaque.triangle, opaque.weights, np.where(opaque.covered, depth, np.inf))


def peel(clip: Array, mesh: Drawable, size: tuple[int, int], reach: float) -> tuple[Fragments, list[Fragments]]:
    """Return the opaque fragments and the blended layers in front of them, nearest first.

    The method is depth peeling (Everitt 2001).
    """
    records = mesh.materials.records
    solids, blends = (
        _only(mesh, ~records["blended"], records["cutoff"]),
        _only(mesh, records["blended"], np.array(_FAINTEST)),
    )
    opaque = rasterise(clip, solids, size, -reach, reach)
    layers: list[Fragments] = []
    near: Array | float = -reach
    far = np.minimum(opaque.depth, reach) + 1e-12  # a decal that lies exactly on a surface shows, as in engines
    while len(layers) < _LAYERS and (layer := rasterise(clip, blends, size, near, far)).covered.any():
        layers.append(layer)
        near = layer.depth
    return opaque, layers


def rasterise_uv(uv: Array, triangles: Array, size: tuple[int, int]) -> Fragments:
    """Which triangle owns each texel. A triangle outside the unit square counts as in a repeating texture."""
    corners = uv[triangles]
    corners = (corners - np.floor(corners.mean(axis=1, keepdims=True))).reshape(-1, 2)
    clip = np.ascontiguousarray(np.c_[corners * size, np.ones(len(corners)), np.zeros(len(corners))])
    indices = np.arange(len(corners), dtype=np.int32).reshape(-1, 3)
    unused = np.zeros((0, 4))
    return rasterise(
        clip, Drawable(indices, np.zeros(len(indices), np.int32), unused, unused, pack_materials([Material()])), size
    )


@helper
def _span(a: float, b: float, c: float, first: int, last: int) -> tuple[int, int]:
    """The range of pixels, within `first` to `last`, whose centres lie between the least and greatest of a, b and c."""
    low, high = max(min(a, b, c) - 0.500001, first), min(max(a, b, c) - 0.499999, last - 1.0)
    return (math.ceil(low), math.floor(high) + 1) if low <= high else (0, 0)


@helper
def _inside(slope: float, offset: float, first: int, last: int) -> tuple[int, int]:
    """Narrow a row to the pixels at which `slope` · x + `offset` is positive, with one to spare for rounding."""
    crossing = -offset / slope
    if slope > 0 and crossing > first + 1:
        return int(min(crossing - 1, last)), last
    if slope < 0 and crossing < last - 2:
        return first, int(max(crossing + 2, first))
    return first, last


@helper
def uv_at(uv: Array, corners: Corners, at: Vector) -> tuple[float, float]:
    """The texture coordinates at a barycentric point of a triangle."""
    i, j, k = corners
    return dot(at, (uv[i, 0], uv[j, 0], uv[k, 0])), dot(at, (uv[i, 1], uv[j, 1], uv[k, 1]))


@helper
def is_hole(mesh: Drawable, t: int, at: Vector, level: float) -> bool:
    """Whether a mask cuts away this barycentric point of triangle `t`, at a mip level."""
    triangles, pieces, uv, colours, materials = mesh
    i, j, k = triangles[t, 0], triangles[t, 1], triangles[t, 2]
    u, v = uv_at(uv, (i, j, k), at)
    alpha = dot(at, (colours[i, 3], colours[j, 3], colours[k, 3])) * sample(materials, pieces[t], u, v, level)[3]
    return alpha < materials.records[pieces[t]].cutoff


@kernel
def _draw(
    first: int, last: int, clip: Array, mesh: Drawable, nearest: Array, ids: Array, weights: Array, depths: Array
) -> None:
    triangles, pieces, uv, colours, materials = mesh
    for t in range(len(triangles)):
        if materials.records[pieces[t]].cutoff == np.inf:
            continue
        i, j, k = triangles[t, 0], triangles[t, 1], triangles[t, 2]
        a, b, c = row(clip, i), row(clip, j), row(clip, k)
        top, bottom, left, right = first, last, 0, ids.shape[1]
        if min(a[2], b[2], c[2]) > 0:
            top, bottom = _span(a[1] / a[2], b[1] / b[2], c[1] / c[2], top, bottom)
            if top >= bottom:
                continue
            left, right = _span(a[0] / a[2], b[0] / b[2], c[0] / c[2], left, right)
        if left >= right or max(a[2], b[2], c[2]) <= 0:
            continue
        edge_a, edge_b, edge_c = cross(b, c), cross(c, a), cross(a, b)
        material = materials.records[pieces[t]]
        winding = dot(a, edge_a)  # negative for a front face, because y points down
        if winding == 0 or (winding > 0 and not material.two_sided):
            continue
        masked = material.cutoff > 0  # without a cutoff, the mesh need not have any colours
        if masked:
            masked = material.least_alpha * min(colours[i, 3], colours[j, 3], colours[k, 3]) < material.cutoff
        level = mip_level(materials, pieces[t], clip, uv, i, j, k) if masked else 0.0
        for y in range(top, bottom):
            start, stop = left, right
            if right - left > _WIDE:
                for edge in (edge_a, edge_b, edge_c):
                    start, stop = _inside(edge[0] * winding, (edge[1] * (y + 0.5) + edge[2]) * winding, start, stop)
            for x in range(start, stop):
                pixel = (x + 0.5, y + 0.5, 1.0)
                p, q, r = dot(edge_a, pixel) * winding, dot(edge_b, pixel) * winding, dot(edge_c, pixel) * winding
                if min(p, q, r) < 0:
                    continue
                share = 1 / (p + q + r)
                p, q, r = p * share, q * share, r * share
                # Rounded, so that of two copies of a triangle the first always wins.
                depth = real(np.float32(p * clip[i, 3] + q * clip[j, 3] + r * clip[k, 3]))
                if not nearest[y, x] < depth < depths[y, x]:
                    continue
                if masked and is_hole(mesh, t, (p, q, r), level):
                    continue
                ids[y, x], depths[y, x] = t, depth
                weights[y, x, 0], weights[y, x, 1], weights[y, x, 2] = p, q, r
