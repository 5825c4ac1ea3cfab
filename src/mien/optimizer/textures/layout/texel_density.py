"""Estimates how many texels each place in a UV layout needs, and in which direction."""

from collections.abc import Mapping

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset.material import CLAMP
from mien.geometry.measure import signed_areas
from mien.io.images import filled, shrunk
from mien.optimizer.textures.codecs.weighted_image import COLOUR_WEIGHTS, planes, scaled
from mien.optimizer.textures.importance import ROLES
from mien.optimizer.textures.layout.uv_group import UvGroup
from mien.optimizer.textures.resampling import transferred
from mien.optimizer.textures.uv_scatter import scatter

POWER = 0.5  # the visible error grows with this power of the squared change from one texel to the next
# The change that even a plain surface is taken to have, in levels per eye distance, so that it gets some texels.
PLAIN = 20.0
DETAIL = 2.0  # a blur in pixels of the demand map; smoother changes are ignored, as bilinear sampling shows them well
_CLAMPED = CLAMP, CLAMP


def demand(group: UvGroup, images: Mapping[int, Array], uv: Array, side: int) -> tuple[Array, Array]:
    """The demand for texels over a layout `uv` in the unit square.

    Returns weights (side, side) and metrics of trace 1, as `warp.Stretch` takes them.
    """
    corners, size = uv[group.triangles], (side, side)
    flat = np.abs(signed_areas(corners))[:, None] + 1e-14
    totals = scatter(corners, np.c_[group.mass, flat, flat * _surface_metric(group, corners)], size, _CLAMPED)
    covered = totals[..., 1] > 0
    metric = PLAIN**2 * filled(totals[..., 2:] / np.where(covered, totals[..., 1], 1)[..., None], covered)
    for number, use in group.images.items():
        small = shrunk(images[number], scaled(images[number].shape[1::-1], 1.5 * side))
        ones = np.ones(len(corners))
        moved = transferred(small, group.uv[group.triangles], corners, ones, size, colour=False, wrap=use.sampling.wrap)
        metric += ROLES[use.role] * side**2 * _detail(moved, covered)
    trace = metric[..., 0] + metric[..., 2] + 1e-9
    weights = totals[..., 0] * trace**POWER
    return weights / weights.sum(), metric / trace[..., None]


def _surface_metric(group: UvGroup, corners: Array) -> Array:
    """(T, 3) xx, xy and yy of the squared length on the surface for a step in UV."""
    edges = group.positions[group.triangles[:, 1:]] - group.positions[group.triangles[:, :1]]
    steps = corners[:, 1:] - corners[:, :1]
    along_u = edges[:, 0] * steps[:, 1, 1:] - edges[:, 1] * steps[:, 0, 1:]
    along_v = edges[:, 1] * steps[:, 0, :1] - edges[:, 0] * steps[:, 1, :1]
    metric = np.stack([(a * b).sum(axis=1) for a, b in ((along_u,) * 2, (along_u, along_v), (along_v,) * 2)], axis=1)
    flat = np.abs(signed_areas(corners))
    metric /= (4 * flat**2 + 1e-30)[:, None]
    most = 100 * group.areas.sum() / (flat.sum() + 1e-9)  # or very thin triangles would take all the texels
    return metric / np.maximum((metric[:, 0] + metric[:, 2]) / most, 1)[:, None]


def _detail(pixels: Array, covered: Array) -> Array:
    """(H, W, 3) the structure tensor of an image's fine detail."""
    tensor = np.zeros((*covered.shape, 3), np.float32)
    for plane, weight in zip(planes(pixels), COLOUR_WEIGHTS, strict=True):
        fine = plane - cv2.GaussianBlur(plane, (0, 0), DETAIL)
        x, y = (cv2.Sobel(fine, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
        tensor += weight * cv2.merge([x * x, x * y, y * y])
    inside = cv2.erode(covered.astype(np.uint8), np.ones((3, 3), np.uint8))  # a chart's edge must not count as detail
    return cv2.GaussianBlur(tensor * inside[..., None], (0, 0), 1)
