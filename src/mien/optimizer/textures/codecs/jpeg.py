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

# A quantisation step q adds w·q²/12 of error and saves log2(q) bits, so in theory the best has w·q² = 6 / ln 2 ≈ 8.7.
# Finer steps do better here, because the trellis drops the coefficients that save too little error for their bits.
AC_STEP, DC_STEP = 5.5, 3.5
COEFFICIENT_BITS = 6.0  # about what it costs to code one coefficient
# A block that ends early pays only this share of an end-of-run code, since empty blocks often share that code.
END_OF_RUN_SHARE = 0.6
_ROUND_TRIP = np.array([1, 6, 1]) / 8  # doubling a plane and halving it again
_SAMPLE = 4096  # blocks from which the tables are estimated; more give better tables, and take longer
# A first guess at each symbol's code length, which grows with its run of zeros and with its size.
_FIRST_BITS = 2.0 + np.arange(256) // 16 * 0.7 + np.arange(256) % 16 * 0.7


class Jpeg:
    """Encodes one image at any λ. The DCT is computed only once."""

    def __init__(self, image: WeightedImage, pixels: Array, *, subsampled: bool = False) -> None:
        """`subsampled` halves the chroma, and needs sides that are multiples of 16."""
        self._image, self._size, self._sampling = image, (pixels.shape[1], pixels.shape[0]), 1 + subsampled
        half = self._size[0] // self._sampling, self._size[1] // self._sampling
        luma, blue, red, _ = planes(pixels)
        self._sizes = self._size, half, half
        self._values = [coefficients(plane) for plane in (luma, _fitted(blue, half), _fitted(red, half))]

    def __call__(self, lambda_: float) -> bytes:
        """`lambda_` is the weighted squared error that one bit must save."""
        chosen, steps = zip(*(self._plane(k, lambda_) for k in range(3)), strict=True)
        return write_jpeg(self._size, chosen, steps)

    def _plane(self, k: int, lambda_: float) -> tuple[Array, Array]:
        weights, shapes = (values.ravel() for values in self._image.weights(self._sizes[k], k))
        values, weights, grid = self._values[k].reshape(-1, 64), weights / lambda_, self._values[k].shape[:2]
        chosen, steps = _quantise_ac(values, weights, shapes)
        order = dc_order(self._values[k], 1 if k else self._sampling)
        chosen[order, 0], steps[0] = _quantise_dc(
            values[order, 0].astype(float), (weights * spectra()[shapes, 0])[order]
        )
        return chosen.reshape(*grid, 64), steps


def _fitted(plane: Array, size: Size) -> Array:
    """A smaller plane that keeps its local means when a decoder enlarges it bilinearly."""
    small = means = shrunk(plane, size)
    for _ in range(3 if small is not plane else 0):
        small = small + means - cv2.sepFilter2D(small, -1, _ROUND_TRIP, _ROUND_TRIP, borderType=cv2.BORDER_REPLICATE)
    return small


def _quantise_ac(values: Array, weights: Array, shapes: Array) -> tuple[Array, Array]:
    """Choose the AC levels and their steps in turn. Each step is fitted to the blocks that code that coefficient."""
    some = np.arange(len(values))[:: len(values) // _SAMPLE | 1]
    sample = values[some], weights[some], shapes[some]
    each = weights[some, None] * spectra()[shapes[some]]
    coded, bits = each * sample[0] ** 2 > COEFFICIENT_BITS, _FIRST_BITS
    for _ in range(2):
        steps = _steps(AC_STEP, (each * coded).sum(axis=0) + each.max(axis=0) / 4, coded.sum(axis=0) + 1 / 4)
        coded = (levels := _trellis(*sample, steps, bits)) != 0
        counts = symbol_counts(ac_tokens(levels))[:256]
        bits, runs = _lengths(counts), np.arange(0, 240, 16)
        bits[0] = END_OF_RUN_SHARE * np.average(bits[runs] + runs / 16, weights=counts[runs] + 1e-9)
    if not coded.any() and len(some) == len(values):
        return levels, steps
    return _trellis(values, weights, shapes, steps, bits), steps


def _trellis(values: Array, weights: Array, shapes: Array, steps: Array, bits: Array) -> Array:
    chosen = np.zeros(values.shape, np.int16)
    spread(choose_ac, len(values), values, weights, shapes, spectra(), steps, bits, chosen, grain=4096)
    return chosen


def _quantise_dc(values: Array, weights: Array) -> tuple[Array, float]:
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
