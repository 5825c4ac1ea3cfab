"""Materials packed into flat arrays, and trilinear sampling of their textures."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Lock
from typing import NamedTuple

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset.material import CLAMP, MIRROR, Material
from mien.errors import InputError, warn
from mien.io.images import MAX_SIDE, decode_image, image_size, side_within, to_linear
from mien.runtime.jit import helper, side_by_side

Colour = tuple[float, float, float, float]

MOST_TEXELS = 3 * 4096**2  # bounds memory: above this total, the largest images are drawn from smaller mip-maps
_MOST_KEPT = 6  # how many sets of decoded images are cached
_LEVELS = np.array(
    [np.arange(256) / 255, to_linear(np.arange(256) / 255)]
)  # each byte's value as linear data, and as sRGB
_RECORD = np.dtype(
    [("colour", "f8", 4), ("cutoff", "f8"), ("first", "i8"), ("levels", "i8"), ("wrap_u", "i8"), ("wrap_v", "i8"),
     ("two_sided", "?"), ("tinted", "?"), ("blended", "?"), ("unlit", "?"), ("is_colour", "i1"), ("normal_map", "i8"),
     ("normal_scale", "f8"), ("least_alpha", "f8")],
    align=True,
)  # fmt: skip


class Materials(NamedTuple):
    records: Array  # a record for each piece and then for each normal map; its mip-maps are `levels[first:]`
    levels: Array  # (L, 3) first texel, width, height
    texels: Array  # (N, 4) uint8 sRGB and alpha

    def mip_maps(self, piece: int) -> list[Array]:
        """A piece's (H, W, 4) images, largest first; none if it has no texture."""
        first, count = self.records[piece]["first"], self.records[piece]["levels"]
        return [self.texels[at : at + w * h].reshape(h, w, 4) for at, w, h in self.levels[first : first + count]]


def pack_materials(materials: Sequence[Material]) -> Materials:
    """Pack materials for the kernels. A record's `normal_map` is the index of that map's record, or 0 for none."""
    normal_maps = list(dict.fromkeys(material.normal_map for material in materials if material.normal_map))
    images = tuple(dict.fromkeys(material.image for material in (*materials, *normal_maps) if material.image))
    spans, least_alphas, levels, texels = _packed(images) if images else _pack_images((), MAX_SIDE)
    numbers: dict[Material | None, int] = {
        item: k for k, item in enumerate(normal_maps, len(materials)) if item.image in spans
    }
    untinted = [replace(item, colour=(1, 1, 1, 1)) for item in normal_maps]
    rows = [
        (
            material.colour, material.cutoff, *spans.get(material.image or b"", (0, 0)), *material.wrap,
            material.two_sided, material.tinted, material.blended, material.unlit, number < len(materials),
            numbers.get(material.normal_map, 0), material.normal_scale,
            material.colour[3] * least_alphas.get(material.image or b"", 1),
        )
        for number, material in enumerate((*materials, *untinted))
    ]  # fmt: skip
    return Materials(np.array(rows, _RECORD), levels, texels)


class _Packed(NamedTuple):
    spans: dict[bytes, tuple[int, int]]  # for each image that is not damaged: its first level and its level count
    least_alphas: dict[bytes, float]
    levels: Array
    texels: Array


_recent: list[tuple[frozenset[bytes], bool, _Packed]] = []  # the images, whether at full size, and their texels
_recent_lock = Lock()


def _packed(images: Sequence[bytes]) -> _Packed:
    """Decode images, with a cache of up to twice `MOST_TEXELS`, because a source and its LODs share textures."""
    wanted = frozenset(images)
    sizes = []
    with _recent_lock:
        for place, (held, full_size, packed) in enumerate(_recent):
            if wanted == held or (full_size and wanted < held):
                _recent.insert(0, _recent.pop(place))
                return packed
        for image in images:
            with suppress(InputError):
                sizes.append(image_size(image))
        side = side_within(sizes, MOST_TEXELS)
        packed = _pack_images(images, side)
        _recent.insert(0, (wanted, side == MAX_SIDE, packed))
        del _recent[_MOST_KEPT:]
        while _recent[2:] and sum(len(item.texels) for *_, item in _recent) > 2 * MOST_TEXELS:
            _recent.pop()
        return packed


def _mip_maps(image: bytes, side: int) -> list[Array]:
    try:
        chain = [decode_image(image, at_most=side)]
    except InputError:
        return []
    while max(chain[-1].shape[:2]) > 1:
        height, width = (max(item // 2, 1) for item in chain[-1].shape[:2])
        chain.append(cv2.resize(chain[-1], (width, height), interpolation=cv2.INTER_AREA))
    return chain


def _pack_images(images: Sequence[bytes], side: int) -> _Packed:
    spans, least_alphas, maps = {}, {}, [np.zeros((1, 1, 4), np.uint8)]
    for image, chain in zip(images, side_by_side(partial(_mip_maps, side=side), images), strict=True):
        if chain:
            spans[image], least_alphas[image] = (len(maps), len(chain)), int(chain[0][..., 3].min()) / 255
            maps += chain
        else:
            warn("a texture is damaged; drawing without it")
    sides = np.array([level.shape[1::-1] for level in maps], np.int64)
    counts = sides.prod(axis=1)
    levels = np.ascontiguousarray(np.c_[np.cumsum(counts) - counts, sides])
    return _Packed(spans, least_alphas, levels, np.concatenate([level.reshape(-1, 4) for level in maps]))


@helper
def wrapped(index: int, size: int, mode: int) -> int:
    if 0 <= index < size:
        return index
    if mode == CLAMP:
        return min(max(index, 0), size - 1)
    if mode == MIRROR:
        index %= 2 * size
        return min(index, 2 * size - 1 - index)
    return index % size


@helper
def sample(materials: Materials, piece: int, u: float, v: float, level: float) -> Colour:
    """A piece's linear colour and alpha at (u, v), without vertex colours. `level` is the mip level."""
    material, texels = materials.records[piece], materials.texels
    red = green = blue = alpha = 0.0 if material.levels else 1.0
    level = min(level, material.levels - 1.0) if level > 0 else 0.0
    for step in range(min(material.levels, 2 if level > int(level) else 1)):
        row = material.first + int(level) + step
        first, width, height = materials.levels[row, 0], materials.levels[row, 1], materials.levels[row, 2]
        x, y = u * width - 0.5, v * height - 0.5
        left, top = math.floor(x), math.floor(y)
        for tap in range(4):
            i, j = left + tap % 2, top + tap // 2
            share = (1 - abs(level - int(level) - step)) * (1 - abs(x - i)) * (1 - abs(y - j))
            texel = first + wrapped(j, height, material.wrap_v) * width + wrapped(i, width, material.wrap_u)
            red += share * _LEVELS[material.is_colour, texels[texel, 0]]
            green += share * _LEVELS[material.is_colour, texels[texel, 1]]
            blue += share * _LEVELS[material.is_colour, texels[texel, 2]]
            alpha += share * texels[texel, 3] / 255
    if not material.tinted:
        red = green = blue = 1.0
    return red * material.colour[0], green * material.colour[1], blue * material.colour[2], alpha * material.colour[3]


@helper
def mip_level(materials: Materials, piece: int, clip: Array, uv: Array, a: int, b: int, c: int) -> float:
    """The mip level of triangle (a, b, c), from the longer side of a pixel's footprint as in OpenGL."""
    if materials.records[piece].levels == 0:
        return 0.0
    row = materials.records[piece].first
    width, height = materials.levels[row, 1], materials.levels[row, 2]
    x, y = clip[a, 0] / clip[a, 2], clip[a, 1] / clip[a, 2]
    x1, y1 = clip[b, 0] / clip[b, 2] - x, clip[b, 1] / clip[b, 2] - y
    x2, y2 = clip[c, 0] / clip[c, 2] - x, clip[c, 1] / clip[c, 2] - y
    u1, v1 = (uv[b, 0] - uv[a, 0]) * width, (uv[b, 1] - uv[a, 1]) * height
    u2, v2 = (uv[c, 0] - uv[a, 0]) * width, (uv[c, 1] - uv[a, 1]) * height
    across = (u1 * y2 - u2 * y1) ** 2 + (v1 * y2 - v2 * y1) ** 2
    down = (u2 * x1 - u1 * x2) ** 2 + (v2 * x1 - v1 * x2) ** 2
    return 0.5 * math.log2(max(across, down) / (x1 * y2 - x2 * y1) ** 2 + 1e-30)
