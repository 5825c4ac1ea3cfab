"""The Face: where the 32 points of the FaceMap study are on an asset."""

from dataclasses import dataclass

import numpy as np

from mien.arrays import Array
from mien.geometry.align import scale_of
from mien.names import NAMES as NAMES
from mien.render import Camera, orbit

EYES = [NAMES.index("eye_right"), NAMES.index("eye_left")]

HEAD_CENTRE = (0.0, -0.2, -1.1)  # in the face's frame
HEAD_WIDTH = 4.4  # of a picture that holds the head, in eye distances


@dataclass(frozen=True, eq=False)
class Face:
    """Where the face is on an asset. All points are in the asset's world coordinates.

    The face's own frame has its origin between the eyes, +X to the subject's left, +Y up and +Z the
    way the face looks. Its unit is the distance between the eyes.
    """

    frame: Array  # (4, 4) from the face's frame to the world
    points: Array  # (32, 3) in the order of NAMES
    dense: Array  # (468, 3) in MediaPipe's order
    fitted: Array  # (V, 3) the bundled head model's vertices, fitted to the asset
    confidence: float  # 0 to 1: how closely the surface follows a human face

    @property
    def landmarks(self) -> dict[str, Array]:
        return dict(zip(NAMES, self.points, strict=True))

    @property
    def eye_distance(self) -> float:
        return scale_of(self.frame)

    @property
    def from_world(self) -> Array:
        return np.linalg.inv(self.frame)


def head_camera(yaw: float = 0, pitch: float = 0, *, pixels: int = 512) -> Camera:
    """An orthographic view of a head that stands in the face's frame."""
    return Camera(np.array(HEAD_CENTRE), orbit(yaw, pitch), HEAD_WIDTH, (pixels, pixels))
