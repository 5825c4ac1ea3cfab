"""Calibrated cameras, as photogrammetry gives them."""

from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array
from mien.geometry.align import scale_of
from mien.render.camera import Projection


@dataclass(frozen=True, eq=False)
class Pinhole(Projection):
    """A camera without distortion. Pixel (0, 0) is top left, and a pixel's centre lies at half-integers."""

    view: Array  # (3, 4) a rotation and shift from the world to x right, y down and z forward
    focal: tuple[float, float]  # pixels
    principal: tuple[float, float]  # pixels
    size: tuple[int, int]  # pixels across and down

    @property
    def eye(self) -> Array:
        return -self.view[:, :3].T @ self.view[:, 3]

    def matrix(self) -> Array:
        (fx, fy), (cx, cy) = self.focal, self.principal
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1], [0, 0, 1]]) @ self.view

    def moved(self, matrix: Array) -> "Pinhole":
        """The camera that sees the same picture after the world is moved by a 4×4 similarity transform."""
        return replace(self, view=self.view @ np.linalg.inv(matrix) * scale_of(matrix))
