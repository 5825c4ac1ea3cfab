"""Finds and packs UV islands.

An island is a chart together with all the charts that overlap it. It moves as a whole, so mirrored and stacked UVs keep
sharing their texels.
"""

import cv2
import numpy as np

from mien.arrays import Array
from mien.geometry.adjacency import components
from mien.geometry.atlas import pack
from mien.geometry.measure import signed_areas
from mien.geometry.weld import distinct_rows
from mien.render import rasterise_uv

_SIDE = 768  # of the map that finds overlaps and outlines; a larger one is more exact, and slower
_FILL = 0.7  # about the share of an atlas that packing covers


def owners_at(owners: Array, points: Array) -> Array:
    """A square map's values at (N, 2) points of the unit square."""
    column, line = np.clip((points * len(owners)).astype(int), 0, len(owners) - 1).T
    return owners[line, column]


def islands(uv: Array, triangles: Array) -> tuple[Array, Array]:
    """Return each vertex's island, and a square map of the islands with −1 in the gaps. `uv` is in the unit square."""
    sites = distinct_rows(uv.astype(np.float32))[1]
    corners = sites[triangles]
    first, last = (rasterise_uv(uv, order, (_SIDE, _SIDE)).triangle for order in (triangles, triangles[::-1]))
    under, covered = owners_at(first, uv[triangles].mean(axis=1)), (first >= 0) & (last >= 0)
    pairs = np.r_[
        np.c_[first[covered], len(triangles) - 1 - last[covered]], np.c_[np.flatnonzero(under >= 0), under[under >= 0]]
    ]
    roots = components(np.r_[corners, corners[pairs[pairs[:, 0] != pairs[:, 1]], 0][:, [0, 1, 1]]], len(uv))[sites]
    drawn = np.unique(roots[triangles])
    labels = np.searchsorted(drawn, roots) % len(drawn)  # a vertex without triangles may go anywhere
    return labels, np.where(first >= 0, labels[triangles[first, 0]], -1)


def is_stacked(uv: Array, triangles: Array, owners: Array) -> bool:
    """Whether more than a few texels are used by two places on the surface."""
    return bool(np.abs(signed_areas(uv[triangles])).sum() > 1.02 * (owners >= 0).mean())


def repacked(uv: Array, triangles: Array, labels: Array, owners: Array, density: Array, size: Array) -> Array:
    """Scale each island by its mean `density`, pack them, and return the new UVs.

    `density` is a square map of the relative number of texels that each unit of area should get.
    """
    flat, own = np.abs(signed_areas(uv[triangles])) + 1e-14, labels[triangles[:, 0]]
    means = np.bincount(own, flat * owners_at(density, uv[triangles].mean(axis=1))) / np.bincount(own, flat)
    shares = np.bincount(owners[owners >= 0], minlength=len(means)) / owners.size + 1e-9
    means = np.maximum(means, 1e-3 * means @ shares)
    scales = np.sqrt(means / (means @ shares) * _FILL)[:, None] * size
    drawn = np.unique(triangles)
    members = np.split(drawn[np.argsort(labels[drawn], kind="stable")], np.cumsum(np.bincount(labels[drawn]))[:-1])
    outlines = [_outline(uv[vertices], owners, k, scales[k]) for k, vertices in enumerate(members)]
    stretch, shift = map(np.array, zip(*pack(outlines, padding=1), strict=True))
    return uv * (scales * stretch)[labels] + shift[labels]


def _outline(points: Array, owners: Array, label: int, scale: Array) -> Array:
    """A simple polygon round an island, times `scale`."""
    low, high = points.min(axis=0), points.max(axis=0)
    if min((high - low) * scale) > 8:
        (left, top), (right, bottom) = np.floor(low * _SIDE).astype(int), np.ceil(high * _SIDE).astype(int)
        mask = np.pad(owners[top:bottom, left:right] == label, 3).astype(np.uint8)
        mask[tuple((points * _SIDE - (left - 3, top - 3)).astype(int).T[::-1])] = 1
        found, _ = cv2.findContours(cv2.dilate(mask, np.ones((3, 3))), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if len(found) == 1:
            return (found[0][:, 0] + (left - 2.5, top - 2.5)) / _SIDE * scale
    padded = (points[:, None] * scale + 0.25 * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)])).reshape(-1, 2)
    hull = cv2.convexHull(padded.astype(np.float32))
    return cv2.approxPolyDP(hull, 0.1, closed=True)[:, 0].astype(float)
