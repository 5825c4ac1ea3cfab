"""Rotations as FBX holds them: degrees about the fixed X, Y and Z axes, in that order."""

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array


def euler_angles(rotations: Rotation) -> Array:
    """(N, 3) angles for a sequence of rotations, each as near to the one before as can be."""
    m = rotations.as_matrix().reshape(-1, 3, 3).transpose(1, 2, 0)
    level = np.hypot(m[0, 0], m[1, 0])
    z = np.where(level > 1e-9, np.arctan2(m[1, 0], m[0, 0]), 0)
    # X is found from Z, so that it makes up for whatever Z is in gimbal lock.
    x = np.arctan2(np.sin(z) * m[0, 2] - np.cos(z) * m[1, 2], np.cos(z) * m[1, 1] - np.sin(z) * m[0, 1])
    angles = np.degrees(np.c_[x, np.arctan2(-m[2, 0], level), z])
    twins = angles * (1, -1, 1) + 180  # the other angles of the same rotations
    own, other = (np.abs((after[1:] - angles[:-1] + 180) % 360 - 180).sum(axis=1) for after in (angles, twins))
    swapped = np.cumsum(np.r_[False, other < own]) % 2 == 1
    return np.unwrap(np.where(swapped[:, None], twins, angles), period=360, axis=0)


def from_euler(angles: Array) -> Rotation:
    return Rotation.from_euler("xyz", angles, degrees=True)
