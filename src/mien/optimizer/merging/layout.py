"""Lays the UV charts of several pieces out in one atlas.

A chart keeps the shape that it has in its own texture, and is only stretched along u and v. So it needs no new seams,
its tangents stay right, and a chart that tiles is unrolled. Its size follows its size on screen and its saliency.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from mien.arrays import Array
from mien.geometry.adjacency import components
from mien.geometry.atlas import pack
from mien.geometry.measure import areas, lengths, signed_areas, sum_at
from mien.geometry.weld import distinct_rows
from mien.io.images import image_size
from mien.optimizer.merging.layers import Look

TEXELS = 2.0  # along one pixel of the screen, on a chart of average importance; more are sharper and take more memory
LEAST, MOST = 0.5, 2.0  # the bounds on a chart's sharpness against that average
LARGEST = 2048  # about the longest side of an atlas
PADDING = 2  # texels round each chart, so that neither bilinear sampling nor the first mip-map mixes two
_FILL = 0.6  # about the share of an atlas that packing covers
_WINDING = 5  # the most that a chart's side measures, over its size in the world; it bounds charts without area
_CORNERS = 0.5 * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])


@dataclass(frozen=True, eq=False)
class Piece:
    look: Look
    positions: Array  # (V, 3) in the world
    importance: Array  # (V,) of a unit of area


@dataclass(frozen=True, eq=False)
class Layout:
    uv: list[Array]  # (V, 2) for each piece
    owners: Array  # (H, W) the piece that each texel belongs to, or is nearest to
    covered: Array  # (H, W) False in the gutters

    @property
    def size(self) -> tuple[int, int]:
        return self.owners.shape[1], self.owners.shape[0]


@dataclass(frozen=True, eq=False)
class _Charts:
    labels: Array  # (V,) each vertex's chart
    uv: Array  # (V, 2) in texels of the piece's sharpest image
    spans: Array  # (C, 2) the length on the surface of a step along u, and along v
    areas: Array  # (C,) on the surface
    importance: Array  # (C,)


def laid_out(pieces: Sequence[Piece], pixel: float) -> Layout:
    """`pixel` is the length of a pixel of the screen. At 0, the textures keep as many texels as fit."""
    charts = list(map(_charts, pieces))
    surface, importance = (np.concatenate([getattr(own, key) for own in charts]) for key in ("areas", "importance"))
    sharpness = np.clip((importance / np.average(importance, weights=surface)) ** 0.25, LEAST, MOST)
    members = [np.flatnonzero(own.labels == k) for own in charts for k in range(len(own.areas))]
    owner = [k for k, own in enumerate(charts) for _ in own.areas]
    points = [charts[k].uv[own] - charts[k].uv[own].min(axis=0) for k, own in zip(owner, members, strict=True)]
    extents = np.array([own.max(axis=0) for own in points])
    across = np.array([np.ptp(pieces[k].positions[own], axis=0).max() for k, own in zip(owner, members, strict=True)])
    spans = np.minimum(np.vstack([own.spans for own in charts]), _WINDING * across[:, None] / (extents + 1e-9))
    scales = _scales(spans * sharpness[:, None], extents, pixel)
    points = [own * scale for own, scale in zip(points, scales, strict=True)]
    outlines = [cv2.convexHull((own[:, None] + _CORNERS).reshape(-1, 2).astype(np.float32))[:, 0] for own in points]
    places = pack([outline.astype(float) for outline in outlines], PADDING)
    outlines = [outline * scale + shift for outline, (scale, shift) in zip(outlines, places, strict=True)]
    low, high = np.vstack(outlines).min(axis=0) - PADDING, np.vstack(outlines).max(axis=0) + PADDING
    size = np.exp2(np.round(np.log2(high - low))).astype(int)
    uv, owners = [np.zeros_like(own.uv) for own in charts], np.full(size[::-1], -1, np.int32)
    for k, vertices, own, outline, (scale, shift) in zip(owner, members, points, outlines, places, strict=True):
        uv[k][vertices] = (own * scale + shift - low) / (high - low)
        cv2.fillConvexPoly(owners, ((outline - low) / (high - low) * size).astype(np.int32), k)
    nearest = ndimage.distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
    return Layout(uv, owners[tuple(nearest)], owners >= 0)


def _scales(wanted: Array, extents: Array, pixel: float) -> Array:
    """(C, 2) new texels for each old one: never more than 1, and so few that the charts fit the largest atlas."""
    density = TEXELS / pixel if pixel else 16 * LARGEST / ((wanted * extents).max() or 1)
    while True:
        scales = np.minimum(wanted * density, 1)
        sides = scales * extents
        if sides.max() <= LARGEST and sides.prod(axis=1).sum() <= _FILL * LARGEST**2:
            return scales
        density *= 0.9


def _charts(piece: Piece) -> _Charts:
    part, count = piece.look.part, len(piece.positions)
    layers = [layer for name in ("normal", *piece.look.layers) if (layer := piece.look.layers[name]).texture]
    if not layers:  # one chart, which is a point
        area = areas(piece.positions, part.triangles).sum(keepdims=True) + 1e-30
        return _Charts(np.zeros(count, int), np.zeros((count, 2)), np.ones((1, 2)), area, piece.importance.mean()[None])
    mapped = [layer.uv(part) * image_size(layer.texture.image or b"") for layer in layers if layer.texture]
    flat = [np.abs(signed_areas(own[part.triangles])).sum() for own in mapped]
    # The normal map leads, since its directions depend on its UVs, unless those have next to no area.
    lead = next(k for k, own in enumerate(flat) if own >= 1e-4 * max(flat))
    uv = mapped[lead] * np.sqrt(max(flat) / flat[lead] if flat[lead] else 1)
    sites = distinct_rows(piece.positions, *mapped)[1]
    labels = np.unique(components(sites[part.triangles], count)[sites], return_inverse=True)[1]
    edges, steps = (own[part.triangles[:, 1:]] - own[part.triangles[:, :1]] for own in (piece.positions, uv))
    # These are the surface's derivatives along u and v, each times twice the triangle's area in the texture.
    along = [lengths(edges[:, 0] * steps[:, 1, k, None] - edges[:, 1] * steps[:, 0, k, None]) for k in (1, 0)]
    area, doubled = areas(piece.positions, part.triangles), 2 * np.abs(signed_areas(uv[part.triangles]))
    columns = np.c_[*along, doubled, area, area * piece.importance[part.triangles].mean(axis=1)]
    sums = sum_at(labels[part.triangles[:, :1]], columns, labels.max() + 1) + 1e-30
    return _Charts(labels, uv, sums[:, :2] / sums[:, 2:3], sums[:, 3], sums[:, 4] / sums[:, 3])
