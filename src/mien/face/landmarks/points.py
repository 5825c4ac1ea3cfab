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
HEAD_WIDTH = 4.4  # the width of a picture that shows the whole head, in eye distances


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
        """Move an orthographic camera from the head's frame into the world."""
        unit, centre = self.eye_distance, transform(self.frame, camera.centre)
        rotation = camera.rotation @ self.frame[:3, :3].T / unit
        return replace(camera, centre=centre, rotation=rotation, width=camera.width * unit, reach=camera.reach * unit)


@dataclass(frozen=True, eq=False)
class Face(Head):
    """Where a face is on an asset. All points are in the asset's world coordinates and units.

    Attributes
    ----------
    landmarks : dict of str to (3,) float
        The 32 points of the FaceMap study by name, such as "nose_tip". Left and right are the subject's own.
    points : (32, 3) float
        The same points as one array, in the order of `landmarks`.
    dense : (468, 3) float
        The dense landmarks, in MediaPipe's order.
    fitted : (V, 3) float
        The vertices of the bundled head model, fitted to the asset.
    frame : (4, 4) float
        The transform from the face's frame to the world. That frame has its origin between the eyes, +X to the
        subject's left, +Y up and +Z forward, and its unit is the distance between the eyes.
    eye_distance : float
        The distance between the eyes.
    confidence : float
        How closely the surface follows a human face, from 0 to 1.
    """

    points: Array
    dense: Array
    fitted: Array
    confidence: float

    @property
    def landmarks(self) -> dict[str, Array]:
        return dict(zip(NAMES, self.points, strict=True))


def head_camera(yaw: float = 0, pitch: float = 0, *, pixels: int = 512) -> Camera:
    """An orthographic view of a head that stands in the face's frame."""
    return Camera(np.array(HEAD_CENTRE), orbit(yaw, pitch), HEAD_WIDTH, (pixels, pixels))
