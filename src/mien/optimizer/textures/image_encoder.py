"""Chooses the size and codec of one image, by minimising error + λ × bits."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import NamedTuple

from mien.arrays import Array
from mien.io.images import decode_image
from mien.optimizer.textures.codecs.jpeg import Jpeg
from mien.optimizer.textures.codecs.png import Png
from mien.optimizer.textures.codecs.webp import Webp
from mien.optimizer.textures.codecs.weighted_image import WeightedImage, scaled
from mien.optimizer.textures.lambda_search import MAX_LAMBDA, search_lambda
from mien.optimizer.textures.resampling import Size
from mien.runtime.jit import threads

_BLOCK = 16  # the side of a macroblock in WebP and in subsampled JPEG
_LARGEST_WEBP = 16383  # the format's limit on a side
SMALLEST_SIDE = _BLOCK

# The constants below affect the error and the time that benchmarks/textures.py reports.
_SIZE_RATIO = 2**0.5  # between neighbouring sizes; a smaller ratio finds a better size, but tries more of them
# The search for a size starts at so many texels for each byte. A poor start costs further encodings.
TEXELS_PER_BYTE, PNG_TEXELS_PER_BYTE = 30, 3
_QUICK_TEXELS = 520**2  # images up to a little over 512 × 512 encode quickly, so more encodings are tried for them
_RUNNERS_UP = 2  # encodings that are kept for a second comparison; each costs one more search for λ
_RUNNER_UP_TEXELS = 4 * _QUICK_TEXELS  # that search is too slow for larger images
# The λ below which the loss is not visible, in squared levels at a place of mean importance. A lower value gives
# larger files where the user has set no limit on bytes.
INVISIBLE_LAMBDA = 0.01
_AMPLE_TOLERANCE = 0.03  # the share of its bytes that `ample` may leave unused, which shortens its search

# The moves that `ImageEncoder.choose_quickly` can try. The first two are steps in the list of sizes.
SMALLER, LARGER, OTHER_CODECS = 1, -1, 0


class Encoding(NamedTuple):
    level: int  # an index into the image's sizes; 0 is the largest
    codec: str  # "jpeg", "subsampled jpeg", "webp" or "png"


class Cost(NamedTuple):
    """Costs compare by `total`, and then by `size`."""

    total: float  # error + λ × bits
    size: int  # in bytes


CostFunction = Callable[[Encoding | None], Cost]


class ImageEncoder:
    """The possible encodings of one image, and the one that is currently chosen."""

    def __init__(self, image: WeightedImage, lossless: bytes, *, webp: bool, jpeg: bool = False) -> None:
        """`lossless` is a file that holds the image without loss. No result is ever larger than it.

        With both `webp` and `jpeg`, an opaque image takes whichever codec does better.
        """
        self.image = image
        self.lossless = lossless
        self._codecs = _codecs_for(image, webp=webp, jpeg=jpeg)
        self._sizes = _sizes_from(scaled(image.size, _LARGEST_WEBP) if webp else image.size)
        self.encoding: Encoding | None = self._encodings(0)[0]  # None stands for the lossless file
        self.runners_up: list[Encoding] = []  # the next best encodings, if they are quick to try
        self.drafts = False  # encode faster, at the cost of some bytes
        self._pixels: dict[int, Array] = {}
        self._coders: dict[Encoding, Callable[[float], bytes]] = {}

    def encode(self, lambda_: float) -> bytes:
        """Encode with the chosen size and codec."""
        if self.encoding is None:
            return self.lossless
        return min(self.lossless, self._encode(self.encoding, lambda_), key=len)

    def smallest(self) -> bytes:
        encoding = self._encodings(len(self._sizes) - 1)[0]
        return min(self.lossless, self._encode(encoding, MAX_LAMBDA), key=len)

    def ample(self, most: int) -> bytes:
        """Encode at full size with no visible loss. If that takes over `most` bytes, try to fit into `most`."""
        self._sizes = self._sizes[:1]
        self.encoding = self._encodings(0)[0]
        lambda_ = INVISIBLE_LAMBDA * float(self.image.value.mean()) / math.prod(self.image.size)
        data = self.encode(lambda_)
        if len(data) <= most:
            return data
        files = search_lambda(lambda tried: [self.encode(tried)], most, lambda_, _AMPLE_TOLERANCE).files
        return files[0] if files else data

    def error(self, data: bytes) -> float:
        return 0.0 if data is self.lossless else self.image.error(decode_image(data))

    def mask_by(self, attempt: bytes) -> None:
        """Give errors less weight in the places where a first attempt has large ones."""
        self.image.mask_by(decode_image(attempt))
        # A WebP coder keeps its own copy of the weights, which is now out of date.
        self._coders = {key: coder for key, coder in self._coders.items() if not isinstance(coder, Webp)}

    def guess_size(self, byte_count: float) -> None:
        """Choose the size that usually suits so many bytes, without encoding anything."""
        texels = max(byte_count, 1) * (PNG_TEXELS_PER_BYTE if "png" in self._codecs else TEXELS_PER_BYTE)
        distances = [abs(math.log(width * height / texels)) for width, height in self._sizes]
        self.encoding = self._encodings(distances.index(min(distances)))[-1]

    def choose(self, lambda_: float, *, thorough: bool) -> int:
        """Move to better neighbouring encodings until there is none, and return the chosen one's bytes.

        A `thorough` search tries more neighbours for small images, and sets `runners_up`.
        """
        cost = self._cost_at(lambda_)
        best = self.encoding or self._encodings(0)[0]
        while (better := _cheapest(self._neighbourhood(best, thorough), cost)) != best:
            best = better
        self._take(best, cost)
        if thorough:
            others = [
                other
                for other in self._neighbourhood(best, thorough)
                if other != self.encoding and self._texels(other) <= _RUNNER_UP_TEXELS
            ]
            self.runners_up = sorted(others, key=cost)[:_RUNNERS_UP]
        return cost(self.encoding).size

    def choose_quickly(self, lambda_: float, moves: Sequence[int]) -> int:
        """Like `choose`, but try only the given `moves`, in order: `SMALLER`, `LARGER` or `OTHER_CODECS`."""
        cost = self._cost_at(lambda_)
        best = first = self.encoding or self._encodings(0)[-1]
        for move in moves:
            if move == OTHER_CODECS:
                best = min(self._encodings(best.level), key=cost)
            elif best.level == first.level:  # if one direction has helped, the other is not tried
                best = self._resize_while_better(best, move, cost)
        self._take(best, cost)
        return cost(self.encoding).size

    def _resize_while_better(self, best: Encoding, step: int, cost: CostFunction) -> Encoding:
        while 0 <= best.level + step < len(self._sizes):
            other = self._at_level(best, best.level + step)
            if cost(other) >= cost(best):
                break
            best = other
        return best

    def _take(self, best: Encoding, cost: CostFunction) -> None:
        """Choose `best`, or the lossless file if that costs less, and free the coders of the other encodings."""
        self.encoding = min(best, None, key=cost)
        self._coders = {key: coder for key, coder in self._coders.items() if key == self.encoding}

    def _cost_at(self, lambda_: float) -> CostFunction:
        @cache
        def cost(encoding: Encoding | None) -> Cost:
            data = self.lossless if encoding is None else self._encode(encoding, lambda_)
            return Cost(self.error(data) + 8 * lambda_ * len(data), len(data))

        return cost

    def _encode(self, encoding: Encoding, lambda_: float) -> bytes:
        if encoding not in self._coders:
            self._coders[encoding] = self._new_coder(encoding)
        coder = self._coders[encoding]
        return coder(lambda_, draft=self.drafts) if isinstance(coder, Webp) else coder(lambda_)

    def _new_coder(self, encoding: Encoding) -> Callable[[float], bytes]:
        if encoding.level not in self._pixels:
            self._pixels[encoding.level] = self.image.resized(self._sizes[encoding.level])
        pixels = self._pixels[encoding.level]
        if encoding.codec == "png":
            return Png(self.image, pixels)
        if encoding.codec == "webp":
            return Webp(self.image, pixels)
        return Jpeg(self.image, pixels, subsampled=encoding.codec == "subsampled jpeg")

    def _texels(self, encoding: Encoding) -> int:
        return math.prod(self._sizes[encoding.level])

    def _encodings(self, level: int) -> list[Encoding]:
        """The encodings that are possible at one size."""
        width, height = self._sizes[level]
        whole_blocks = width % _BLOCK == 0 and height % _BLOCK == 0
        return [Encoding(level, codec) for codec in self._codecs if whole_blocks or codec != "subsampled jpeg"]

    def _at_level(self, encoding: Encoding, level: int) -> Encoding:
        """The encoding at another size, with the same codec if that size allows it."""
        same = Encoding(level, encoding.codec)
        return same if same in self._encodings(level) else Encoding(level, "jpeg")

    def _neighbourhood(self, centre: Encoding, thorough: bool) -> list[Encoding]:
        """`centre`, then the other codecs at its size and its codec at the neighbouring sizes.

        The cost has local minima, because at exactly half the size the new texels line up with the old ones. So a
        `thorough` search of a small image tries every codec up to two sizes away.
        """
        wide = thorough and self._texels(centre) <= _QUICK_TEXELS
        radius = 2 if wide else 1
        levels = range(max(centre.level - radius, 0), min(centre.level + radius + 1, len(self._sizes)))
        if wide:
            others = [other for level in levels for other in self._encodings(level)]
        else:
            others = [*self._encodings(centre.level), *(self._at_level(centre, level) for level in levels)]
        return list(dict.fromkeys([centre, *others]))


def _cheapest(encodings: Sequence[Encoding], cost: CostFunction) -> Encoding:
    """The first of the encodings with the lowest cost. `cost` must cache its results."""
    # Resizing takes the longest, so one encoding of each size runs in parallel first. The others reuse its pixels.
    one_of_each_size = {encoding.level: encoding for encoding in encodings}
    with ThreadPoolExecutor(threads()) as pool:
        list(pool.map(cost, one_of_each_size.values()))
    return min(encodings, key=cost)


def _codecs_for(image: WeightedImage, *, webp: bool, jpeg: bool) -> list[str]:
    if image.has_alpha:
        return ["webp" if webp else "png"]
    jpegs = ["jpeg", "subsampled jpeg"] if image.role == "colour" else ["jpeg"]
    if not webp:
        return jpegs
    return ["webp", *jpegs] if jpeg else ["webp"]


def _sizes_from(size: Size) -> list[Size]:
    """`size`, followed by smaller and smaller sizes whose sides are whole blocks."""
    sizes = [size]
    side = max(size) / _SIZE_RATIO
    while side > SMALLEST_SIDE / _SIZE_RATIO:
        width, height = (max(_BLOCK, _BLOCK * round(length / _BLOCK)) for length in scaled(size, side))
        sizes.append((min(size[0], width), min(size[1], height)))
        side /= _SIZE_RATIO
    return list(dict.fromkeys(sizes))
