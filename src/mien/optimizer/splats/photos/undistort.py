"""Reads a photo, scales it down, and removes its lens distortion."""

from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about
from mien.io.files import read_bytes
from mien.io.images import decode_image, exif_orientation, image_size
from mien.optimizer.splats.photos.calibration import CalibratedPhoto
from mien.optimizer.splats.photos.lens import Lens
from mien.render.pinhole import Pinhole

_QUARTER_TURNS: dict[object, int] = {6: -1, 8: 1}  # by EXIF orientation
_straightened = lru_cache(4)(Lens.straightened)  # most photos share a lens


def undistort(calibrated: CalibratedPhoto, longest: int) -> tuple[Pinhole, Array]:
    """The camera, and (H, W, 4) uint8 pixels with straight alpha and no side over `longest`."""
    pixels = _decoded(calibrated.photo, calibrated.lens.size)
    height, width = pixels.shape[:2]
    if calibrated.mask:
        mask = _decoded(calibrated.mask, calibrated.lens.size)
        kept = cv2.multiply(mask[..., :3].max(axis=2), mask[..., 3], scale=1 / 255)
        kept = cv2.resize(kept * 255 if kept.max() == 1 else kept, (width, height), interpolation=cv2.INTER_AREA)
        pixels[..., 3] = cv2.multiply(pixels[..., 3], kept, scale=1 / 255)
    factor = min(1, longest / max(width, height))
    lens = calibrated.lens.resized((max(1, round(width * factor)), max(1, round(height * factor))))
    if factor < 1 or lens.distorts:
        # Premultiplied alpha keeps the colour of transparent pixels from bleeding into their neighbours.
        pixels = cv2.resize(cv2.cvtColor(pixels, cv2.COLOR_RGBA2mRGBA), lens.size, interpolation=cv2.INTER_AREA)
        if lens.distorts:
            with about(calibrated.photo):
                lens, places = _straightened(lens)
            x, y = np.moveaxis(places, 2, 0) - 0.5  # OpenCV's pixel centres are whole numbers
            pixels = cv2.remap(pixels, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        pixels = cv2.cvtColor(np.minimum(pixels, pixels[..., 3:]), cv2.COLOR_mRGBA2RGBA)
    return Pinhole(calibrated.view, lens.focal, lens.principal, lens.size), pixels


def stored_size(path: Path) -> tuple[int, int]:
    with about(path):
        return image_size(read_bytes(path))


def _decoded(path: Path, calibrated: tuple[int, int]) -> Array:
    """The pixels as stored, which is how COLMAP, Instant NGP and nerfstudio take them.

    A quarter turn in the EXIF data is applied only where the calibration's shape shows that its maker did so.
    """

    def fits(pixels: Array) -> bool:
        height, width = pixels.shape[:2]
        return abs(width * calibrated[1] - height * calibrated[0]) <= sum(calibrated)  # each side to a pixel

    with about(path):
        pixels = decode_image(data := read_bytes(path))
        if fits(pixels):
            return pixels
        turned = np.rot90(pixels, _QUARTER_TURNS.get(exif_orientation(data), 0))
        if fits(turned):
            return np.ascontiguousarray(turned)
        raise InputError(
            f"is {pixels.shape[1]}×{pixels.shape[0]} but was calibrated as {calibrated[0]}×{calibrated[1]}; "
            "use the photos that were calibrated, not cropped or turned ones"
        )
