"""The Face: where the 32 points of the FaceMap study are on an asset."""

from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array
from mien.geometry.align import scale_of
from mien.geometry.measure import transform
from mien.names import NAMES as NAMES
from mien.render import Camera, orbit

EYES = [NAMES.index("eye_right"), NAMES.index("eye_left")]

HEAD_CENTRE = (0.0, -0.2, -1.1)  # in the face's frame
HEAD_WIDTH = 4.4  # of a picture that holds the head, in eye distances


@dataclass(frozen=True, eq=False)
class Head:
    """Where a head is on an asset, and which way it looks.

    Its frame, which is also its face's, has its origin between the eyes, +X to the subject's left, +Y up and +Z the
    way the face looks. Its unit is the distance between the eyes.
    """

    frame: Array  # (4, 4) from the face's frame to the world

    @property
    def eye_distance(self) -> float:
        return scale_of(self.frame)

    @property
    def from_world(self) -> Array:
        return np.linalg.inv(self.frame)

    def in_world(self, camera: Camera) -> Camera:
        """An orthographic camera that is given in this frame, moved into the world."""
        unit, centre = self.eye_distance, transform(self.frame, camera.centre)
        rotation = camera.rotation @ self.frame[:3, :3].T / unit
        return replace(camera, centre=centre, rotation=rotation, width=camera.width * unit, reach=camera.reach * unit)


@dataclass(frozen=True, eq=False)
class Face(Head):
    """Where the face is on an asset. All points are in the asset's world coordinates."""

    points: Array  # (32, 3) in the order of NAMES
    dense: Array  # (468, 3) in MediaPipe's order
    fitted: Array  # (V, 3) the bundled head model's vertices, fitted to the asset
    confidence: float  # 0 to 1: how closely the surface follows a human face

    @property
    def landmarks(self) -> dict[str, Array]:
        return dict(zip(NAMES, self.points, strict=True))


def head_camera(yaw: float = 0, pitch: float = 0, *, pixels: int = 512) -> Camera:
    """An orthographic view of a head that stands in the face's frame."""
    return Camera(np.array(HEAD_CENTRE), orbit(yaw, pitch), HEAD_WIDTH, (pixels, pixels))
