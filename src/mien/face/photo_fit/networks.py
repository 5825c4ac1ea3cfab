"""Faces in images: MediaPipe's detector and its 468-point landmarker, run by LiteRT.

Images are (H, W, 3) sRGB, as uint8 or floats from 0 to 1. Pixel centres lie at half-integers.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from mien.arrays import Array

BUNDLED = Path(__file__).parents[1] / "bundled"

# The file, the input's side, and (cells across, anchors to a cell) for each output layer.
DETECTORS = {
    "near": ("face_detection_short_range.tflite", 128, ((16, 2), (8, 6))),
    "far": ("face_detection_full_range_sparse.tflite", 192, ((48, 1),)),
}
RIGHT_EYE_OUTER, LEFT_EYE_OUTER = 33, 263
CROP_MARGIN = 1.5  # the landmarker was trained on a face's box enlarged by this
_LANDMARKER_SIDE = 192
_lock = threading.Lock()  # an interpreter holds its tensors, so it serves one caller at a time


@dataclass(frozen=True)
class Crop:
    """A rotated square in an image."""

    x: float
    y: float
    side: float
    angle: float = 0  # radians, clockwise

    def matrix(self, pixels: int) -> Array:
        """The 2×3 map from a `pixels`-wide copy of the square to the image."""
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        a, b, half = cos * self.side / pixels, sin * self.side / pixels, pixels / 2
        return np.array([[a, -b, self.x - (a * half - b * half)], [b, a, self.y - (b * half + a * half)]])

    def inside(self, points: Array, pixels: int) -> Array:
        """(..., 2) where the image's `points` lie in a `pixels`-wide copy of the square."""
        matrix = self.matrix(pixels)
        return (points[..., :2] - matrix[:, 2]) @ np.linalg.inv(matrix[:, :2]).T


@dataclass(frozen=True)
class Detection:
    crop: Crop  # ready for `mark`
    score: float  # 0 to 1


@dataclass(frozen=True, eq=False)
class Marks:
    points: Array  # (468, 3) x, y and depth away from the viewer, all in pixels
    presence: float  # log-odds that the crop holds a face

    def crop(self) -> Crop:
        """A better crop for a second pass."""
        flat = self.points[:, :2]
        across = flat[LEFT_EYE_OUTER] - flat[RIGHT_EYE_OUTER]
        angle = float(np.arctan2(across[1], across[0]))
        turn = Crop(0, 0, 1, angle).matrix(1)[:, :2]
        low, high = (flat @ turn).min(axis=0), (flat @ turn).max(axis=0)
        x, y = turn @ (low + high) / 2
        return Crop(x, y, CROP_MARGIN * (high - low).max(), angle)


def detect(image: Array, *, reach: str = "near", threshold: float = 0.5, angle: float = 0) -> list[Detection]:
    """The faces in an image, best first. "near" needs a face a fifth of the image wide, "far" a twentieth."""
    file, side, layers = DETECTORS[reach]
    height, width = image.shape[:2]
    whole = Crop(width / 2, height / 2, max(width, height), angle)
    boxes, logits = _run(file, cut(image, whole, side, cv2.BORDER_CONSTANT) * 2 - 1)
    scores = 1 / (1 + np.exp(-np.clip(logits.ravel(), -50, 50)))
    chosen = np.flatnonzero(scores >= threshold)
    chosen = chosen[np.argsort(-scores[chosen], kind="stable")]
    rows = boxes[0, chosen].reshape(-1, 8, 2).astype(float)  # centre, size, right eye, left eye, ...
    rows[:, 0] += _anchors(layers)[chosen] * side
    to_image, scores, found = whole.matrix(side), scores[chosen], []
    while len(rows):
        same = np.abs(rows[:, 0] - rows[0, 0]).max(axis=1) <= np.abs(rows[0, 1]).max() / 2
        centre, size, right, left = np.average(rows[same], axis=0, weights=scores[same])[:4]
        x, y = to_image @ (*centre, 1)
        crop = Crop(
            x, y, CROP_MARGIN * max(size.max(), 1) * whole.side / side, angle + np.arctan2(*(left - right)[::-1])
        )
        found.append(Detection(crop, float(scores[0])))
        rows, scores = rows[~same], scores[~same]
    return found


def mark(image: Array, crop: Crop, *, mirrored: bool = False) -> Marks:
    """The dense landmarks of the face in `crop`. If `mirrored`, the crop is flipped, so left and right swap."""
    pixels = cut(image, crop, _LANDMARKER_SIDE)
    points, presence = _run("face_landmark.tflite", cv2.flip(pixels, 1) if mirrored else pixels)
    points, matrix = points.reshape(-1, 3).astype(float), crop.matrix(_LANDMARKER_SIDE)
    points[:, 0] = _LANDMARKER_SIDE - points[:, 0] if mirrored else points[:, 0]
    flat = points[:, :2] @ matrix[:, :2].T + matrix[:, 2]
    return Marks(np.c_[flat, points[:, 2] * crop.side / _LANDMARKER_SIDE], presence.item())


def cut(image: Array, crop: Crop, side: int, border: int = cv2.BORDER_REPLICATE) -> Array:
    """The crop as (side, side, 3) floats, averaged down so that fine detail does not alias."""
    finer = side * int(np.clip(round(crop.side / side), 1, 8))
    matrix = crop.matrix(finer)
    matrix[:, 2] += matrix[:, :2] @ (0.5, 0.5) - 0.5  # OpenCV puts pixel centres on integers
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    pixels = cv2.warpAffine(np.ascontiguousarray(image), matrix, (finer, finer), flags=flags, borderMode=border)
    pixels = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    return pixels.astype(np.float32) / (255 if image.dtype == np.uint8 else 1)


@cache
def _anchors(layers: tuple[tuple[int, int], ...]) -> Array:
    grids = [(np.mgrid[:cells, :cells][::-1].reshape(2, -1).T + 0.5) / cells for cells, _ in layers]
    return np.vstack([np.repeat(grid, count, axis=0) for grid, (_, count) in zip(grids, layers, strict=True)])


def _run(file: str, pixels: Array) -> list[Array]:
    with _lock:
        network, source, results = _network(file)
        network.set_tensor(source, pixels[None])
        network.invoke()
        return [network.get_tensor(index) for index in results]


@cache
def _network(file: str) -> tuple[Any, int, list[int]]:
    with _quiet():
        network = Interpreter(model_content=(BUNDLED / file).read_bytes(), num_threads=1)
        network.allocate_tensors()
    return (network, network.get_input_details()[0]["index"], [o["index"] for o in network.get_output_details()])


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence standard error. LiteRT's native code prints a banner there, which no setting turns off."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
