"""A face as tens of thousands of ordinal relations, pooled into a descriptor to match people by.

The landmarks carry the photo onto the mean face, which undoes much of a pose or an expression. There
each spot is compared with its neighbours, and the signs are averaged in small cells. Every cell has
a bounded say, so a covered part spoils its own share and no more. As in `contrast`, only order counts.
"""

from functools import cache

import cv2
import numpy as np
from scipy.spatial import Delaunay

from mien.arrays import Array
from mien.face.measures.contrast import brightness
from mien.face.model.bundled import head_model

CELLS = 24  # across the face
CELL = 4  # spots across a cell
STEPS = ((0, 1), (1, 1), (1, 0), (1, -1))  # a relation is of the spots a step before and after one, down and across


def contrast_descriptor(image: Array, points: Array) -> Array:
    """(2304,) float32, to be compared by cosine, from an (H, W, 3) uint8 image and its (468, 2 or 3) landmarks.

    With the same landmarks, a strictly rising tone curve leaves it as it is, and a negative negates it.
    """
    corners, shares, inside = _chart()
    fine = brightness(image, np.einsum("yxk,yxkc->yxc", shares, points[corners, :2]))
    spots = np.where(inside, cv2.medianBlur(fine, 3), np.float32(np.nan))[::2, ::2]
    spots = np.pad(spots, 1, constant_values=np.nan)
    pairs = [np.roll(spots, step, (0, 1)) - np.roll(spots, np.negative(step), (0, 1)) for step in STEPS]
    signs = np.sign(np.dstack(pairs)[1:-1, 1:-1])
    known, signs = np.isfinite(signs).astype(np.float32), np.nan_to_num(signs)
    # Light from one side tilts whole regions one way, so each sign counts by how it differs from those around.
    around, weight = (cv2.GaussianBlur(values, (0, 0), CELL) for values in (signs, known))
    own = known * (signs - around / np.maximum(weight, 1e-6))
    return own.reshape(CELLS, CELL, CELLS, CELL, -1).mean(axis=(1, 3)).ravel()


@cache
def _chart() -> tuple[Array, Array, Array]:
    """For a grid over the mean face, twice as fine as the spots: three landmarks, their shares, and if it is on it."""
    model, side = head_model(), 2 * CELLS * CELL
    face = model.dense["colour"].on(model.shape(model.prior.mean))[:, :2] * (1, -1)
    mesh = Delaunay((face - face.min(axis=0)) / np.ptp(face, axis=0))
    grid = (np.indices((side, side))[::-1].transpose(1, 2, 0) + 0.5) / side
    found = mesh.find_simplex(grid)
    maps = mesh.transform[found]
    shares = np.einsum("yxij,yxj->yxi", maps[..., :2, :], grid - maps[..., 2, :])
    return mesh.simplices[found], np.dstack([shares, 1 - shares.sum(axis=2)]), found >= 0
