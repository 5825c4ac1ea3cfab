"""Warps photos with a thin-plate spline, so that their landmarks move to given places."""

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from mien.arrays import Array
from mien.io.images import shrunk

_MARGIN = 1.7  # The side of a portrait, relative to the size of the face.
_GRID = 64  # The warp is computed at this many places along each side, and interpolated between them.


def portrait(image: Array, marks: Array, wanted: Array, side: int) -> Array:
    """A square picture of the face, with the (L, 2) `marks` of `image` moved to `wanted`.

    The scale and position of `wanted` do not matter.
    """
    low, high = wanted.min(axis=0), wanted.max(axis=0)
    places = (wanted - (low + high) / 2) / (_MARGIN * (high - low).max()) + 0.5
    # The border is held by the similarity that fits best, so that only the face is warped.
    flat, given = places @ (1, 1j), marks @ (1, 1j)
    turn, shift = np.linalg.lstsq(np.c_[flat, np.ones(len(flat))], given)[0]
    border = np.array([(x, y) for x in np.linspace(0, 1, 5) for y in np.linspace(0, 1, 5) if {x, y} & {0, 1}])
    held = border @ (1, 1j) * turn + shift
    spline = RBFInterpolator(
        np.vstack([places, border]), np.vstack([marks, np.c_[held.real, held.imag]]), smoothing=1e-3
    )
    steps = (np.arange(_GRID) + 0.5) / _GRID
    field = spline(np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)).reshape(_GRID, _GRID, 2)
    if (coarser := int(abs(turn) / side)) > 1:  # Shrink the photo first, or its fine detail would alias.
        size = np.array(image.shape[1::-1])
        image, field = shrunk(image, tuple(size // coarser)), field * (size // coarser / size)
    field = cv2.resize(field.astype(np.float32) - 0.5, (side, side), interpolation=cv2.INTER_CUBIC)
    return cv2.remap(image, field[..., 0], field[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
