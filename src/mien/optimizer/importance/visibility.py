"""Measures how visible each vertex is, by drawing the asset from many sides. Surfaces are in the face's frame."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.face.landmarks.points import HEAD_CENTRE, HEAD_WIDTH
from mien.geometry.measure import areas, lengths, smoothstep, sum_at
from mien.geometry.weld import compact
from mien.render import Camera, Fragments, Scene, orbit
from mien.runtime.jit import kernel, spread

View = tuple[float, float, float]  # yaw, pitch, and how often a head is seen from there
Window = tuple[Array, float]  # a picture's centre and width

AHEAD: tuple[View, ...] = ((0, 0, 1), (30, 10, 1), (-30, 10, 1), (60, 0, 1), (-60, 0, 1))
AROUND: tuple[View, ...] = (
    *AHEAD,
    *((yaw, pitch, 0.3) for yaw, pitch in ((25, 35), (-25, 35), (25, -35), (-25, -35), (95, 10), (-95, 10))),
    (130, 0, 0.8), (-130, 0, 0.8), (180, 10, 0.8), (180, -70, 0.3), (180, 70, 0.1),
)  # fmt: skip
EVENLY: tuple[View, ...] = tuple(
    (yaw, pitch, 1.15)
    for pitch, yaws in ((10, range(0, 360, 45)), (55, (20, 140, 260)), (-45, (80, 200, 320)))
    for yaw in yaws
)
# How much more an outline counts where a pose stretches the skin, since that is where lids and lips must meet.
# A higher value gives them more triangles, and the rest of the face fewer.
CONTACT = 10
_STRETCH = 8  # the most that a pose is taken to grow or shrink an area by
_PIXELS = 384
_STEP = 4  # neighbouring pixels lie across an edge if their depths differ by this many pixel widths
_LEAST_CONTRAST = 0.15  # an edge against the backdrop, or between two untextured parts, still shows
# The visibility of a surface that faces forward and is never hidden. Results are divided by it.
_BEST = sum(share * max(orbit(yaw, pitch)[2, 2], 0) for yaw, pitch, share in AROUND)


class Visibility(NamedTuple):
    area: Array  # (V,) how much of the screen a unit of area takes: 1 for the best seen, 0 if hidden
    edges: Array  # (V,) length × contrast of the outlines drawn there, for each unit of area


def visibility(local: Surface, poses: Iterable[Surface] = (), *, evenly: bool = False) -> Visibility:
    """Measure the visibility of the head in close views, and of any body in views of the whole figure.

    `poses` uncover surfaces such as lids and teeth. With `evenly`, all sides count alike, and not the front most.
    """
    points, on_head = local.positions, _on_head(local)
    views = EVENLY if evenly else AROUND
    total = _sum_views(local, on_head, views, _head_window())
    if window := _whole_window(local):
        total += _sum_views(local, ~on_head, views, window)
    else:
        total[0, ~on_head] = 1
    around = _area_around(local)
    for pose in poses:
        posed = _sum_views(pose, on_head, AHEAD[:3], (np.array(HEAD_CENTRE), HEAD_WIDTH))
        stretch = np.clip(_area_around(pose) / around, 1 / _STRETCH, _STRETCH)  # a lid unfolds as it closes
        total = np.maximum(total, posed * (stretch, 1 + CONTACT * np.abs(np.log(stretch))))
    # A triangle shows if any of its corners does: on a coarse mesh, one corner may be hidden.
    lifted = sum_at(local.triangles, np.take(total[0], local.triangles) @ np.full(3, 1 / 3), len(points))
    lifted /= np.maximum(np.bincount(local.triangles.ravel(), minlength=len(points)), 1)
    return Visibility(np.maximum(total[0], lifted) / _BEST, total[1] / _BEST / around)


def _on_head(local: Surface) -> Array:
    return lengths(local.positions - np.array(HEAD_CENTRE)) < 0.75 * HEAD_WIDTH


def _head_window() -> Window:
    return np.array(HEAD_CENTRE), 1.5 * HEAD_WIDTH


def _whole_window(local: Surface) -> Window | None:
    """Frame the whole figure, or return None if there is only a head."""
    used = compact(local.triangles, len(local.positions))[0]
    if not len(used) or (~_on_head(local)[used]).mean() <= 0.001:
        return None
    low, high = local.positions[used].min(axis=0), local.positions[used].max(axis=0)
    return (low + high) / 2, float(np.linalg.norm(high - low))


def _camera(view: View, window: Window) -> Camera:
    return Camera(window[0], orbit(*view[:2]), window[1], (_PIXELS, _PIXELS))


def head_view(view: View) -> Camera:
    return _camera(view, _head_window())


def _area_around(surface: Surface) -> Array:
    return sum_at(surface.triangles, areas(surface.positions, surface.triangles), len(surface.positions)) / 3 + 1e-12


def _sum_views(surface: Surface, chosen: Array, views: Sequence[View], window: Window) -> Array:
    """Return (2, V) sums over the views: how directly each `chosen` vertex faces the camera, and its outlines."""
    scene, total = Scene(surface.matte()), np.zeros((2, len(chosen)))
    for view in views:
        camera, share = _camera(view, window), view[2]
        clip, picture, seen = scene.draw(camera)
        farthest = cv2.dilate(seen.depth, np.ones((3, 3), np.uint8)) + camera.pixel
        spread(
            _add_facing, len(clip), clip, surface.normals, farthest, camera.rotation[2] * share, total[0], grain=50_000
        )
        _add_outlines(surface, seen, picture.colour, camera.pixel, share, total[1])
    return total * chosen


@kernel
def _add_facing(first: int, last: int, clip: Array, normals: Array, farthest: Array, eye: Array, total: Array) -> None:
    for v in range(first, last):
        x, y = clip[v, 0], clip[v, 1]
        if 0 <= x < _PIXELS and 0 <= y < _PIXELS and clip[v, 3] < farthest[int(y), int(x)]:
            total[v] += abs(normals[v, 0] * eye[0] + normals[v, 1] * eye[1] + normals[v, 2] * eye[2])


def _add_outlines(surface: Surface, seen: Fragments, colour: Array, pixel: float, share: float, total: Array) -> None:
    """Add each outline's length × contrast to its nearer side, or to both where two parts cut through each other."""
    ids, depth = seen.triangle.ravel(), np.minimum(seen.depth.ravel(), 1e9)
    pieces = np.where(ids < 0, -1, surface.pieces[ids])
    colour, weights = colour.reshape(-1, 3), seen.weights.reshape(-1, 3)
    for step in (1, _PIXELS):
        one = np.flatnonzero((np.abs(depth[step:] - depth[:-step]) > _STEP * pixel) | (pieces[step:] != pieces[:-step]))
        contrast = np.maximum(np.abs(colour[one] - colour[one + step]).mean(axis=1), _LEAST_CONTRAST)
        contrast[np.minimum(ids[one], ids[one + step]) < 0] = _LEAST_CONTRAST  # nothing is known of the backdrop
        for ours, theirs in ((one, one + step), (one + step, one)):
            owned = (ids[ours] >= 0) & (depth[ours] < depth[theirs] + _STEP * pixel)
            amounts = weights[ours[owned]] * (contrast[owned] * pixel * share)[:, None]
            np.add.at(total, surface.triangles[ids[ours[owned]]], amounts)


def figure(local: Surface) -> Array:
    """(V,) 1 on a body, and 0 on its head and on anything that is only a head or a bust."""
    reach = lengths(local.positions - np.array(HEAD_CENTRE))
    used = compact(local.triangles, len(local.positions))[0]
    return smoothstep(2.5, 4.0, reach) * smoothstep(6, 12, np.quantile(reach[used], 0.95) if len(used) else np.zeros(1))
