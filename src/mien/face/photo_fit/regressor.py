"""From the landmarker's points to pose, identity and expression, by a small network trained on our own renders.

The landmarker flattens faces, reports only half of a brow's movement, and distorts the shape with the view.
A least-squares fit would mistake those errors for expression; the network has learned to undo it.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mien.arrays import Array
from mien.geometry.align import scale_of, similarity
from mien.io.stored import network_weights

WEIGHTS = Path(__file__).with_name("reader.npz")
IDENTITY_MODES = 30
DEGREES = 5  # the unit in which the network corrects the rigid fit's rotation
# The corrections of pitch and yaw were learned on renders, and apply to photos only in part.
CORRECTION_GAIN = np.array([0.45, 0.45, 1])
# Yaw is enlarged by this share. Without it, real heads read as less turned than labelled in Pointing'04 and London.
STRETCH = 0.09


class Reading(NamedTuple):
    rotation: Array  # (3, 3) as `rotation_of` gives it
    uncertainty: float  # the expected error of each angle, in degrees
    identity: Array  # (K,) the bundled model's sliders, minus the prior's mean
    expression: Array  # (52,) weights of its shapes


@cache
def weights() -> dict[str, Array]:
    return network_weights(WEIGHTS)


def straightened(seen: Array, known: Mapping[str, Array]) -> tuple[Array, Array, float]:
    """Rigidly align landmarks to the mean face.

    `seen` is (2, 468, 3): the points found in the image, and those found in its mirror image. Returns the rotation, the
    offsets from the mean face, and the mean disagreement between the two sets.
    """
    direct, mirrored = seen[0] * (1, -1, -1), seen[1, known["mirror"]] * (1, -1, -1)
    points = (direct + mirrored) / 2
    pose = similarity(known["mean"], points, known["steadiness"])
    scale = scale_of(pose)
    offsets = (points - pose[:3, 3]) @ pose[:3, :3] / scale**2 - known["mean"]
    return pose[:3, :3] / scale, offsets, float(np.abs(direct - mirrored)[:, :2].mean() / scale)


def features(rotations: Array, offsets: Array, asymmetry: Array, known: Mapping[str, Array]) -> Array:
    """(N, F) from batches of what `straightened` gives. They do not change when the picture is turned."""
    return np.c_[
        2.3 * rotations[:, 2, :2], np.log(asymmetry + 0.004) + 4, offsets.reshape(len(offsets), -1) @ known["basis"]
    ]


def read(seen: Array, known: Mapping[str, Array] | None = None) -> Reading:
    known = known or weights()
    rotation, offsets, asymmetry = straightened(seen, known)
    values = features(rotation[None], offsets[None], np.array([asymmetry]), known)[0].astype(np.float32)
    for layer in "01":
        values = values @ known[f"matrix{layer}"] + known[f"bias{layer}"]
        values = values * (0.5 + 0.5 * np.tanh(values / 2))  # SiLU
    turn, uncertainty, code, expression = np.split(
        values @ known["matrix2"] + known["bias2"], [3, 4, 4 + IDENTITY_MODES]
    )
    turn = CORRECTION_GAIN * np.radians(DEGREES) * turn - (0, STRETCH * np.arcsin(np.clip(rotation[2, 0], -1, 1)), 0)
    return Reading(
        rotation @ cv2.Rodrigues(turn)[0],
        float(DEGREES * np.exp(uncertainty[0])),
        known["modes"] @ code,
        np.clip(expression, 0, 1.2),
    )
