"""Cameras. Pixel (0, 0) is top left, and a pixel's centre lies at half-integer coordinates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from mien.arrays import Array, floats


def orbit(yaw: float = 0, pitch: float = 0, roll: float = 0) -> Array:
    """The rotation of a camera that sees a head, which faces +Z with +Y up, at these angles in degrees.

    Positive yaw turns the nose to image left, positive pitch looks up, positive roll is clockwise.
    """
    (cy, cp, cr), (sy, sp, sr) = (np.cos(np.radians([yaw, pitch, roll])), np.sin(np.radians([yaw, pitch, roll])))
    turn = np.array([[cy, 0, -sy], [0, 1, 0], [sy, 0, cy]])
    nod = np.array([[1, 0, 0], [0, cp, sp], [0, -sp, cp]])
    tilt = np.array([[cr, sr, 0], [-sr, cr, 0], [0, 0, 1]])
    return tilt @ nod @ turn


class Projection(ABC):
    """What both kinds of camera share: a 4×4 matrix from the world to clip space."""

    @abstractmethod
    def matrix(self) -> Array:
        """The 4×4 map from world points to (x·w, y·w, w, depth); depth grows away from the viewer."""

    def clip(self, points: Array) -> Array:
        """(N, 4) the clip-space coordinates of (N, 3) world points."""
        matrix = self.matrix()
        return floats(points @ matrix[:, :3].T + matrix[:, 3])


@dataclass(frozen=True, eq=False)
class Camera(Projection):
    """An orthographic or perspective camera that is aimed at a point."""

    centre: Array  # (3,) the point in the middle of the picture
    rotation: Array  # (3, 3); its rows point to image right, up, and towards the viewer
    width: float  # of the picture at `centre`, in world units
    size: tuple[int, int] = (512, 512)  # pixels across and down
    distance: float | None = None  # from the eye to `centre`; None is orthographic
    reach: float = np.inf  # what lies further than this in front of or behind `centre` is not drawn

    @property
    def pixel(self) -> float:
        """A pixel's side at `centre`, in world units."""
        return self.width / self.size[0]

    def matrix(self) -> Array:
        view = np.eye(4)
        view[:3] = np.c_[self.rotation, -self.rotation @ self.centre]
        w = np.array([0, 0, -1 / self.distance if self.distance else 0, 1])
        x = np.array([1 / self.pixel, 0, 0, 0]) + w * self.size[0] / 2
        y = np.array([0, -1 / self.pixel, 0, 0]) + w * self.size[1] / 2
        return np.array([x, y, w, (0, 0, -1, 0)]) @ view

    def project(self, points: Array) -> Array:
        """(N, 3) pixel coordinates and depth behind `centre`."""
        clip = self.clip(points)
        return np.c_[clip[:, :2] / clip[:, 2:3], clip[:, 3]]

    def unproject(self, pixels: Array) -> Array:
        """The inverse of `project`."""
        w = 1 + pixels[:, 2:] / (self.distance or np.inf)
        flat = (pixels[:, :2] - np.divide(self.size, 2)) * (self.pixel, -self.pixel) * w
        return np.c_[flat, -pixels[:, 2]] @ self.rotation + self.centre
