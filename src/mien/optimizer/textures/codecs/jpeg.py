"""A JPEG whose quality varies from block to block, with quantisation tables made for the image."""

import cv2
import numpy as np

from mien.arrays import Array
from mien.io.images import shrunk
from mien.optimizer.textures.codecs.jpeg_file import ac_tokens, dc_order, dc_tokens, symbol_counts, write_jpeg
from mien.optimizer.textures.codecs.trellis import choose_ac, choose_dc
from mien.optimizer.textures.codecs.weighted_image import WeightedImage, coefficients, planes, spectra
from mien.optimizer.textures.resampling import Size
from mien.runtime.jit import spread

# A step q costs w·q²/12 in error and saves log2(q) bits, so the best has w·q² = 6 / ln 2. Finer ones do better
# here, as the search drops what is not worth its bits.
AC_STEP, DC_STEP = 5.5, 3.5
WORTH_CODING = 6.0  # bits: about what a coefficient costs
ENDING = 0.6  # of an end-of-run code, which empty blocks before it would have needed in any case
_ROUND_TRIP = np.array([1, 6, 1]) / 8  # doubling a plane and halving it again
_SAMPLE = 4096  # blocks that the tables are made from
_FIRST_BITS = 2.0 + np.arange(256) // 16 * 0.7 + np.arange(256) % 16 * 0.7


class Jpeg:
    """Ready to be encoded at any price."""

    def __init__(self, canvas: WeightedImage, pixels: Array, *, subsampled: bool = False) -> None:
        """`subsampled` halves the chroma, and needs sides that are multiples of 16."""
        self._canvas, self._size, self._sampling = canvas, (pixels.shape[1], pixels.shape[0]), 1 + subsampled
        half = self._size[0] // self._sampling, self._size[1] // self._sampling
        luma, blue, red, _ = planes(pixels)
        self._sizes = self._size, half, half
        self._values = [coefficients(plane) for plane in (luma, _fitted(blue, half), _fitted(red, half))]

    def __call__(self, price: float) -> bytes:
        """`price` is the error that one bit must save."""
        chosen, steps = zip(*(self._plane(k, price) for k in range(3)), strict=True)
        return write_jpeg(self._size, chosen, steps)

    def _plane(self, k: int, price: float) -> tuple[Array, Array]:
        weights, shapes = (values.ravel() for values in self._canvas.weights(self._sizes[k], k))
        values, weights, grid = self._values[k].reshape(-1, 64), weights / price, self._values[k].shape[:2]
        chosen, steps = _alternating(values, weights, shapes)
        order = dc_order(self._values[k], 1 if k else self._sampling)
        chosen[order, 0], steps[0] = _direct(values[order, 0].astype(float), (weights * spectra()[shapes, 0])[order])
        return chosen.reshape(*grid, 64), steps


def _fitted(plane: Array, size: Size) -> Array:
    """A smaller plane that keeps its local means when a decoder enlarges it bilinearly."""
    small = means = shrunk(plane, size)
    for _ in range(3 if small is not plane else 0):
        small = small + means - cv2.sepFilter2D(small, -1, _ROUND_TRIP, _ROUND_TRIP, borderType=cv2.BORDER_REPLICATE)
    return small


def _alternating(values: Array, weights: Array, shapes: Array) -> tuple[Array, Array]:
    """The AC levels and their steps. A step suits the blocks that have that coefficient."""
    some = np.arange(len(values))[:: len(values) // _SAMPLE | 1]
    sample = values[some], weights[some], shapes[some]
    each = weights[some, None] * spectra()[shapes[some]]
    coded, bits = each * sample[0] ** 2 > WORTH_CODING, _FIRST_BITS
    for _ in range(2):
        steps = _steps(AC_STEP, (each * coded).sum(axis=0) + each.max(axis=0) / 4, coded.sum(axis=0) + 1 / 4)
        coded = (levels := _trellis(*sample, steps, bits)) != 0
        counts = symbol_counts(ac_tokens(levels))[:256]
        bits, runs = _lengths(counts), np.arange(0, 240, 16)
        bits[0] = ENDING * np.average(bits[runs] + runs / 16, weights=counts[runs] + 1e-9)
    if not coded.any() and len(some) == len(values):
        return levels, steps
    return _trellis(values, weights, shapes, steps, bits), steps


def _trellis(values: Array, weights: Array, shapes: Array, steps: Array, bits: Array) -> Array:
    chosen = np.zeros(values.shape, np.int16)
    spread(choose_ac, len(values), values, weights, shapes, spectra(), steps, bits, chosen, grain=4096)
    return chosen


def _direct(values: Array, weights: Array) -> tuple[Array, float]:
    """The DC levels and their step."""
    some = np.flatnonzero(np.arange(len(values)) // 64 % (len(values) // _SAMPLE | 1) == 0)
    coded, bits = weights[some] > 0, _FIRST_BITS[:16]
    for _ in range(2):
        step = _steps(DC_STEP, weights[some][coded].sum() + weights.max() / 4, coded.sum() + 1 / 4)
        levels = choose_dc(values[some] / step, weights[some] * step**2, bits)
        coded, bits = np.diff(levels, prepend=0) != 0, _lengths(symbol_counts(dc_tokens(levels))[:16])
    return choose_dc(values / step, weights * step**2, bits), float(step)


def _steps(balance: float, weight: Array, count: Array) -> Array:
    return np.clip(np.round(np.sqrt(balance * count / (weight + 1e-30))), 1, 255)


def _lengths(counts: Array) -> Array:
    """About the length of each symbol's code."""
    return np.clip(np.log2((counts.sum() + 8) / (counts + 0.1)), 1, 16)
