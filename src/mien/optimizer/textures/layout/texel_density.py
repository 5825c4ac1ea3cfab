"""How many texels each place of a layout asks for, and along which direction."""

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

POWER = 0.5  # what is noticed grows with this power of the squared change from one texel to the next
PLAIN = 20.0  # the least change that any surface is taken to have, in levels for each eye distance
DETAIL = 2.0  # in pixels here: what is smoother than this, bilinear blending draws well anyway
_CLAMPED = CLAMP, CLAMP


def demand(sheet: UvGroup, images: Mapping[int, Array], uv: Array, side: int) -> tuple[Array, Array]:
    """Over a layout `uv` in the unit square, as a `warp.Stretch`: weights (side, side), and metrics of trace 1."""
    corners, size = uv[sheet.triangles], (side, side)
    flat = np.abs(signed_areas(corners))[:, None] + 1e-14
    totals = scatter(corners, np.c_[sheet.mass, flat, flat * _surface_metric(sheet, corners)], size, _CLAMPED)
    covered = totals[..., 1] > 0
    metric = PLAIN**2 * filled(totals[..., 2:] / np.where(covered, totals[..., 1], 1)[..., None], covered)
    for number, use in sheet.images.items():
        small = shrunk(images[number], scaled(images[number].shape[1::-1], 1.5 * side))
        ones = np.ones(len(corners))
        moved = transferred(small, sheet.uv[sheet.triangles], corners, ones, size, colour=False, wrap=use.look.wrap)
        metric += ROLES[use.role] * side**2 * _detail(moved, covered)
    trace = metric[..., 0] + metric[..., 2] + 1e-9
    weights = totals[..., 0] * trace**POWER
    return weights / weights.sum(), metric / trace[..., None]


def _surface_metric(sheet: UvGroup, corners: Array) -> Array:
    """(T, 3) xx, xy and yy of the squared length on the surface for a step in UV."""
    edges = sheet.positions[sheet.triangles[:, 1:]] - sheet.positions[sheet.triangles[:, :1]]
    steps = corners[:, 1:] - corners[:, :1]
    along_u = edges[:, 0] * steps[:, 1, 1:] - edges[:, 1] * steps[:, 0, 1:]
    along_v = edges[:, 1] * steps[:, 0, :1] - edges[:, 0] * steps[:, 1, :1]
    metric = np.stack([(a * b).sum(axis=1) for a, b in ((along_u,) * 2, (along_u, along_v), (along_v,) * 2)], axis=1)
    flat = np.abs(signed_areas(corners))
    metric /= (4 * flat**2 + 1e-30)[:, None]
    most = 100 * sheet.areas.sum() / (flat.sum() + 1e-9)  # slivers would ask for everything
    return metric / np.maximum((metric[:, 0] + metric[:, 2]) / most, 1)[:, None]


def _detail(pixels: Array, covered: Array) -> Array:
    """(H, W, 3) the structure tensor of an image's fine detail."""
    tensor = np.zeros((*covered.shape, 3), np.float32)
    for plane, weight in zip(planes(pixels), COLOUR_WEIGHTS, strict=True):
        fine = plane - cv2.GaussianBlur(plane, (0, 0), DETAIL)
        x, y = (cv2.Sobel(fine, -1, dx, 1 - dx, scale=1 / 8) for dx in (1, 0))
        tensor += weight * cv2.merge([x * x, x * y, y * y])
    inside = cv2.erode(covered.astype(np.uint8), np.ones((3, 3), np.uint8))  # a chart's edge is no detail
    return cv2.GaussianBlur(tensor * inside[..., None], (0, 0), 1)
