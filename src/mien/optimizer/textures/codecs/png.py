"""A PNG whose precision varies from place to place, for images with alpha.

Each texel's difference from the PNG filter's prediction is rounded to a multiple of a local step, which leaves
Deflate few symbols. Alpha that is clear or opaque stays exactly so.
"""

import struct
import zlib

import cv2
import numpy as np

from mien.arrays import Array
from mien.optimizer.textures.codecs.weighted_image import WeightedImage, spectra
from mien.runtime.jit import kernel, whole

STEP = 12.0  # sets the step from λ, as `jpeg.AC_STEP` does; a higher value gives fewer bytes and more error
COARSEST = 32  # the largest step, in levels
_AVERAGE = 3  # the filter that predicts the mean of the left and upper texels


class Png:
    """Encodes one image at any λ, which is the error that one bit must save."""

    def __init__(self, image: WeightedImage, pixels: Array) -> None:
        self._image, self._pixels = image, pixels

    def __call__(self, lambda_: float) -> bytes:
        height, width = self._pixels.shape[:2]
        weights, shapes = self._image.weights((width, height), 0)
        wanted = np.log2(STEP * lambda_ / (weights * spectra()[shapes, :21].mean(axis=2) + 1e-300)) / 2
        wanted = cv2.blur(np.clip(wanted, -1, 6), (2, 2)) + np.random.default_rng(0).uniform(-0.25, 0.25, wanted.shape)
        steps = np.clip(2 ** np.round(wanted), 1, COARSEST).astype(np.int64)  # the jitter makes sizes vary smoothly
        data = zlib.compressobj(6, strategy=zlib.Z_FILTERED)
        chunks = {
            b"IHDR": struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0),
            b"IDAT": data.compress(_filtered(self._pixels, steps).tobytes()) + data.flush(),
            b"IEND": b"",
        }
        return b"\x89PNG\r\n\x1a\n" + b"".join(
            struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
            for name, body in chunks.items()
        )


@kernel
def _filtered(pixels: Array, steps: Array) -> Array:
    height, width = pixels.shape[:2]
    lines = np.full((height, 1 + 4 * width), _AVERAGE, np.uint8)
    # The decoded texels: a zero, then this row so far, then the rest of the row above.
    shown = np.zeros((width + 1, 4), np.int64)
    for j in range(height):
        for i in range(width):
            for k in range(4):
                value, guess, step = whole(pixels[j, i, k]), (shown[i, k] + shown[i + 1, k]) // 2, steps[j // 8, i // 8]
                if k < 3 or 0 < value < 255:
                    value = guess + step * np.sign(value - guess) * ((abs(value - guess) + step // 2) // step)
                shown[i + 1, k] = min(max(value, 0), 255)
                lines[j, 1 + 4 * i + k] = (shown[i + 1, k] - guess) & 255
    return lines
