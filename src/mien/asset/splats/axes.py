"""Axis conventions, named by where +X, +Y and +Z point: left or right, up or down, forward or back."""

from dataclasses import replace

import numpy as np
from scipy.linalg import polar
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset.splats.harmonics import turned
from mien.asset.splats.model import Splats
from mien.geometry.measure import transform

GLTF, PLY, SPZ = "LUF", "RDF", "RUB"


def to_gltf(axes: str) -> Array:
    """The 4×4 map from coordinates along `axes` to glTF's."""
    matrix = np.diag([0.0, 0, 0, 1])
    for column, letter in enumerate(axes):
        row, negative = divmod("LRUDFB".index(letter), 2)
        matrix[row, column] = -1 if negative else 1
    return matrix


HALF_TURNS = tuple(map(to_gltf, (GLTF, PLY, SPZ, "LDB")))
"""The identity and a half turn about each axis. Tools differ by one of these on a splat file's axes."""


def mapped(splats: Splats, matrix: Array) -> Splats:
    """Apply any 4×4 affine transform. If it stretches or mirrors, each splat gets new principal axes."""
    if np.array_equal(matrix, np.eye(4)):
        return splats
    linear = matrix[:3, :3]
    rotation, stretch = polar(linear)
    if np.linalg.det(linear) > 0 and np.allclose(stretch / stretch[0, 0], np.eye(3), atol=1e-6):
        return splats.moved(matrix)
    frames, scales, _ = np.linalg.svd(
        linear @ Rotation.from_quat(splats.rotations).as_matrix() * splats.scales[:, None]
    )
    frames[:, :, 2] *= np.linalg.det(frames)[:, None]
    return replace(
        splats,
        positions=transform(matrix, splats.positions).astype(np.float32),
        rotations=Rotation.from_matrix(frames).as_quat().astype(np.float32),
        scales=scales.astype(np.float32),
        harmonics=turned(splats.harmonics, rotation),
    )
