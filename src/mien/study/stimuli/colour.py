"""The distortions of the colour texture: blur and compression."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.io.images import decode_image, encode_image, filled
from mien.study.stimuli.change import Change, Decal, cropped, texel_uv
from mien.study.stimuli.footprint import GRID, Footprint, drawn_in, footprints
from mien.study.stimuli.head import MM, RADIUS, SourceHead

PYRAMID = {1: 4, 2: 6}  # for each distortion level, how many pyramid levels the blur goes down
QUALITY = {1: 10, 2: 7}  # for each distortion level, the JPEG quality
STUDY_TEXEL = 0.35 * MM  # typical on the face, when one 2048² texture holds a whole head


@dataclass(frozen=True, eq=False)
class Layer:
    """A footprint with the texture under and around it."""

    part: int
    footprint: Footprint
    window: Array  # RGB: the footprint's box with `pad` texels around it
    pad: int
    used: Array  # which of the window's texels lie on the surface nearby


def textured_parts(head: SourceHead) -> list[int]:
    """Return the indices of the parts that have UVs and a colour texture that can be decoded."""
    found = []
    for index, material in enumerate(head.surface.materials):
        try:
            if (
                material.image
                and material.uv_name in head.source.parts[index].attributes
                and head.pixels(material.image).size
            ):
                found.append(index)
        except InputError:  # the renderer has warned of it
            continue
    return found


class Painter:
    """Distorts the texture in one ball. Each method gives a change for each level."""

    def __init__(self, head: SourceHead, centre: Array, parts: Sequence[int]) -> None:
        touching, around = head.near(centre, RADIUS), head.near(centre, 2 * RADIUS)
        self.layers: list[Layer] = []
        for index in parts:
            own = slice(*head.first_triangles[index : index + 2])
            if touching[own].any():
                self.layers += _layers(head, index, centre, np.flatnonzero(touching[own]), around[own])

    def resample(self, levels: Sequence[int]) -> list[Change]:
        return [self._change(_blurred, PYRAMID[level]) for level in levels]

    def jpg(self, levels: Sequence[int]) -> list[Change]:
        return [self._change(_compressed, QUALITY[level]) for level in levels]

    def _change(self, distorted: Callable[[Layer, int], Array], amount: int) -> Change:
        decals = []
        for layer in self.layers:
            triangles, box, weights, _ = layer.footprint
            inside = (slice(layer.pad, -layer.pad),) * 2
            before, after = layer.window[inside], distorted(layer, amount)[inside]
            blend = cv2.blendLinear(after, before, weights, 1 - weights)
            if (mask := (blend != before).any(axis=2)).any():
                decals.append(Decal(layer.part, triangles, box, mask, blend[mask]))
        return Change(decals=tuple(decals))


def _compressed(layer: Layer, quality: int) -> Array:
    return decode_image(encode_image(layer.window, "JPEG", quality=quality))[..., :3]


def _blurred(layer: Layer, levels: int) -> Array:
    """Blur by going down a Gaussian pyramid and scaling back up bicubically.

    The pyramid starts at the study's texel size, so the blur does not depend on the texture's resolution. Unused texels
    are filled first, so that the atlas's background does not bleed in.
    """
    texel = layer.footprint.texel
    skipped = int(np.clip(np.log2(texel.min() / STUDY_TEXEL), 0, levels - 2))  # levels finer than the texture
    size = np.array(layer.window.shape[1::-1])
    start = np.maximum(np.round(size * texel / STUDY_TEXEL / 2**skipped), 1).astype(int)
    image = cv2.resize(filled(layer.window, layer.used).astype(np.float32), tuple(start), interpolation=cv2.INTER_AREA)
    for _ in range(levels - skipped):
        image = cv2.pyrDown(image)
    scale = start / size
    back = np.c_[np.diag(scale), (scale - 1) / 2] / 2 ** (levels - skipped)  # pyrDown keeps the even texels
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    image = cv2.warpAffine(image, back, tuple(size), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)


def _layers(head: SourceHead, index: int, centre: Array, touching: Array, around: Array) -> Iterator[Layer]:
    part, material = head.source.parts[index], head.surface.materials[index]
    image = head.pixels(material.image or b"")
    uv, points = texel_uv(part, material, image), head.surface.positions[head.surface.piece(index)[0]]
    for found in footprints(uv[part.triangles[touching]], points[part.triangles[touching]] - centre):
        pad = GRID * int(min(np.ceil(RADIUS / found.texel.min() / GRID), 16))
        wide = found.box + pad * np.array([-1, -1, 1, 1])
        window = np.ascontiguousarray(cropped(image, material, wide)[..., :3])
        used = drawn_in(uv[part.triangles[around]], wide).covered
        yield Layer(index, found._replace(triangles=touching[found.triangles]), window, pad, used)
