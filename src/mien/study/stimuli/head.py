"""The source head, prepared for distortion. Lengths are in eye distances, in the face's coordinate frame."""

from functools import cache
from itertools import product

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset import Asset, flatten
from mien.face.landmarks.points import head_camera
from mien.geometry.measure import lengths
from mien.io.images import decode_image
from mien.render import Scene

RADIUS = 0.34  # of the ball that a distortion fills; 22 mm on a typical head
MM = 1 / 64  # on a head whose eyes are 64 mm apart
# The views that decide what is visible, in degrees, and their size. More or larger views take longer to render.
YAWS, PITCHES, PIXELS = (-80, -40, 0, 40, 80), (-45, 0, 45), 768


class SourceHead:
    """An asset without a rig, with its flattened surface. Part i of the asset is piece i of the surface."""

    def __init__(self, source: Asset, from_world: Array) -> None:
        self.source, self.from_world = source, from_world
        self.surface = flatten(source).moved(from_world)
        self.pixels = cache(decode_image)
        self.first_triangles = np.searchsorted(self.surface.pieces, np.arange(len(source.parts) + 1))
        self._middles, self._reach = bounding_balls(self.surface.positions[self.surface.triangles])
        scene = Scene(self.surface)
        cameras = [head_camera(*turn, pixels=PIXELS) for turn in product(YAWS, PITCHES)]
        # The farthest depth around each pixel, so that steep slopes do not hide themselves.
        self._views = [
            (camera, cv2.dilate(np.minimum(scene.fragments(camera).depth, 99).astype(np.float32), np.ones((3, 3))))
            for camera in cameras
        ]

    def near(self, centre: Array, radius: float) -> Array:
        """(T,) marks every triangle that reaches into a ball, and a few that only come close."""
        return lengths(self._middles - centre) < radius + self._reach

    def seen(self, points: Array) -> Array:
        """(N,) whether points can be seen from anywhere in front of the ears."""
        seen = np.zeros(len(points), bool)
        for camera, depths in self._views:
            at = camera.project(points)
            column, line = np.clip(at[:, :2], 0, PIXELS - 1).astype(int).T
            seen |= at[:, 2] < depths[line, column] + 0.3 * MM
        return seen


def bounding_balls(corners: Array) -> tuple[Array, Array]:
    """A centre and a radius for each of (T, 3, 3) triangles."""
    middles = corners.mean(axis=1)
    return middles, lengths(corners - middles[:, None]).max(axis=1)
