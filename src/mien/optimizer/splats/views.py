"""The pictures that splats are trained against. Surfaces and cameras are in the face's frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.errors import InputError, about, warn
from mien.face.landmarks.points import HEAD_CENTRE, HEAD_WIDTH, Head
from mien.geometry.measure import lengths, transform
from mien.io.files import PathLike
from mien.io.images import to_bytes, to_linear, to_srgb
from mien.optimizer.importance.visibility import figure
from mien.optimizer.splats.photos import read_photos
from mien.render import Camera, Light, Scene, orbit
from mien.render.pinhole import Pinhole
from mien.render.scene import STUDY_LIGHT

VIEWS = 160  # as in the FaceMap paper (Jiang et al. 2024)
# Splats without harmonics look the same from all sides, so their lamps stand still, with one more behind.
STILL_LIGHT = Light((*STUDY_LIGHT.lamps, (-0.3, 0.3, -0.9, 0.7)), gloss=0, fixed=True)
_GOLDEN = (np.sqrt(5) - 1) / 2


@dataclass(frozen=True, eq=False)
class Views:
    cameras: Sequence[Camera | Pinhole]
    images: Sequence[Array]  # (H, W, 4) uint8 sRGB with straight alpha
    sources: tuple[Path, ...] = ()


def rotations(count: int) -> list[Array]:
    """Spread camera rotations all round on a golden spiral, closer together in front and near eye level."""
    turn, height = (np.arange(count) * _GOLDEN + 0.3) % 1 * 2 * np.pi, (2 * np.arange(count) + 1) / count - 1
    yaws, pitches = np.degrees(turn - 0.35 * np.sin(turn)), 25 * height + 50 * height**5
    return [orbit(yaw, pitch) for yaw, pitch in zip(yaws, pitches, strict=True)]


def studio_cameras(local: Surface, *, heads: Sequence[Head], pixels: int) -> list[Camera]:
    """Make the training cameras. Most frame one of the heads, each in turn, and the others frame the whole asset.

    The lamps turn with the camera. Only in orthographic views is a point's colour then a function of the ray's
    direction alone, which is what harmonics can hold.
    """
    random, points = np.random.default_rng(0), local.positions
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    whole = middle, 2.1 * lengths(points - middle).max()
    close = cycle((transform(head.frame, np.array(HEAD_CENTRE)), HEAD_WIDTH * head.eye_distance) for head in heads)
    every = 1 if not heads else 2 if figure(local).max() > 0.5 else 5
    cameras = []
    for k, rotation in enumerate(rotations(VIEWS)):
        centre, width = next(close) if k % every else whole
        # Shifts keep splats from fitting themselves to one grid of pixels, or to the picture's edge.
        centre, width = centre + width * random.uniform(-0.04, 0.04, 3), width * random.uniform(0.9, 1.1)
        cameras.append(Camera(centre, rotation, width, (pixels, pixels)))
    return cameras


def rendered(scene: Scene, cameras: Sequence[Camera], light: Light) -> Views:
    images = []
    for camera in cameras:
        picture = scene.render(camera, light=light, background=0)
        edge = (picture.coverage > 0) & (picture.coverage < 1)
        picture.colour[edge] = to_srgb(to_linear(picture.colour[edge]) / picture.coverage[edge, None])
        images.append(to_bytes(np.dstack([picture.colour, picture.coverage])))
    return Views(cameras, images)


def photographed(folder: PathLike, scene: Scene, from_world: Array, *, longest: int) -> Views:
    """Read the user's photos and crop them to the mesh. A photo without alpha is masked by the mesh's outline."""
    photos = read_photos(folder, longest=longest)
    cameras, images, matches = [], [], []
    for camera, image in zip(photos.cameras, photos.images, strict=True):
        camera = camera.moved(from_world)
        outline = _outline(scene, camera)
        if outline.mean() < 0.002 * 255:
            continue
        if image[..., 3].min() == 255:
            image = np.dstack([image[..., :3], outline])
        matches.append(np.minimum(outline, image[..., 3]).sum() / np.maximum(outline, image[..., 3]).sum())
        left, top, width, height = cv2.boundingRect(cv2.dilate(outline, np.ones((49, 49), np.uint8)))
        principal = camera.principal[0] - left, camera.principal[1] - top
        cameras.append(replace(camera, principal=principal, size=(width, height)))
        images.append(np.ascontiguousarray(image[top : top + height, left : left + width]))
    if 2 * len(images) < len(photos.images) or np.median(matches) < 0.3:
        with about(folder):
            raise InputError("its cameras do not look at the asset; both must stand in the same axes and units")
    if missed := len(photos.images) - len(images):
        warn(f"{folder}: {missed} of the photos do not show the asset, and are left out")
    return Views(cameras, images, tuple(photos.sources))


def _outline(scene: Scene, camera: Pinhole) -> Array:
    """(H, W) uint8 coverage, from four samples to a pixel."""
    (fx, fy), (cx, cy), (width, height) = camera.focal, camera.principal, camera.size
    fine = Pinhole(camera.view, (2 * fx, 2 * fy), (2 * cx, 2 * cy), (2 * width, 2 * height))
    return cv2.resize(scene.fragments(fine).covered * np.uint8(255), camera.size, interpolation=cv2.INTER_AREA)
