"""The gradient of a picture's loss: L1, mixed with SSIM (Wang et al. 2004) over the 11×11 windows inside it.

The loss is a sum over pixels, (1 − s)·|drawn − wanted| + s·(1 − SSIM). Adam does not see its scale.
"""

from collections.abc import Sequence

import numpy as np

from mien.arrays import Array
from mien.jit import portable
from mien.jit import single as f
from mien.render.splats import Rasteriser

SSIM_SHARE = 0.2
TAPS = 11
_BELL = np.exp(-0.5 * ((np.arange(TAPS) - TAPS // 2) / 1.5) ** 2)
WINDOW = tuple(map(np.float32, _BELL / _BELL.sum()))
_C1, _C2 = f(0.01**2), f(0.03**2)
_EDGE = TAPS - 1


class Loss:
    def __init__(self, rasteriser: Rasteriser, ssim_share: float = SSIM_SHARE) -> None:
        self._rasteriser, self._share = rasteriser, f(ssim_share)
        self.pulls, self._wanted = rasteriser.zeros(3, *rasteriser.plane), rasteriser.zeros(3, *rasteriser.plane)
        self._across, self._slopes = rasteriser.zeros(4, *rasteriser.plane), rasteriser.zeros(3, *rasteriser.plane)

    def measure(self, image: Array, backdrop: Sequence[float]) -> None:
        """Fill `pulls` for the rasteriser's picture against `image`: (H, W) uint32 of sRGB bytes and straight alpha."""
        (height, width), each, drawn = image.shape, self._rasteriser.device.each, self._rasteriser.picture
        each(
            _absolute,
            height,
            width,
            drawn,
            image,
            tuple(map(f, backdrop)),
            f(1) - self._share,
            self._wanted,
            self.pulls,
        )
        for channel in range(3 if self._share else 0):
            each(_moments_across, height, width, drawn, self._wanted, channel, self._across)
            each(_similarity_slopes, height, width, self._across, (width, height), self._slopes)
            each(_slopes_across, height + _EDGE, width, self._slopes, self._across)
            each(_add_similarity, height, width, self._across, drawn, self._wanted, channel, self._share, self.pulls)


@portable
def _absolute(
    y: int, x: int, drawn: Array, image: Array, backdrop: tuple[float, ...], share: float, wanted: Array, pulls: Array
) -> None:
    alpha = f(np.int32(image[y, x] >> 24)) / f(255)
    for c in range(3):
        wanted[c, y, x] = backdrop[c] + alpha * (f(np.int32(image[y, x] >> 8 * c & 255)) / f(255) - backdrop[c])
        miss = drawn[c, y, x] - wanted[c, y, x]
        pulls[c, y, x] = share if miss > 0 else -share if miss < 0 else f(0)


@portable
def _moments_across(y: int, x: int, drawn: Array, wanted: Array, c: int, out: Array) -> None:
    mean_a = mean_b = squares = product = f(0)
    for k in range(TAPS):
        a, b = drawn[c, y, x + k], wanted[c, y, x + k]
        mean_a, mean_b = mean_a + WINDOW[k] * a, mean_b + WINDOW[k] * b
        squares, product = squares + WINDOW[k] * (a * a + b * b), product + WINDOW[k] * a * b
    out[0, y, x], out[1, y, x], out[2, y, x], out[3, y, x] = mean_a, mean_b, squares, product


@portable
def _down(planes: Array, plane: int, y: int, x: int) -> float:
    total = f(0)
    for k in range(TAPS):
        total += WINDOW[k] * planes[plane, y + k, x]
    return total


@portable
def _similarity_slopes(y: int, x: int, moments: Array, size: tuple[int, int], out: Array) -> None:
    """How the SSIM of the window whose corner is here changes with the mean, the squares and the product.

    They are stored at the opposite corner, so that the same filter carries them back to the pixels.
    """
    a, b, squares, product = (
        _down(moments, 0, y, x),
        _down(moments, 1, y, x),
        _down(moments, 2, y, x),
        _down(moments, 3, y, x),
    )
    light, all_light = f(2) * a * b + _C1, a * a + b * b + _C1
    contrast, all_contrast = f(2) * (product - a * b) + _C2, max(squares - a * a - b * b, f(0)) + _C2
    inside = f(1) if (x + _EDGE < size[0]) & (y + _EDGE < size[1]) else f(0)
    inverse = inside / (all_light * all_contrast)
    similarity = light * contrast * inverse
    by_mean = f(2) * inverse * (b * (contrast - light) - a * similarity * (all_contrast - all_light))
    out[0, y + _EDGE, x + _EDGE] = by_mean
    out[1, y + _EDGE, x + _EDGE] = -similarity * all_light * inverse
    out[2, y + _EDGE, x + _EDGE] = f(2) * light * inverse


@portable
def _slopes_across(y: int, x: int, slopes: Array, out: Array) -> None:
    for plane in range(3):
        total = f(0)
        for k in range(TAPS):
            total += WINDOW[k] * slopes[plane, y, x + k]
        out[plane, y, x] = total


@portable
def _add_similarity(
    y: int, x: int, slopes: Array, drawn: Array, wanted: Array, c: int, share: float, pulls: Array
) -> None:
    by_mean, by_squares, by_product = _down(slopes, 0, y, x), _down(slopes, 1, y, x), _down(slopes, 2, y, x)
    pulls[c, y, x] -= share * (by_mean + f(2) * drawn[c, y, x] * by_squares + wanted[c, y, x] * by_product)
