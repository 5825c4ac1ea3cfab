"""A picture of the landmarks on their asset, for checking by eye."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.face.landmarks.points import Face, head_camera
from mien.geometry.measure import transform
from mien.io.images import encode_image, to_bytes
from mien.render import Scene

PREVIEW_ENDINGS = (".png", ".jpg", ".jpeg")
_SUBPIXEL = 4  # fractional bits in the coordinates that OpenCV draws at


def encode_preview(surface: Surface, faces: Sequence[Face], path: Path) -> bytes:
    """An image with a row of views for each face, in the format that the ending of `path` names."""
    kind = "PNG" if path.suffix.lower() == ".png" else "JPEG"
    return encode_image(np.vstack([preview(surface, face) for face in faces]), kind)


def preview(surface: Surface, face: Face, yaws: tuple[float, ...] = (70, 0, -70)) -> Array:
    """(512, 512 × views, 3) uint8. A point that is hidden, for example by hair, is drawn as a ring."""
    scene, points = Scene(surface.moved(face.from_world)), transform(face.from_world, face.points)
    views = []
    for yaw in yaws:
        camera = head_camera(yaw)
        image, depths = to_bytes(scene.render(camera).colour), scene.fragments(camera).depth
        for x, y, depth in camera.project(points):
            column, line = np.clip((x, y), 0, len(image) - 1).astype(int)
            behind = depth - depths[line, column]
            centre = int((x - 0.5) * 2**_SUBPIXEL), int((y - 0.5) * 2**_SUBPIXEL)
            if behind < 0.1:
                cv2.circle(image, centre, 4 << _SUBPIXEL, (20, 20, 20), -1, cv2.LINE_AA, _SUBPIXEL)
            if behind < 0.4:
                cv2.circle(
                    image, centre, 3 << _SUBPIXEL, (90, 240, 200), -1 if behind < 0.1 else 1, cv2.LINE_AA, _SUBPIXEL
                )
        views.append(image)
    return np.hstack(views)
