"""The columns of the float32 tables that the splat kernels read."""

import numpy as np
from scipy.special import expit, logit

from mien.arrays import Array
from mien.asset.splats.model import Splats
from mien.geometry.measure import normalised
from mien.render.camera import Camera
from mien.render.pinhole import Pinhole

TILE = 8  # pixels a side

# Parameters: the position, log scales, a quaternion of any length, the opacity's logit, and RGB for each harmonic.
POSITION, SCALE, ROTATION, OPACITY, HARMONICS = 0, 3, 6, 10, 11

# Footprints: the centre in pixels, the inverse covariance, opacity, colour, depth, and half the bounding box.
X, Y, XX, XY, YY, ALPHA, RED, GREEN, BLUE, DEPTH, REACH_X, REACH_Y = range(12)
FOOTPRINT = 12

# A footprint's gradients have the first nine columns. With h the gradient by log alpha at a pixel that lies
# (dx, dy) from the centre, the first six are the sums of h·dx, h·dy, h·dx², h·dx·dy, h·dy² and h.
GRADIENTS = 9

# A lens: the four rows of the camera's matrix, then the eye in homogeneous coordinates.
EYE = 4


def parameters_of(splats: Splats) -> Array:
    opacities = logit(np.clip(splats.opacities.astype(float), 1e-7, 1 - 1e-7))
    scales = np.log(np.maximum(splats.scales, 1e-20))
    columns = splats.positions, scales, splats.rotations, opacities[:, None], splats.harmonics.reshape(len(splats), -1)
    return np.hstack(columns, dtype=np.float32)


def splats_of(parameters: Array) -> Splats:
    positions, scales, rotations, opacities, harmonics = np.hsplit(parameters, [SCALE, ROTATION, OPACITY, HARMONICS])
    colours = harmonics.reshape(len(parameters), -1, 3)
    return Splats(positions.copy(), normalised(rotations), np.exp(scales), expit(opacities[:, 0]), colours.copy())


def lens_of(camera: Camera | Pinhole) -> Array:
    """(5, 4) the camera's matrix, followed by the position of its eye in homogeneous coordinates."""
    if isinstance(camera, Pinhole):
        eye = np.r_[camera.eye, 1]
    elif camera.distance:
        eye = np.r_[camera.centre + camera.distance * camera.rotation[2], 1]
    else:
        eye = np.r_[camera.rotation[2], 0]
    return np.vstack([camera.matrix(), eye], dtype=np.float32)


def tiles_over(size: tuple[int, int]) -> tuple[int, int]:
    return -(-size[0] // TILE), -(-size[1] // TILE)
