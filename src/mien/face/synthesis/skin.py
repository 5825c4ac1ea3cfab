"""Paints the bundled head's texture: skin, lips, brows, lashes, cropped hair, eyes and teeth.

Each texel is coloured by where it lies on the neutral head, in millimetres from between the eyeballs.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from mien.arrays import Array
from mien.face.model.bundled import head_arrays
from mien.face.photo_fit.networks import BUNDLED
from mien.geometry.adjacency import border_edges
from mien.geometry.measure import interpolate, smoothstep
from mien.io.images import decode_image, look_up, to_bytes
from mien.render import rasterise_uv

Colour = tuple[float, float, float]


@dataclass(frozen=True)
class Complexion:
    """sRGB colours, and where the hair grows."""

    skin: Colour = (0.80, 0.60, 0.49)
    hair: Colour = (0.20, 0.14, 0.11)
    iris: Colour = (0.30, 0.40, 0.36)
    brows: float = 1  # their thickness
    brow_height: float = 0  # millimetres
    lips: float = 1  # their redness
    beard: float = 0  # from 0 to 1
    hairline: float = 0  # millimetres higher


def paint_skin(size: int = 2048, complexion: Complexion | None = None, *, seed: int = 0) -> Array:
    """(size, size, 3) uint8 for the bundled model's UVs."""
    canvas = canvas_of(size, seed)
    complexion, colours = complexion or Complexion(), canvas.fixed.copy()
    colours[canvas.outer] = _skin(canvas, complexion)
    colours[canvas.eye] = _eye(canvas.eye_points, canvas.eye_centre, complexion, canvas.noise)
    return to_bytes(colours)[canvas.nearest]


class SkinCanvas:
    """All of the painting that does not depend on the complexion. Its arrays have a row for each used texel."""

    def __init__(self, size: int, seed: int) -> None:
        head, self.noise = head_arrays(smooth=True), _Noise(seed)
        own = np.arange(head["triangles"].size).reshape(-1, 3)
        texels = rasterise_uv(head["uv"].reshape(-1, 2).astype(float), own, (size, size))
        triangle, weights = texels.triangle[texels.covered], texels.weights[texels.covered]
        self.nearest = texels.spread(np.cumsum(texels.covered, dtype=np.int32).reshape(size, size) - 1)
        vertices = head["vertices"] * np.float32(1000)
        points = interpolate(vertices, head["triangles"][triangle], weights)
        regions = np.array([region.partition("_")[0] for region in head["regions"].tolist()])
        self.outer, self.eye, teeth = (np.isin(regions, n)[triangle] for n in (("face", "neck"), "eye", "teeth"))
        self.points, self.eye_points = points[self.outer], points[self.eye]
        self.masks = _masks(interpolate(head["mask_uv"].reshape(-1, 2), own[triangle[self.outer]], weights[self.outer]))
        lids = np.intersect1d(
            border_edges(head["triangles"][regions == "face"]), head["triangles"][regions == "socket"]
        )
        eyeball = vertices[head["triangles"][head["regions"] == "eye_left"]].reshape(-1, 3)
        self.eye_centre = (eyeball.max(axis=0) + eyeball.min(axis=0)) / 2 * (1, 1, 0)
        self.fixed = np.empty_like(points)
        self.fixed[:] = (0.62, 0.33, 0.31)  # inside the mouth and the sockets
        self.fixed[teeth] = _teeth(points[teeth])
        self.half = np.c_[np.abs(self.points[:, 0]), self.points[:, 1:]]
        self.lashes = _lashes(self.half, vertices[lids][vertices[lids, 0] > 0], self.noise)
        self.stubble = self.noise.solid(self.points, 0.5)
        self.tints = _tints(self)

    def patch(self, centre: Colour, radii: Colour) -> Array:
        return np.exp(-(((self.half - np.float32(centre)) / np.float32(radii)) ** 2).sum(axis=1))  # type: ignore[arg-type]


_small_canvas = lru_cache(maxsize=2)(SkinCanvas)


def canvas_of(size: int, seed: int = 0) -> SkinCanvas:
    return (_small_canvas if size <= 512 else SkinCanvas)(size, seed)


class _Noise:
    """Smooth random values from about −1 to 1, varying over one unit."""

    def __init__(self, seed: int) -> None:
        self._grid = np.random.default_rng(seed).uniform(-1, 1, (256, 256)).astype(np.float32)

    def __call__(self, u: Array, v: Array) -> Array:
        return look_up(self._grid, u % 256, v % 256)

    def solid(self, points: Array, grain: float) -> Array:
        x, y, z = points.T / grain
        return (self(x + 0.3 * z, y) + self(z + 90, y + 0.3 * x + 50) + self(x + 170, z + 0.3 * y)) / 1.7


def _masks(uv: Array) -> dict[str, Array]:
    masks = {}
    for name in ("lips", "ears", "eyelids"):
        image = decode_image((BUNDLED / f"{name}.jpg").read_bytes())[..., 0].astype(np.float32) / 255
        masks[name] = look_up(cv2.GaussianBlur(image, (0, 0), 1.2), *(uv * len(image) - 0.5).T)
    return masks


def _mix(colours: Array, towards: Array | Colour, amount: Array) -> None:
    where = np.flatnonzero(amount > 0.002)
    colours[where] += (np.asarray(towards) - colours[where]) * np.minimum(amount[where], 1)[:, None]


def _tints(canvas: SkinCanvas) -> Array:
    """(N, 3) what the skin's own colour is multiplied by."""
    points, masks, noise, patch = canvas.points, canvas.masks, canvas.noise, canvas.patch
    tints, flush = np.ones_like(points), (0.99, 0.76, 0.76)
    _mix(tints, flush, 0.42 * patch((42, -32, 8), (22, 20, 40)) + 0.4 * patch((0, -35, 38), (18, 14, 20)))
    _mix(tints, flush, 0.45 * masks["ears"] + 0.2 * patch((0, -98, 20), (20, 12, 30)) + 0.1 * noise.solid(points, 9))
    _mix(tints, (0.74, 0.66, 0.68), 0.45 * patch((26, -3, 10), (20, 13, 20)) + 0.2 * masks["eyelids"])
    _mix(tints, (0.35, 0.2, 0.2), 1.3 * patch((8, -41, 22), (4.5, 4, 6)))  # nostrils
    tints *= 1 + (0.012 * noise.solid(points, 3) + 0.018 * noise.solid(points, 0.6))[:, None]
    freckles = 0.5 * smoothstep(0.85, 1.3, noise.solid(points, 1.3)) * patch((25, -22, 18), (45, 25, 60))
    _mix(tints, (0.76, 0.64, 0.56), freckles)
    creases = noise(points[:, 0] / 0.6, points[:, 1] / 6)
    _mix(tints, (0.88, 0.62, 0.70), masks["lips"] * (0.88 + 0.12 * creases))
    _mix(tints, (0.5, 0.3, 0.33), masks["lips"] * 0.8 * patch((0, -66, 16), (40, 2.0, 10)))
    return tints


def _skin(canvas: SkinCanvas, complexion: Complexion) -> Array:
    lips, (x, y, z) = canvas.masks["lips"], canvas.half.T
    colours = canvas.tints * np.array(complexion.skin, np.float32)
    colours[lips > 0.002] *= np.array((0.88, 0.62, 0.70)) ** ((complexion.lips - 1) * lips[lips > 0.002, None])
    hair = _scalp(canvas.points, canvas.stubble, complexion.hairline) * (1 - canvas.masks["ears"])
    near = (np.abs(y - 15) < 15) & (z > -20)
    hair[near] += _brows(canvas.half[near] - (0, complexion.brow_height, 0), complexion.brows, canvas.noise)
    if complexion.beard:
        shaven = smoothstep(4, -6, y - np.interp(x, (0, 18, 34, 68), (-49, -50, -58, -28)))
        jaw = smoothstep(-135, -115, y) * smoothstep(-70, -55, z) * (1 - lips)
        hair += complexion.beard * shaven * jaw * (0.8 + 0.25 * canvas.stubble)
    _mix(colours, complexion.hair, hair)
    _mix(colours, np.multiply(complexion.hair, 0.6), canvas.lashes)
    return colours


def _brows(half: Array, thickness: float, noise: _Noise) -> Array:
    x, y, _ = half.T
    along = (9, 14, 24, 36, 44, 53)
    across = (y - np.interp(x, along, (14, 15.2, 17.6, 19, 17.5, 12))) / np.interp(
        x, along, (3.6, 4.4, 4.0, 3.3, 2.4, 1.0)
    )
    shape = smoothstep(1.35, 0.45, np.abs(across) / thickness) * smoothstep(7, 15, x) * smoothstep(56, 47, x)
    hairs = noise((y - 14 * np.log(np.maximum(x, 4))) / 0.35, x / 3.5)  # steep near the nose, flat outside
    return shape * (0.68 + 0.4 * hairs)


def _scalp(points: Array, stubble: Array, shift: float) -> Array:
    x, y, z = points.T
    bearing = np.degrees(np.arctan2(np.abs(x), z + 70))
    hairline = np.interp(bearing, (0, 14, 30, 42, 52, 62, 72, 80, 88, 104, 120, 140, 180),
                         (68, 69, 70, 58, 38, 24, -6, -10, 14, 12, -22, -52, -62))  # fmt: skip
    return smoothstep(-6, 9, y - hairline - shift + 4 * stubble) * (0.8 + 0.17 * stubble)


def _lashes(half: Array, lids: Array, noise: _Noise) -> Array:
    near = np.flatnonzero(np.linalg.norm(half - lids.mean(axis=0), axis=1) < 24)
    distance = np.linalg.norm(half[near, None, :2] - lids[:, :2], axis=2).min(axis=1)
    x, y = half[near, 0], half[near, 1]
    upper = smoothstep(-2.5, 0.5, y)
    width = (0.9 + 1.2 * upper) * (1 + 0.25 * noise(x / 0.4, y / 4))
    amount = np.zeros(len(half))
    amount[near] = smoothstep(1.2, 0.5, distance / width) * (0.45 + 0.5 * upper) * smoothstep(15, 21, x)
    return amount


def _eye(points: Array, centre: Array, complexion: Complexion, noise: _Noise) -> Array:
    x, y = np.abs(points[:, 0]) - centre[0], points[:, 1] - centre[1]
    radius = np.where(points[:, 2] > 0, np.hypot(x, y), 20)
    fibres = noise(np.arctan2(y, x) * 16, radius / 2.5)
    colours = np.tile(np.float32((0.88, 0.85, 0.82)), (len(points), 1))  # type: ignore[arg-type]
    _mix(colours, (0.80, 0.58, 0.55), 0.7 * smoothstep(8, 14, radius))
    iris = smoothstep(6.1, 5.6, radius)
    _mix(colours, complexion.iris, iris)
    _mix(colours, (0.42, 0.29, 0.13), 0.75 * smoothstep(4.2, 2.2, radius + 0.6 * fibres))
    colours *= (1 + iris * (0.25 * fibres - 0.6 * smoothstep(4.7, 5.8, radius)))[:, None]
    _mix(colours, (0.02, 0.02, 0.02), smoothstep(2.3, 1.9, radius))
    return colours * (1 - 0.45 * smoothstep(0.5, 5, y))[:, None]  # the upper lid's shadow


def _teeth(points: Array) -> Array:
    colours = np.tile(np.float32((0.88, 0.85, 0.77)), (len(points), 1))  # type: ignore[arg-type]
    _mix(colours, (0.45, 0.38, 0.32), smoothstep(0.42, 0.5, np.abs(np.abs(points[:, 0]) / 7.5 % 1 - 0.5)))
    return colours * (0.95 - 0.6 * smoothstep(6, 24, np.abs(points[:, 0])))[:, None]  # the cheeks' shadow
