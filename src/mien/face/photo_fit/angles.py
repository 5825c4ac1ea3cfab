"""A head's yaw, pitch and roll in degrees.

Yaw and pitch are the azimuth and elevation of the nose's direction, and roll turns about that direction.
"""

import numpy as np

from mien.arrays import Array
from mien.render.camera import orbit

LEVEL = 4  # degrees that the bundled head looks down, compared with ICT's scans and people who face a camera


def rotation_of(yaw: float = 0, pitch: float = 0, roll: float = 0) -> Array:
    """From the head's axes to image right, up, and towards the viewer."""
    return orbit(yaw) @ orbit(pitch=pitch) @ orbit(roll=roll)


def angles_of(rotation: Array) -> Array:
    """The inverse of `rotation_of`."""
    yaw, pitch = np.arctan2(-rotation[0, 2], rotation[2, 2]), np.arcsin(np.clip(rotation[1, 2], -1, 1))
    return np.degrees([yaw, pitch, np.arctan2(-rotation[1, 0], rotation[1, 1])])
