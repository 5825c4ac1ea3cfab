"""LDR-FLIP (Andersson et al. 2020): how different two pictures look, at 67 pixels to a degree.

Each picture is filtered separately, so a reference's `appearance` can be reused for many comparisons. The tests check
that the result equals that of NVIDIA's flip-evaluator.
"""

from typing import NamedTuple

import cv2
import numpy as np

from mien.arrays import Array
from mien.io.images import to_linear

_PIXELS_A_DEGREE = 3840 * np.pi / 180  # a 4K screen, viewed from a distance equal to its width
_XYZ = np.array([
    (10135552 / 24577794, 8788810 / 24577794, 4435075 / 24577794),
    (2613072 / 12288897, 8788810 / 12288897, 887015 / 12288897),
    (1425312 / 73733382, 8788810 / 73733382, 70074185 / 73733382),
])  # fmt: skip
_XYZ /= _XYZ.sum(axis=1, keepdims=True)  # from linear RGB, with white at (1, 1, 1)
# Y, Cx and Cz without their scales and offset, which the filters would pass through.
_OPPONENTS = np.array([(0, 1, 0), (1, -1, 0), (0, 1, -1)]) @ _XYZ
_LAB = np.array([(0, 116, 0, -16), (500, -500, 0, 0), (0, 200, -200, 0)], float)
_KNEE, _AT_KNEE = 0.4, 0.95  # 40% of the largest colour distance maps to an error of 0.95


class Appearance(NamedTuple):
    """(H, W) planes: CIELAB as the eye blurs it, with Hunt's adjustment, and the strengths of edges and points."""

    lightness: Array
    red: Array
    yellow: Array
    edges: Array
    points: Array


def _sensitivity(*gaussians: tuple[float, float]) -> list[Array]:
    """Separable filters whose sum is one channel's contrast sensitivity, from each Gaussian's height and width."""
    degrees = np.arange(-10, 11) / _PIXELS_A_DEGREE
    taps = [np.sqrt(a * np.sqrt(np.pi / b)) * np.exp(-((np.pi * degrees) ** 2) / b) for a, b in gaussians]
    total = np.sqrt(sum(row.sum() ** 2 for row in taps))
    return [row[row > 1e-9 * total] / total for row in taps]


def _detectors() -> tuple[Array, ...]:
    """A Gaussian and its two derivatives. The positive taps of each add up to 1, and the negative ones to −1."""
    steps = np.arange(-9, 10) / (0.041 * _PIXELS_A_DEGREE)
    bell = np.exp(-(steps**2) / 2)
    return tuple(
        taps / np.where(taps < 0, -taps[taps < 0].sum(), taps[taps > 0].sum())
        for taps in (bell, -steps * bell, (steps**2 - 1) * bell)
    )


_SENSITIVITIES = _sensitivity((1, 0.0047)), _sensitivity((1, 0.0053)), _sensitivity((34.1, 0.04), (13.5, 0.025))
_BELL, _SLOPE, _BEND = _detectors()


def appearance(picture: Array) -> Appearance:
    """Filter an (H, W, 3) sRGB picture as the eye does."""
    channels = cv2.split(cv2.transform(to_linear(picture.astype(np.float32).clip(0, 1)), _OPPONENTS))
    blurred = [
        sum(_filtered(channel, taps, taps) for taps in filters)
        for channel, filters in zip(channels, _SENSITIVITIES, strict=True)
    ]
    edges, points = (
        _length(_filtered(channels[0], taps, _BELL), _filtered(channels[0], _BELL, taps)) for taps in (_SLOPE, _BEND)
    )
    colours = cv2.transform(cv2.merge(blurred), np.linalg.inv(_OPPONENTS))  # type: ignore[arg-type]
    return Appearance(*_hunt(colours.clip(0, 1)), edges, points)


def _length(a: Array, b: Array) -> Array:
    """The hypotenuse.

    The rounding of OpenCV's `magnitude` depends on memory alignment, which would make LODs differ from run to run.
    """
    return np.sqrt(a * a + b * b)


def _filtered(plane: Array, across: Array, down: Array) -> Array:
    return cv2.sepFilter2D(plane, -1, across, down, borderType=cv2.BORDER_REPLICATE)


def _hunt(linear: Array) -> tuple[Array, Array, Array]:
    xyz = cv2.transform(linear, _XYZ)
    roots = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * (841 / 108) + 4 / 29)
    lightness, red, yellow = cv2.split(cv2.transform(roots, _LAB))
    return lightness, 0.01 * lightness * red, 0.01 * lightness * yellow


def _distance(a: tuple[Array, ...], b: tuple[Array, ...]) -> Array:
    return (np.abs(a[0] - b[0]) + _length(a[1] - b[1], a[2] - b[2])) ** 0.7


_GREEN, _BLUE = np.eye(3, dtype=np.float32)[1:, None, None]
_FARTHEST = _distance(_hunt(_GREEN), _hunt(_BLUE)).item()


def difference(a: Appearance, b: Appearance) -> Array:
    """(H, W) the FLIP error, from 0 (identical) to 1."""
    share = _distance(a, b) / _FARTHEST
    colour = np.minimum(share * (_AT_KNEE / _KNEE), _AT_KNEE + (share - _KNEE) * ((1 - _AT_KNEE) / (1 - _KNEE)))
    feature = np.sqrt(np.maximum(np.abs(a.edges - b.edges), np.abs(a.points - b.points)) * 0.5**0.5)
    return colour ** (1 - feature)


def flip(reference: Array, test: Array) -> Array:
    """(H, W) error of two sRGB pictures."""
    return difference(appearance(reference), appearance(test))
