"""A WebP whose quality varies from place to place.

libwebp takes one quality for the whole image. It is set for the places that matter most, and detail that is not
worth its bits elsewhere is taken out beforehand.
"""

import cv2
import numpy as np

from mien.arrays import Array
from mien.budget.textures.canvas import DCT, YCC, Canvas, coefficients, planes, spectra
from mien.media import encode_image

WORTH_CODING = 6.0  # bits
STEP = 9.0  # as in `jpeg`
_QUALITIES = ((4, 8, 14, 26, 38, 52, 75, 130), (100, 95, 88, 75, 50, 25, 8, 0))  # about the step that each uses


class Webp:
    """Ready to be encoded at any price."""

    def __init__(self, canvas: Canvas, pixels: Array) -> None:
        self._canvas, self._alpha = canvas, pixels[..., 3]
        self._values = [coefficients(plane) for plane in planes(pixels)[:3]]

    def __call__(self, price: float) -> bytes:
        height, width = self._alpha.shape
        kept, step = [], 0.0
        for k, values in enumerate(self._values):
            weights, shapes = self._canvas.weights((width, height), k)
            each = (weights / price).astype(np.float32)[..., None] * spectra().astype(np.float32)[shapes]
            gain = np.clip(each * values**2 / WORTH_CODING, 0, 1)
            if k == 0:
                step = np.sqrt(STEP * gain[..., 1:].sum() / ((each * gain)[..., 1:].sum() + 1e-30)) or np.inf
            gain[..., :3] = 1
            blocks = ((values * gain).reshape(-1, 64) @ DCT).reshape(*values.shape[:2], 8, 8).transpose(0, 2, 1, 3)
            kept.append(blocks.reshape(8 * len(values), -1)[:height, :width])
        colours = cv2.transform(np.dstack(kept), np.c_[np.linalg.inv(YCC[:3, :3]), np.full(3, 128.5)])
        pixels = np.dstack([np.clip(colours, 0, 255).astype(np.uint8), self._alpha][: 1 + self._canvas.has_alpha])
        quality = float(np.interp(step, *_QUALITIES))
        options = {
            "alpha_quality": int(min(100, 30 + quality)),
            "method": 4 if pixels.size < 2**22 else 2,
            "exact": True,
        }
        return encode_image(pixels, "WEBP", quality=quality, **options)
