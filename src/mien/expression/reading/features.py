"""The features that the classifiers take from a face: its shape, and its shading at the landmarks.

Each half of the face is described as if it were the image's left one, so one classifier serves both.
"""

import cv2
import numpy as np

from mien.arrays import Array
from mien.face.measures.contrast import contrast_features
from mien.face.photo_fit import regressor
from mien.face.photo_fit.networks import LEFT_EYE_OUTER, RIGHT_EYE_OUTER, Crop, cut

VERSION = 1  # of the features; a stored model must have been trained on the same
SIDE = 160  # pixels of the straightened picture, about 1.2 mm each

# MediaPipe's landmark indices: those on the centre line, and then those on the subject's right.
_CENTRE = (151, 9, 168, 197, 2, 0, 13, 14, 17, 200, 199)
_OUTLINES = (107, 105, 70, 33, 160, 159, 158, 133, 145, 98, 39, 81, 61, 178, 181)
_SKIN = (108, 69, 104, 55, 222, 224, 193, 188, 230, 228, 118, 100, 50, 203, 206, 216, 212, 43, 194, 165, 144, 153)
POINTS, _MEASURED = np.array([*_CENTRE, *_OUTLINES, *_SKIN]), np.array([9, 2, 0, 13, 14, 17, 199, *_OUTLINES])
_PAIRS = np.triu_indices(len(_MEASURED), 1)
_LEVELS, _WAVE = 3, 5  # Gabor wavelengths are 5, 10 and 20 pixels
_GRID = np.mgrid[-5:6, -5:6][::-1].reshape(2, -1).T.astype(np.float32)


def _gabors() -> Array:
    """(121, 8) even and odd filters in four directions, each with zero mean."""
    bell, angles = np.exp(-(_GRID**2).sum(axis=1, keepdims=True) / (2 * 2.2**2)), np.arange(4) * np.pi / 4
    phases = _GRID @ [np.cos(angles), np.sin(angles)] * 2 * np.pi / _WAVE
    filters = bell * np.c_[np.cos(phases), np.sin(phases)]
    return ((filters - bell * filters.sum(axis=0) / bell.sum()) / bell.sum()).astype(np.float32)


_FILTERS = _gabors()


def features_of(image: Array, seen: Array) -> Array:
    """(2, F) float32 from a photo and its (2, 468, 3) landmarks, as `regressor.read` takes them. Shape comes first."""
    known = regressor.weights()
    rotation, offsets, discord = regressor.straightened(seen, known)
    halves = np.array([offsets, offsets[known["mirror"]] * (-1, 1, 1)])
    modes = regressor.features(np.array([rotation, rotation * (-1, 1, 1)]), halves, np.full(2, discord), known)
    flat = (halves + known["mean"])[:, _MEASURED, :2]
    distances = np.linalg.norm(flat[:, _PAIRS[0]] - flat[:, _PAIRS[1]], axis=2)
    points = (seen[0] + seen[1, known["mirror"]]) / 2
    order = np.tile(contrast_features(image, points), (2, 1))
    return np.hstack([modes, distances, _responses(image, points, known["mirror"]), order], dtype=np.float32)


def shape_count() -> int:
    """The number of features that describe shape."""
    return int(3 + regressor.weights()["basis"].shape[1] + len(_PAIRS[0]))


def _responses(image: Array, points: Array, mirror: Array) -> Array:
    """(2, G) Gabor responses of log brightness, each divided by the contrast around it."""
    across = points[LEFT_EYE_OUTER] - points[RIGHT_EYE_OUTER]
    x, y = points[:, :2].mean(axis=0)
    crop = Crop(x, y, 2.1 * float(np.linalg.norm(across)), np.arctan2(across[1], across[0]))
    level = np.log(cv2.cvtColor(cut(image, crop, SIDE), cv2.COLOR_RGB2GRAY) + np.float32(0.06))
    places = crop.inside(points[np.array([POINTS, mirror[POINTS]])], SIDE) - 0.5
    grids, found = np.array([_GRID, _GRID * (-1, 1)])[:, None], []
    for k in range(_LEVELS):
        taps = (places[:, :, None] / 2**k + grids).astype(np.float32).reshape(-1, len(_GRID), 2)
        responses = (
            cv2.remap(level, taps, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) @ _FILTERS
        ).reshape(2, -1, 8)
        energy = np.sqrt((responses**2).mean(axis=2, keepdims=True))
        found.append((responses / (energy + 0.7 * energy.mean() + 1e-4)).reshape(2, -1))
        level = cv2.pyrDown(level)
    return np.hstack(found)
