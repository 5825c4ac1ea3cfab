"""Finds the parts behind a modelled head's lids and lips that could be taken for skin, such as eyeballs and gums."""

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import lengths
from mien.render import Camera, Scene, orbit

_ZONES = (((-0.5, 0, -0.1), 0.42), ((0.5, 0, -0.1), 0.42), ((0, -1.4, 0), 0.62))  # centre and radius
_VIEWS = ((0, 0), (40, 0), (-40, 0), (0, 35), (0, -35))  # yaw and pitch
_SKIN = 0.08  # Anything further from the guide, such as a lens or a fringe, does not count as covering.
_SLACK = 0.004
_PIXELS = 400


def hidden(positions: Array, triangles: Array, guide: TriangleTree) -> Array:
    """(T,) whether a triangle near the eyes or the mouth is covered by skin in every view."""
    centres, result = positions[triangles].mean(axis=1), np.zeros(len(triangles), bool)
    beyond = np.min([lengths(centres - centre) - radius for centre, radius in _ZONES], axis=0)
    around = np.flatnonzero(beyond < 0.2)
    covers = triangles[around[guide.closest(centres[around]).distance < _SKIN]]
    if not len(covers):
        return result
    scene, unseen = Scene(flatten(mesh_asset(positions, covers))), np.flatnonzero(beyond < 0)
    for yaw, pitch in _VIEWS:
        camera = Camera(np.array((0, -0.8, 0)), orbit(yaw, pitch), 3.0, (_PIXELS, _PIXELS))
        depth = np.nan_to_num(scene.fragments(camera).depth, nan=9, posinf=9).astype(np.float32)
        farthest = cv2.dilate(depth, np.ones((3, 3), np.uint8))  # a slope must not hide itself
        x, y, own = camera.project(np.r_[centres[unseen], positions[triangles[unseen].T.ravel()]]).T
        covered = own > farthest[tuple(np.clip((y, x), 0, _PIXELS - 1).astype(int))] + _SLACK
        unseen = unseen[covered.reshape(4, -1).all(axis=0)]
    result[unseen] = True
    return result
