"""The distortions of the colour texture: blur and compression."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse.csgraph import connected_components

from mien.arrays import Array
from mien.errors import InputError
from mien.geometry.adjacency import components
from mien.geometry.measure import lengths, signed_areas
from mien.geometry.weld import distinct_rows
from mien.media import decode_image, encode_image, filled
from mien.render import Fragments, rasterise_uv
from mien.study.stimuli.change import Change, Decal, cropped, texel_uv
from mien.study.stimuli.head import MM, RADIUS, Head

PYRAMID, QUALITY = {1: 4, 2: 6}, {1: 10, 2: 7}
STUDY_TEXEL = 0.2 * MM  # of a 2048² texture of a whole head, on the face
# A box lies on this grid and has this margin, so that its JPEG blocks and its mip-maps are those of the whole image.
GRID, MARGIN = 64, 32
GUTTER = 8  # texels past an island's edge that are repainted with it
MOST_TEXELS = 8192**2  # in a box; only a tiled detail texture has more
SAMPLES = np.vstack([np.full(3, 1 / 3), 0.1 + 0.7 * np.eye(3)])  # where a triangle is tested for overlap


@dataclass(frozen=True, eq=False)
class Layer:
    """Triangles in the ball that lie together in the texture, none over another."""

    part: int
    triangles: Array
    box: Array
    weights: Array  # (H, W) the distorted texture's share in the box
    texel: Array  # (2,) a texel's width and height on the surface
    window: Array  # RGB: the box with `pad` texels around it
    pad: int
    used: Array  # which of the window's texels lie on the surface nearby


def textured_parts(head: Head) -> list[int]:
    """Those with UVs and a colour texture that can be decoded."""
    found = []
    for index, look in enumerate(head.surface.looks):
        try:
            if look.image and look.uv_name in head.source.parts[index].attributes and head.pixels(look.image).size:
                found.append(index)
        except InputError:  # the renderer has warned of it
            continue
    return found


class Painter:
    """Distorts the texture in one ball. Each method gives a change for each level."""

    def __init__(self, head: Head, centre: Array, parts: Sequence[int]) -> None:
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
            inside = (slice(layer.pad, -layer.pad),) * 2
            before, after = layer.window[inside], distorted(layer, amount)[inside]
            blend = cv2.blendLinear(after, before, layer.weights, 1 - layer.weights)
            if (mask := (blend != before).any(axis=2)).any():
                decals.append(Decal(layer.part, layer.triangles, layer.box, mask, blend[mask]))
        return Change(decals=tuple(decals))


def falloff(distance: Array) -> Array:
    """1 out to half the radius, then Wendland's function down to 0 at the radius."""
    t = np.clip(2 * distance / RADIUS - 1, 0, 1)
    return (1 - t) ** 4 * (4 * t + 1)


def _compressed(layer: Layer, quality: int) -> Array:
    return decode_image(encode_image(layer.window, "JPEG", quality=quality))[..., :3]


def _blurred(layer: Layer, levels: int) -> Array:
    """Down the pyramid of a texture as fine as the study's, and bicubically up. The atlas's background stays out."""
    skipped = int(np.clip(np.log2(layer.texel.min() / STUDY_TEXEL), 0, levels - 2))  # levels finer than the texture
    size = np.array(layer.window.shape[1::-1])
    start = np.maximum(np.round(size * layer.texel / STUDY_TEXEL / 2**skipped), 1).astype(int)
    image = cv2.resize(filled(layer.window, layer.used).astype(np.float32), tuple(start), interpolation=cv2.INTER_AREA)
    for _ in range(levels - skipped):
        image = cv2.pyrDown(image)
    scale = start / size
    back = np.c_[np.diag(scale), (scale - 1) / 2] / 2 ** (levels - skipped)  # pyrDown keeps the even texels
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    image = cv2.warpAffine(image, back, tuple(size), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)


def _layers(head: Head, index: int, centre: Array, touching: Array, around: Array) -> Iterator[Layer]:
    part, look = head.source.parts[index], head.surface.looks[index]
    image = head.pixels(look.image or b"")
    uv, points = texel_uv(part, look, image), head.surface.positions[head.surface.piece(index)[0]]
    touching = touching[np.abs(signed_areas(uv[part.triangles[touching]])) > 1e-9]
    for group in _groups(uv[part.triangles[touching]]):
        left = touching[group]
        while len(left):
            flat, corners = uv[part.triangles[left]], points[part.triangles[left]]
            low, high = np.floor((flat.min((0, 1)) - MARGIN) / GRID), np.ceil((flat.max((0, 1)) + MARGIN) / GRID)
            texel = _texel_size(flat, corners)
            if (high - low).prod() * GRID**2 > MOST_TEXELS or not 0 < texel.min() <= texel.max() < RADIUS / 2:
                break
            box = (np.r_[low, high] * GRID).astype(np.int32)
            covered = _covered(flat, corners, box, texel)
            if (weights := _weights(flat[~covered], corners[~covered] - centre, box, texel)).any():
                pad = GRID * int(min(np.ceil(RADIUS / texel.min() / GRID), 16))
                wide = box + pad * np.array([-1, -1, 1, 1])
                window = np.ascontiguousarray(cropped(image, look, wide)[..., :3])
                used = _drawn(uv[part.triangles[around]], wide).covered
                yield Layer(index, left[~covered], box, weights, texel, window, pad, used)
            left = left[covered]


def _groups(flat: Array) -> list[Array]:
    """Triangles (T, 3, 2) that lie close together in the texture and turn the same way there."""
    if not len(flat):
        return []
    mirrored = signed_areas(flat) < 0
    firsts, corners = distinct_rows(flat.reshape(-1, 2), np.repeat(mirrored, 3))
    leaders, islands = distinct_rows(components(corners.reshape(-1, 3), len(firsts))[corners[::3]])
    low, high = np.full((len(leaders), 2), np.inf), np.full((len(leaders), 2), -np.inf)
    np.minimum.at(low, islands, flat.min(axis=1))
    np.maximum.at(high, islands, flat.max(axis=1))
    close = (low[:, None] < high + 2 * MARGIN).all(axis=2)
    count, groups = connected_components(close & close.T & (mirrored[leaders, None] == mirrored[leaders]))
    return [np.flatnonzero(groups[islands] == k) for k in range(count)]


def _texel_size(flat: Array, corners: Array) -> Array:
    """The median by surface area, which a few stretched triangles do not sway."""
    edges = corners[:, 1:] - corners[:, :1]
    steps = lengths(np.linalg.solve(flat[:, 1:] - flat[:, :1], edges))
    sizes = lengths(np.cross(edges[:, 0], edges[:, 1])) + 1e-30
    return np.quantile(steps, 0.5, axis=0, weights=sizes, method="inverted_cdf")


def _drawn(flat: Array, box: Array) -> Fragments:
    """Which of the triangles (T, 3, 2) owns each texel of a box."""
    size = box[2:] - box[:2]
    uv = (flat - box[:2]) / size
    middles = uv.mean(axis=1)
    uv[((middles < 0) | (middles >= 1)).any(axis=1)] = 0  # the rasteriser would wrap these into the box
    return rasterise_uv(uv.reshape(-1, 2), np.arange(3 * len(uv)).reshape(-1, 3), (int(size[0]), int(size[1])))


def _covered(flat: Array, corners: Array, box: Array, texel: Array) -> Array:
    """(T,) the triangles whose texels another one, from elsewhere on the surface, has taken. Never all."""
    drawn = _drawn(flat, box)
    column, line = np.moveaxis((SAMPLES @ flat - box[:2]).astype(int), -1, 0)
    owners = drawn.triangle[line, column]
    found = np.einsum("tsk,tskc->tsc", drawn.weights[line, column], corners[owners])
    other = (owners >= 0) & (owners < np.arange(len(flat))[:, None])
    return (other & (lengths(found - SAMPLES @ corners) > 4 * texel.max())).any(axis=1)


def _weights(flat: Array, offsets: Array, box: Array, texel: Array) -> Array:
    """The blend's weights in a box, for triangles whose corners lie at `offsets` from the ball's centre."""
    drawn = _drawn(flat, box)
    distance = lengths(drawn.blend(offsets.reshape(-1, 3), np.arange(3 * len(flat)).reshape(-1, 3)))
    within = drawn.covered & (distance < RADIUS - np.hypot(*texel))  # filtering spreads a texel that far
    weights = drawn.spread(np.where(within, falloff(distance), 0).astype(np.float32))
    return weights * cv2.dilate(drawn.covered.astype(np.uint8), np.ones((2 * GUTTER + 1,) * 2, np.uint8))
