"""Finds the texels that a ball covers, in a texture whose UV islands may be mirrored, overlap or touch."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from mien.arrays import Array
from mien.geometry.adjacency import components
from mien.geometry.measure import lengths, signed_areas
from mien.geometry.weld import distinct_rows
from mien.render import Fragments, rasterise_uv
from mien.study.stimuli.head import RADIUS

# A box lies on this grid and has this margin, so that its JPEG blocks and its mip-maps are those of the whole image.
GRID, MARGIN = 64, 32
GUTTER = 8  # texels past an island's edge that are repainted with it
MOST_TEXELS = 8192**2  # the limit for one box; only a tiled detail texture exceeds it
SAMPLES = np.vstack([np.full(3, 1 / 3), 0.1 + 0.7 * np.eye(3)])  # barycentric points at which overlap is tested
BLEEDS = (2, 4, 8)  # texels over which the first mip-maps mix islands


class Footprint(NamedTuple):
    """Triangles that lie together in the texture, and can share one copy of it."""

    triangles: Array
    box: Array  # left, top, right, bottom
    weights: Array  # (H, W) the blend weight of the distorted texture in the box
    texel: Array  # (2,) a texel's width and height on the surface


def footprints(flat: Array, offsets: Array) -> Iterator[Footprint]:
    """Yield the footprints of triangles, given in texels (T, 3, 2) and as offsets from the ball's centre (T, 3, 3).

    Triangles whose texels are so large that they would reach out of the ball are left out.
    """
    mapped = np.flatnonzero(np.abs(signed_areas(flat)) > 1e-9)
    for group in _groups(flat[mapped]):
        left = mapped[group]
        while len(left):
            low = np.floor((flat[left].min(axis=(0, 1)) - MARGIN) / GRID)
            high = np.ceil((flat[left].max(axis=(0, 1)) + MARGIN) / GRID)
            texel = _texel_size(flat[left], offsets[left])
            if (high - low).prod() * GRID**2 > MOST_TEXELS or not 0 < texel.min() <= texel.max() < RADIUS / 2:
                break
            box = (np.r_[low, high] * GRID).astype(np.int32)
            chosen = left[~_covered(flat[left], offsets[left], box, texel)]
            while len(clashing := _clashing(flat[chosen], offsets[chosen], box, texel)):
                chosen = np.delete(chosen, clashing)
            if (weights := _weights(flat[chosen], offsets[chosen], box, texel)).any():
                yield Footprint(chosen, box, weights, texel)
            left = np.setdiff1d(left, chosen)


def falloff(distance: Array) -> Array:
    """1 out to half the radius, then Wendland's function down to 0 at the radius."""
    t = np.clip(2 * distance / RADIUS - 1, 0, 1)
    return (1 - t) ** 4 * (4 * t + 1)


def _groups(flat: Array) -> list[Array]:
    """Group the triangles (T, 3, 2) that lie close together in the texture and have the same winding there."""
    if not len(flat):
        return []
    mirrored = signed_areas(flat) < 0
    firsts, corners = distinct_rows(flat.reshape(-1, 2), np.repeat(mirrored, 3))
    leaders, islands = distinct_rows(components(corners.reshape(-1, 3), len(firsts))[corners[::3]])
    low, high = np.full((len(leaders), 2), np.inf), np.full((len(leaders), 2), -np.inf)
    np.minimum.at(low, islands, flat.min(axis=1))
    np.maximum.at(high, islands, flat.max(axis=1))
    close = (low[:, None] < high + 2 * MARGIN).all(axis=2)
    count, groups = connected_components(close & close.T & (mirrored[leaders, None] == mirrored[leaders]))
    return [np.flatnonzero(groups[islands] == k) for k in range(count)]


def _texel_size(flat: Array, corners: Array) -> Array:
    """Return a texel's size on the surface. It is an area-weighted median, to ignore a few stretched triangles."""
    edges = corners[:, 1:] - corners[:, :1]
    steps = lengths(np.linalg.solve(flat[:, 1:] - flat[:, :1], edges))
    sizes = lengths(np.cross(edges[:, 0], edges[:, 1])) + 1e-30
    return np.quantile(steps, 0.5, axis=0, weights=sizes, method="inverted_cdf")


def drawn_in(flat: Array, box: Array) -> Fragments:
    """Which of the triangles (T, 3, 2) owns each texel of a box."""
    size = box[2:] - box[:2]
    uv = (flat - box[:2]) / size
    middles = uv.mean(axis=1)
    uv[((middles < 0) | (middles >= 1)).any(axis=1)] = 0  # the rasteriser would wrap these into the box
    return rasterise_uv(uv.reshape(-1, 2), np.arange(3 * len(uv)).reshape(-1, 3), (int(size[0]), int(size[1])))


def _covered(flat: Array, corners: Array, box: Array, texel: Array) -> Array:
    """(T,) marks the triangles whose texels are taken by a triangle from elsewhere on the surface.

    It never marks all.
    """
    drawn = drawn_in(flat, box)
    column, line = np.moveaxis((SAMPLES @ flat - box[:2]).astype(int), -1, 0)
    owners = drawn.triangle[line, column]
    found = np.einsum("tsk,tskc->tsc", drawn.weights[line, column], corners[owners])
    other = (owners >= 0) & (owners < np.arange(len(flat))[:, None])
    return (other & (lengths(found - SAMPLES @ corners) > 4 * texel.max())).any(axis=1)


def _clashing(flat: Array, offsets: Array, box: Array, texel: Array) -> Array:
    """Find pairs of triangles that share texels, or nearly do, but need different weights there. Return the later one
    of each pair.

    This finds the slight overlaps that `_covered` misses, but only two triangles for each texel in one call.
    """
    order = np.arange(len(flat))
    views = [(drawn_in(flat[turn], box), turn) for turn in (order, order[::-1])]
    owners = [np.where(drawn.covered, turn[drawn.triangle], -1).ravel() for drawn, turn in views]
    points = [_points(drawn, offsets[turn]).reshape(-1, 3) for drawn, turn in views]
    here, found = np.flatnonzero(owners[0] >= 0), []
    width = box[2] - box[0]
    for view, reach, way in [(1, 0, 0), *product([0], BLEEDS, (1, width - 1, width, width + 1))]:
        step = reach * way
        a, b = owners[0][here], owners[view][here + step]
        pairs = np.flatnonzero((b >= 0) & (a != b))
        p, q = points[0][here[pairs]], points[view][here[pairs] + step]
        apart = lengths(p - q) > (4 + 3 * reach) * texel.max()
        found.append(np.maximum(a, b)[pairs[apart & (np.abs(falloff(lengths(p)) - falloff(lengths(q))) > 0.01)]])
    return np.unique(np.concatenate(found))


def _points(drawn: Fragments, corners: Array) -> Array:
    return drawn.blend(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3))


def _weights(flat: Array, offsets: Array, box: Array, texel: Array) -> Array:
    """The blend's weights in a box, for triangles whose corners lie at `offsets` from the ball's centre."""
    drawn = drawn_in(flat, box)
    distance = lengths(_points(drawn, offsets))
    within = drawn.covered & (distance < RADIUS - np.hypot(*texel))  # filtering spreads a texel that far
    weights = drawn.spread(np.where(within, falloff(distance), 0).astype(np.float32))
    # For example where the corners of two islands touch.
    foreign = drawn.covered & (distance > RADIUS + GUTTER * texel.max())
    return weights * (_grown(drawn.covered, GUTTER) & ~_grown(foreign, BLEEDS[1]))


def _grown(mask: Array, texels: int) -> Array:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * texels + 1,) * 2, np.uint8)) > 0
