"""Ordinal contrast: which of two parts of a face is the brighter (Gilad, Meng and Sinha 2009).

Only the order of the pixels' values is used, so any strictly rising tone curve leaves every result as it
is, and a negative flips it. For that to hold exactly, brightness is the green channel and not a mix of
three, pixels are picked and never blended, and a median is of an odd number of them. A tie gives 0.
"""

import numpy as np

from mien.arrays import Array

# The landmarks at each region's corners: top left, top right, bottom left, bottom right, or their mirror image.
REGIONS = {
    "right eye": (30, 56, 110, 26),
    "left eye": (260, 286, 339, 256),
    "forehead": (108, 337, 107, 336),
    "right forehead": (104, 108, 105, 107),
    "left forehead": (333, 337, 334, 336),
    "nose": (196, 419, 45, 275),
    "right cheek": (117, 119, 187, 36),
    "left cheek": (346, 348, 411, 266),
    "mouth": (40, 270, 91, 321),
    "chin": (201, 421, 148, 377),
}
# Sinha's relations: on most faces in most lights, the first is darker than the second.
RELATIONS = (
    *(
        (f"{side} eye", brighter)
        for side in ("right", "left")
        for brighter in ("forehead", f"{side} forehead", "nose", f"{side} cheek")
    ),
    *(("mouth", brighter) for brighter in ("right cheek", "left cheek", "chin", "nose")),
)
_CORNERS = np.array(list(REGIONS.values()))
_DARKER, _BRIGHTER = np.array([[list(REGIONS).index(name) for name in pair] for pair in RELATIONS]).T
_STEPS = np.c_[1 - (np.arange(9) + 0.5) / 9, (np.arange(9) + 0.5) / 9]
_GRID = np.kron(_STEPS, _STEPS)  # (81, 4) the corners' shares in each sample of a region


def contrast_features(image: Array, points: Array) -> Array:
    """Test Sinha's 12 ordinal contrast relations, such as "the eye is darker than the forehead", on a face.

    Parameters
    ----------
    image : (H, W, 3) uint8
        An RGB photo. Its green channel is taken as the brightness.
    points : (468, 2) or (468, 3) float
        The landmarks in pixels, in MediaPipe's order, such as `fit_photo(image).landmarks`.

    Returns
    -------
    (12,) int8
        For each of `RELATIONS`: 1 if it holds, −1 if it is reversed, and 0 for a tie.
    """
    medians = np.median(brightness(image, _GRID @ points[_CORNERS, :2]), axis=1)
    return np.sign(medians[_BRIGHTER] - medians[_DARKER]).astype(np.int8)


def brightness(image: Array, places: Array) -> Array:
    """The green values of the pixels at (..., 2) positions. Positions outside the image are clamped to its edge."""
    x, y = (np.clip(places[..., axis], 0, image.shape[1 - axis] - 1).astype(np.intp) for axis in (0, 1))
    return image[y, x, 1]
