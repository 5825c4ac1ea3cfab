"""A face descriptor for matching people, pooled from tens of thousands of ordinal contrast relations.

The landmarks warp the photo onto the mean face, which removes much of the pose and expression. Each sample is then
compared with its neighbours, and the signs are averaged in small cells. A cell's values are bounded, so an occlusion
spoils only the cells that it covers. As in `contrast`, only the order of the pixel values matters.
"""

from functools import cache

import cv2
import numpy as np
from scipy.spatial import Delaunay

from mien.arrays import Array
from mien.face.measures.contrast import brightness
from mien.face.model.bundled import head_model

CELLS = 24  # cells across the face
CELL = 4  # samples across a cell
STEPS = ((0, 1), (1, 1), (1, 0), (1, -1))  # (down, across); the samples at plus and minus each step are compared


def contrast_descriptor(image: Array, points: Array) -> Array:
    """Describe a face by its local order of light and dark, to match people across photos.

    With the same landmarks, a strictly rising tone curve leaves the result unchanged, and a negative image negates it.

    Parameters
    ----------
    image : (H, W, 3) uint8
        An RGB photo. Its green channel is taken as the brightness.
    points : (468, 2) or (468, 3) float
        The landmarks in pixels, in MediaPipe's order, such as `fit_photo(image).landmarks`.

    Returns
    -------
    (2304,) float32
        The descriptor. Compare two of them by their cosine similarity.
    """
    corners, shares, inside = _chart()
    fine = brightness(image, np.einsum("yxk,yxkc->yxc", shares, points[corners, :2]))
    samples = np.where(inside, cv2.medianBlur(fine, 3), np.float32(np.nan))[::2, ::2]
    samples = np.pad(samples, 1, constant_values=np.nan)
    pairs = [np.roll(samples, step, (0, 1)) - np.roll(samples, np.negative(step), (0, 1)) for step in STEPS]
    signs = np.sign(np.dstack(pairs)[1:-1, 1:-1])
    known, signs = np.isfinite(signs).astype(np.float32), np.nan_to_num(signs)
    # Light from one side biases the signs of whole regions, so their local mean is subtracted.
    around, weight = (cv2.GaussianBlur(values, (0, 0), CELL) for values in (signs, known))
    centred = known * (signs - around / np.maximum(weight, 1e-6))
    return centred.reshape(CELLS, CELL, CELLS, CELL, -1).mean(axis=(1, 3)).ravel()


@cache
def _chart() -> tuple[Array, Array, Array]:
    """A grid over the mean face, twice as fine as the samples.

    Returns each grid point's three landmarks, its barycentric weights, and whether it lies on the face.
    """
    model, side = head_model(), 2 * CELLS * CELL
    face = model.dense["colour"].on(model.shape(model.prior.mean))[:, :2] * (1, -1)
    mesh = Delaunay((face - face.min(axis=0)) / np.ptp(face, axis=0))
    grid = (np.indices((side, side))[::-1].transpose(1, 2, 0) + 0.5) / side
    found = mesh.find_simplex(grid)
    maps = mesh.transform[found]
    shares = np.einsum("yxij,yxj->yxi", maps[..., :2, :], grid - maps[..., 2, :])
    return mesh.simplices[found], np.dstack([shares, 1 - shares.sum(axis=2)]), found >= 0
