"""Lenses with OpenCV's radial, tangential and fisheye distortion, and how to undo it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.polynomial import polyval

from mien.arrays import Array
from mien.errors import InputError
from mien.io.images import MAX_SIDE

LARGEST = 1e15  # the limit on a camera's numbers; the splat kernels square them in float32
MODELS = {
    "SIMPLE_PINHOLE": "f cx cy",
    "PINHOLE": "fx fy cx cy",
    "SIMPLE_RADIAL": "f cx cy k1",
    "RADIAL": "f cx cy k1 k2",
    "OPENCV": "fx fy cx cy k1 k2 p1 p2",
    "FULL_OPENCV": "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6",
    "SIMPLE_FISHEYE": "f cx cy",
    "FISHEYE": "fx fy cx cy",
    "SIMPLE_RADIAL_FISHEYE": "f cx cy k1",
    "RADIAL_FISHEYE": "f cx cy k1 k2",
    "OPENCV_FISHEYE": "fx fy cx cy k1 k2 k3 k4",
}
"""The camera models that are read, by COLMAP's names, with their parameters in its order."""


def parameter_names(model: str) -> list[str]:
    if model not in MODELS:
        raise InputError(
            f"the camera model {model[:40]!r} is not read; undistort the photos (colmap image_undistorter) "
            "or calibrate with OPENCV or OPENCV_FISHEYE"
        )
    return MODELS[model].split()


@dataclass(frozen=True)
class Lens:
    """A camera's intrinsics, in pixels of a picture of `size`. Pixel centres lie at half-integers."""

    size: tuple[int, int]
    focal: tuple[float, float]
    principal: tuple[float, float]
    radial: tuple[float, ...] = ()  # coefficients of r², r⁴, ...; a fisheye's r is the angle from the axis
    divisor: tuple[float, ...] = ()  # the same for the denominator of the rational model
    tangential: tuple[float, float] = (0, 0)
    fisheye: bool = False

    @classmethod
    def of(cls, model: str, size: tuple[int, int], values: Mapping[str, float]) -> "Lens":
        """From parameters named as in `MODELS`. Distortion that is not given is zero."""
        parameter_names(model)
        fx, fy = (values["f"], values["f"]) if "f" in values else (values["fx"], values["fy"])
        usable = all(abs(value) < LARGEST for value in values.values()) and min(fx, fy) > 1 / LARGEST
        if not usable or min(size) <= 0 or max(size) > 4 * MAX_SIDE:
            raise InputError("a camera's size or focal length is not a usable number; calibrate again")
        terms = tuple(values.get(f"k{k}", 0) for k in range(1, 7))
        above = 3 if model == "FULL_OPENCV" else 6
        tangential = values.get("p1", 0), values.get("p2", 0)
        principal = values["cx"], values["cy"]
        return cls(size, (fx, fy), principal, terms[:above], terms[above:], tangential, "FISHEYE" in model)

    @property
    def distorts(self) -> bool:
        return self.fisheye or any((*self.radial, *self.divisor, *self.tangential))

    def resized(self, size: tuple[int, int]) -> "Lens":
        across, down = size[0] / self.size[0], size[1] / self.size[1]
        (fx, fy), (cx, cy) = self.focal, self.principal
        return replace(self, size=size, focal=(fx * across, fy * down), principal=(cx * across, cy * down))

    def pixels(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Return the pixel coordinates of the rays along (x, y, 1)."""
        if self.fisheye:
            radius = np.maximum(np.hypot(x, y), 1e-12)
            x, y = np.array([x, y]) * np.arctan(radius) / radius
        squared, (p1, p2) = x * x + y * y, self.tangential
        factor = polyval(squared, (1, *self.radial)) / polyval(squared, (1, *self.divisor))
        across = x * factor + 2 * p1 * x * y + p2 * (squared + 2 * x * x)
        down = y * factor + 2 * p2 * x * y + p1 * (squared + 2 * y * y)
        return across * self.focal[0] + self.principal[0], down * self.focal[1] + self.principal[1]

    def straightened(self) -> tuple["Lens", Array]:
        """A pinhole of the same focal length, and (H, W, 2) where each of its pixels lies in this lens's picture.

        It is cropped to what this lens saw, so no pixel is blank.
        """
        (width, height), (fx, fy), (cx, cy) = self.size, self.focal, self.principal
        x, y = np.meshgrid((np.arange(width) + 0.5 - cx) / fx, (np.arange(height) + 0.5 - cy) / fy)
        with np.errstate(all="ignore"):
            u, v = self.pixels(x, y)
            further = self.pixels(1.001 * x, 1.001 * y)
            # Far from the axis a polynomial turns back, and would show the middle again.
            outward = ((further[0] - u) * x + (further[1] - v) * y >= 0) & ((u - cx) * x + (v - cy) * y >= 0)
        rows, columns = _box_within(outward & (u >= 0) & (u <= width) & (v >= 0) & (v <= height))
        places = np.dstack([u, v])[rows, columns].astype(np.float32)
        return Lens((places.shape[1], len(places)), self.focal, (cx - columns.start, cy - rows.start)), places


def _box_within(seen: Array) -> tuple[slice, slice]:
    """Trim whichever side of a mask has the most gaps, until none has any."""
    sides = [0, len(seen), 0, seen.shape[1]]
    while (box := seen[sides[0] : sides[1], sides[2] : sides[3]]).size >= seen.size / 16:
        shares = [edge.mean() for edge in (box[0], box[-1], box[:, 0], box[:, -1])]
        if min(shares) == 1:
            return slice(*sides[:2]), slice(*sides[2:])
        worst = int(np.argmin(shares))
        sides[worst] += -1 if worst % 2 else 1
    raise InputError("its camera's distortion leaves almost nothing of the picture; calibrate again")
