"""An image together with the weight of an error at each place and frequency, which is what the codecs need."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import cv2
import numpy as np
from scipy.fft import dct

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.material import REPEAT
from mien.geometry.measure import signed_areas
from mien.io.images import filled, shrunk
from mien.optimizer.textures.codecs.jpeg_file import ZIGZAG
from mien.optimizer.textures.importance import ROLES, TextureImportance
from mien.optimizer.textures.resampling import Size, resampled
from mien.optimizer.textures.uses import Use
from mien.optimizer.textures.uv_scatter import scatter

YCC = np.array(  # JFIF's conversion, minus 128; alpha stays as it is
    [
        [0.299, 0.587, 0.114, 0, -128],
        [-0.168736, -0.331264, 0.5, 0, 0],
        [0.5, -0.418688, -0.081312, 0, 0],
        [0, 0, 0, 1, 0],
    ]
)
_BASIS = dct(np.eye(8), axis=0, norm="ortho")
DCT = np.kron(_BASIS, _BASIS)[ZIGZAG].astype(np.float32)

# For Y, Cb, Cr and alpha: the weight of an error of one level, and the width of the blur that the eye applies to it, in
# eye distances. These and the next constants affect benchmarks/textures.py.
COLOUR_WEIGHTS, COLOUR_BLURS = (1, 2, 2, 1), (0.014, 0.02, 0.012, 0.014)
CLOSE_UP, CLOSE_SHARE = 3, 0.1  # a tenth of the views are taken to be three times closer, which protects fine detail
# An error's weight falls with the power MASKING of the squared error that is there already, plus NOTICEABLE.
MASKING, NOTICEABLE = 0.3, 1.0
_BLURS = 2 ** np.arange(-3, 5.1, 0.25)  # in texels: those that `spectra` has a row for
_FREE_REACH = -3  # an image without triangles is taken to span eight eye distances, as a head's does
_MAP_SIDE = 512
_MEASURED_ROWS = 64


@cache
def spectra() -> Array:
    """(blurs, 64) the share of each DCT basis function's energy that survives bilinear sampling and the eye's blur."""

    def left(blur: float) -> Array:
        overlap = np.exp(-(np.arange(-256, 257) ** 2) / (4 * (blur**2 + 1 / 6)))
        line = np.einsum("ki,ij,kj->k", _BASIS, overlap[256 + np.subtract.outer(range(8), range(8))], _BASIS)
        return np.outer(line, line).ravel()[ZIGZAG] / overlap.sum() ** 2

    return np.array([(1 - CLOSE_SHARE) * left(blur) + CLOSE_SHARE * left(blur / CLOSE_UP) for blur in _BLURS])


def coefficients(plane: Array, every: int = 1) -> Array:
    """(rows, columns, 64) the DCT of a float32 plane's blocks in zigzag order, for one row in `every`."""
    padded = cv2.copyMakeBorder(plane, 0, -len(plane) % 8, 0, -plane.shape[1] % 8, cv2.BORDER_REPLICATE)
    blocks = padded.reshape(len(padded) // 8, 8, -1, 8)[::every].transpose(0, 2, 1, 3)
    return (blocks.reshape(-1, 64) @ DCT.T).reshape(*blocks.shape[:2], 64)


def planes(pixels: Array) -> Sequence[Array]:
    """Y, Cb, Cr and alpha of RGBA pixels, as float32."""
    return cv2.split(cv2.transform(pixels.astype(np.float32), YCC))


def scaled(size: Size, longest: float) -> Size:
    """`size` with its longer side at most `longest`."""
    factor = min(1, longest / max(size))
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


@dataclass(eq=False)
class WeightedImage:
    pixels: Array  # (H, W, 4) uint8; unused texels are filled in from the used ones
    used: Array  # (H, W) uint8, 255 under a triangle
    role: str
    wrap: tuple[int, int]
    has_alpha: bool
    value: Array  # a coarse map of the weight of a squared error, scaled so that its mean is the total weight
    reach: Array  # a coarse map of log2 of the UV length of one eye distance
    masking: Array  # (h, w, 4) a factor on `value` for each plane
    cutoff: float | None = None  # the threshold, if its alpha is only used as a mask
    _weighed: dict[tuple[Size, int], tuple[Array, Array]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, pixels: Array, asset: Asset, importance: TextureImportance, uses: Sequence[Use], *, free: bool
    ) -> "WeightedImage":
        """Weigh an image by the triangles that use it. If it is `free`, every texel counts as used."""
        size, role = pixels.shape[1::-1], max((use.role for use in uses), key=ROLES.__getitem__, default="colour")
        used = np.full(size[::-1], 255 * free, np.uint8)
        totals = np.zeros((*scaled(size, _MAP_SIDE)[::-1], 2), np.float32)
        for wrap in dict.fromkeys(use.sampling.wrap for use in uses):
            rows = [_amounts(asset, importance, use) for use in uses if use.sampling.wrap == wrap]
            corners, amounts = map(np.concatenate, zip(*rows, strict=True))
            used[scatter(corners, np.ones((len(corners), 1)), size, wrap)[..., 0] > 0] = 255
            totals += scatter(corners, amounts, totals.shape[1::-1], wrap)
        if free:
            share = (totals[..., 0].sum() or 1) / totals[..., 0].size
            totals += share * np.array([1, _FREE_REACH], np.float32)
        known = totals[..., 0] > 0
        maps = np.dstack([totals[..., 0] * known.size, totals[..., 1] / np.where(known, totals[..., 0], 1)])
        value, reach = cv2.split(filled(maps, known))
        has_alpha = bool((pixels[..., 3][used > 0] < 255).any())
        pixels = filled(pixels, used > 0)
        if not has_alpha:
            pixels[..., 3] = 255
        wrap = uses[0].sampling.wrap if uses else (REPEAT, REPEAT)
        cutoffs = {use.cutoff for use in uses if use.reads_alpha}
        cutoff = cutoffs.pop() if len(cutoffs) == 1 else None
        return cls(pixels, used, role, wrap, has_alpha, value, reach, np.ones((1, 1, 4), np.float32), cutoff)

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]

    def resized(self, size: Size) -> Array:
        if size == self.size:
            return self.pixels
        return resampled(self.pixels, self.used, size, colour=self.role == "colour", wrap=self.wrap)

    def weights(self, size: Size, plane: int) -> tuple[Array, Array]:
        """For each 8×8 block of a plane of that size, return the weight of a squared error and a row of `spectra`."""
        if (size, plane) not in self._weighed:
            self._weighed[size, plane] = self._weigh(size, plane)
        return self._weighed[size, plane]

    def _weigh(self, size: Size, plane: int) -> tuple[Array, Array]:
        blocks = -(-size[0] // 8), -(-size[1] // 8)

        def by_block(values: Array) -> Array:
            extra = [round(values.shape[1 - k] * (8 * blocks[k] / size[k] - 1)) for k in (0, 1)]
            return shrunk(cv2.copyMakeBorder(values, 0, extra[1], 0, extra[0], cv2.BORDER_REPLICATE), blocks)

        cover = by_block(self._cover)
        cover = np.maximum(np.sqrt(cover), 0.05 * cv2.blur(cover, (3, 3)))  # mip-maps reach beyond a chart
        kind = plane if self.role == "colour" else 0
        weights = by_block(self.value) * by_block(self.masking[..., plane].copy()) * cover * COLOUR_WEIGHTS[kind]
        blur = by_block(self.reach) + np.log2(COLOUR_BLURS[kind] * np.sqrt(size[0] * size[1]))
        return weights.astype(float) / (size[0] * size[1]), np.searchsorted(np.log2(_BLURS[:-1]), blur - 0.125)

    @cached_property
    def _cover(self) -> Array:
        coarse = shrunk(self.used, scaled(self.size, 2 * _MAP_SIDE))
        return cv2.dilate(coarse, np.ones((3, 3), np.uint8)) / np.float32(255)

    def _block_errors(self, decoded: Array) -> tuple[Array, Array]:
        """(rows, columns, 4) the visible squared error in evenly spaced rows of blocks, and its weight."""
        every = -(-self.size[1] // (8 * _MEASURED_ROWS))
        lines = np.flatnonzero(np.arange(self.size[1]) // 8 % every == 0)
        change = cv2.subtract(cv2.resize(decoded, self.size)[lines], self.pixels[lines], dtype=cv2.CV_32F)
        errors, weights = np.zeros((2, -(-len(lines) // 8), -(-self.size[0] // 8), 4))
        for k, plane in enumerate(cv2.split(cv2.transform(change, YCC[:, :4]))[: 3 + self.has_alpha]):
            weight, shapes = self.weights(self.size, k)
            errors[..., k] = np.einsum(
                "rck,rck->rc", coefficients(plane) ** 2, spectra().astype(np.float32)[shapes[::every]]
            )
            weights[..., k] = weight[::every] * every
        return errors, weights

    def error(self, decoded: Array) -> float:
        """The weighted error of showing `decoded`, which may have any size, instead of this image."""
        errors, weights = self._block_errors(decoded)
        return float((errors * weights).sum())

    def mask_by(self, decoded: Array) -> None:
        """Lower the weights where a first attempt has large errors, since visibility grows slower than their square."""
        errors = cv2.GaussianBlur(self._block_errors(decoded)[0].astype(np.float32) / 64, (0, 0), 1)
        self.masking = ((errors + errors.sum(axis=2, keepdims=True)) / 2 + NOTICEABLE) ** -MASKING
        self._weighed.clear()


def _amounts(asset: Asset, importance: TextureImportance, use: Use) -> tuple[Array, Array]:
    """Return a use's UV corners (T, 3, 2), and (T, 2) each triangle's weight and that weight times its `reach`."""
    corners = use.uv(asset)[asset.parts[use.part].triangles]
    values, areas = importance.triangles(asset, use.part)
    reach = np.log2(np.clip(np.abs(signed_areas(corners)) / areas, 1e-6, 1e2)) / 2
    return corners, (values * areas * ROLES[use.role])[:, None] * np.c_[np.ones(len(reach)), reach]
