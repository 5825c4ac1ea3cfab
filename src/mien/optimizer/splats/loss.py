"""The gradient of a picture's loss: L1, mixed with SSIM (Wang et al. 2004) over the 11×11 windows inside it.

The loss is a sum over pixels, (1 − s)·|drawn − wanted| + s·(1 − SSIM). Its scale does not matter to Adam.
"""

from collections.abc import Sequence

import numpy as np

from mien.arrays import Array
from mien.render.splats import Rasteriser
from mien.render.splats.device import Cell
from mien.runtime.jit import portable
from mien.runtime.jit import single as f

SSIM_SHARE = 0.2  # s in the formula above
TAPS = 11
_BELL = np.exp(-0.5 * ((np.arange(TAPS) - TAPS // 2) / 1.5) ** 2)
WINDOW = tuple(map(np.float32, _BELL / _BELL.sum()))
_C1, _C2 = f(0.01**2), f(0.03**2)
_EDGE = TAPS - 1


class Loss:
    """Computes the gradient. SSIM takes several passes, because one loop over many arrays is not vectorised."""

    def __init__(self, rasteriser: Rasteriser, ssim_share: float = SSIM_SHARE) -> None:
        self._rasteriser, self._share = rasteriser, f(ssim_share)
        self.gradient, self._wanted = rasteriser.zeros(3, *rasteriser.plane), rasteriser.zeros(3, *rasteriser.plane)
        self._planes = [rasteriser.zeros(count, *rasteriser.plane) for count in (12, 12, 9) if ssim_share]

    def measure(self, image: Array, backdrop: Sequence[float]) -> None:
        """Fill `gradient` for the rasteriser's picture against the target `image`.

        The image is (H, W) uint32, each of which holds three sRGB bytes and a straight alpha.
        """
        height, width = image.shape
        each = self._rasteriser.device.each
        pictures = self._rasteriser.picture, self._wanted
        each(
            _absolute, (1, height, width), *pictures, image, tuple(map(f, backdrop)), f(1) - self._share, self.gradient
        )
        if self._share:
            moments, halfway, slopes = self._planes
            each(_products, (3, height, width), *pictures, moments)
            each(_filter_across, (12, height, width), moments, halfway)
            each(_filter_down, (12, height, width), halfway, moments)
            each(_similarity_slopes, (3, height, width), (width, height), moments, slopes)
            each(_filter_across, (9, height + _EDGE, width), slopes, halfway)
            each(_add_similarity, (3, height, width), *pictures, halfway, self._share, self.gradient)


@portable
def _absolute(
    cell: Cell, drawn: Array, wanted: Array, image: Array, backdrop: tuple[float, ...], share: float, gradient: Array
) -> None:
    _, y, x = cell
    alpha = f(np.int32(image[y, x] >> 24)) / f(255)
    for c in range(3):
        wanted[c, y, x] = backdrop[c] + alpha * (f(np.int32(image[y, x] >> 8 * c & 255)) / f(255) - backdrop[c])
        residual = drawn[c, y, x] - wanted[c, y, x]
        gradient[c, y, x] = share if residual > 0 else -share if residual < 0 else f(0)


@portable
def _filtered(planes: Array, p: int, y: int, x: int, down: int, across: int) -> float:
    """Sum the window that starts here, along one axis. It is unrolled, so that the loop over x is the innermost."""
    return (
        WINDOW[0] * (planes[p, y, x] + planes[p, y + 10 * down, x + 10 * across])
        + WINDOW[1] * (planes[p, y + down, x + across] + planes[p, y + 9 * down, x + 9 * across])
        + WINDOW[2] * (planes[p, y + 2 * down, x + 2 * across] + planes[p, y + 8 * down, x + 8 * across])
        + WINDOW[3] * (planes[p, y + 3 * down, x + 3 * across] + planes[p, y + 7 * down, x + 7 * across])
        + WINDOW[4] * (planes[p, y + 4 * down, x + 4 * across] + planes[p, y + 6 * down, x + 6 * across])
        + WINDOW[5] * planes[p, y + 5 * down, x + 5 * across]
    )


@portable
def _filter_across(cell: Cell, planes: Array, out: Array) -> None:
    out[cell] = _filtered(planes, *cell, 0, 1)


@portable
def _filter_down(cell: Cell, planes: Array, out: Array) -> None:
    out[cell] = _filtered(planes, *cell, 1, 0)


@portable
def _products(cell: Cell, drawn: Array, wanted: Array, out: Array) -> None:
    c, y, x = cell
    a, b = drawn[c, y, x], wanted[c, y, x]
    out[c, y, x], out[c + 3, y, x], out[c + 6, y, x], out[c + 9, y, x] = a, b, a * a + b * b, a * b


@portable
def _similarity_slopes(cell: Cell, size: tuple[int, int], moments: Array, out: Array) -> None:
    """How the SSIM of the window whose corner is here changes with the mean, the squares and the product.

    They are stored at the opposite corner, so that the same filter carries them back to the pixels.
    """
    c, y, x = cell
    a, b, squares, product = moments[c, y, x], moments[c + 3, y, x], moments[c + 6, y, x], moments[c + 9, y, x]
    light, all_light = f(2) * a * b + _C1, a * a + b * b + _C1
    contrast, all_contrast = f(2) * (product - a * b) + _C2, max(squares - a * a - b * b, f(0)) + _C2
    inside = f(1) if (x + _EDGE < size[0]) & (y + _EDGE < size[1]) else f(0)
    inverse = inside / (all_light * all_contrast)
    similarity = light * contrast * inverse
    by_mean = f(2) * inverse * (b * (contrast - light) - a * similarity * (all_contrast - all_light))
    out[c, y + _EDGE, x + _EDGE] = by_mean
    out[c + 3, y + _EDGE, x + _EDGE] = -similarity * all_light * inverse
    out[c + 6, y + _EDGE, x + _EDGE] = f(2) * light * inverse


@portable
def _add_similarity(cell: Cell, drawn: Array, wanted: Array, slopes: Array, share: float, gradient: Array) -> None:
    c, y, x = cell
    by_squares, by_product = _filtered(slopes, c + 3, y, x, 1, 0), _filtered(slopes, c + 6, y, x, 1, 0)
    total = _filtered(slopes, c, y, x, 1, 0) + f(2) * drawn[c, y, x] * by_squares + wanted[c, y, x] * by_product
    gradient[c, y, x] -= share * total
