"""A WebP whose quality varies from place to place.

libwebp takes one quality for the whole image, so that is set for the places that matter most. Elsewhere, detail that
saves too little error for its bits is filtered out before encoding.
"""

import cv2
import numpy as np

from mien.arrays import Array
from mien.io.images import encode_image, shrunk
from mien.optimizer.textures.codecs.weighted_image import DCT, YCC, WeightedImage, coefficients, planes, spectra

COEFFICIENT_BITS = 6.0  # about what it costs to code one coefficient; a higher value filters out more detail
STEP = 9.0  # sets the step from λ, as `jpeg.AC_STEP` does; a higher value gives fewer bytes and more error
# Quantisation steps, and the libwebp quality that gives about each of them.
_QUALITIES = ((4, 8, 14, 26, 38, 52, 75, 130), (100, 95, 88, 75, 50, 25, 8, 0))
# Colour qualities, and the alpha quality for each. At those, libwebp keeps 8, 16, 32 and 256 levels of alpha.
_ALPHA_QUALITIES = ((0, 60, 90, 100), (30, 70, 72, 100))
MASK_LEVELS = 4  # enough to place a mask's edge within a third of a texel


class Webp:
    """Encodes one image at any λ, which is the error that one bit must save."""

    def __init__(self, image: WeightedImage, pixels: Array) -> None:
        self._image, self._alpha = image, _cheap_alpha(image, pixels[..., 3])
        self._values = [coefficients(plane) for plane in planes(pixels)[:3]]
        weighed = (image.weights(pixels.shape[1::-1], k) for k in range(3))
        self._weights = [
            own.astype(np.float32)[..., None] * spectra().astype(np.float32)[rows] for own, rows in weighed
        ]

    def __call__(self, lambda_: float, *, draft: bool = False) -> bytes:
        """A `draft` takes about a third of the time, and a tenth more bytes."""
        height, width = self._alpha.shape
        kept, step = [], 0.0
        for k, (values, weights) in enumerate(zip(self._values, self._weights, strict=True)):
            gain = np.square(values)
            gain *= weights
            gain *= np.float32(1 / (lambda_ * COEFFICIENT_BITS))
            np.minimum(gain, 1, out=gain)
            if k == 0:
                weighted = np.einsum("rck,rck->", weights[..., 1:], gain[..., 1:], dtype=float) / lambda_
                step = np.sqrt(STEP * gain[..., 1:].sum() / (weighted + 1e-30)) or np.inf
            gain[..., :3] = 1
            blocks = ((values * gain).reshape(-1, 64) @ DCT).reshape(*values.shape[:2], 8, 8).transpose(0, 2, 1, 3)
            kept.append(blocks.reshape(8 * len(values), -1)[:height, :width])
        colours = cv2.transform(np.dstack(kept), np.c_[np.linalg.inv(YCC[:3, :3]), np.full(3, 128.5)])
        pixels = np.dstack([np.clip(colours, 0, 255).astype(np.uint8), self._alpha][: 1 + self._image.has_alpha])
        quality = float(np.interp(step, *_QUALITIES))
        options = {
            "alpha_quality": 100 if self._image.cutoff is not None else int(np.interp(quality, *_ALPHA_QUALITIES)),
            "method": 1 if draft else 4 if pixels.size < 2**22 else 2,
            "exact": True,
        }
        return encode_image(pixels, "WEBP", quality=quality, **options)


def _cheap_alpha(image: WeightedImage, alpha: Array) -> Array:
    """Remove the detail from alpha that can never be seen, because WebP stores alpha without loss."""
    if not image.has_alpha:
        return alpha
    shown = cv2.dilate(shrunk(image.used, alpha.shape[::-1]), np.ones((3, 3), np.uint8)) > 0
    levels, threshold = np.arange(256.0), 255 * (0.5 if image.cutoff is None else image.cutoff)
    if image.cutoff is not None:  # each value stays on its side of the cutoff
        choices = np.linspace(0, 255, MASK_LEVELS).round()
        crosses = (levels[:, None] >= threshold) != (choices >= threshold)
        levels = choices[(np.abs(levels[:, None] - choices) + 256 * crosses).argmin(axis=1)]
    return np.where(shown, levels.astype(np.uint8)[alpha], np.uint8(255) * (alpha >= threshold))
