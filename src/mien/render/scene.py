"""Lit, textured and anti-aliased pictures of a surface."""

from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array, floats, integers
from mien.asset import Surface
from mien.geometry.measure import normalised
from mien.geometry.vectors import add, row
from mien.io.images import to_srgb
from mien.render.camera import Camera
from mien.render.pinhole import Pinhole
from mien.render.raster import Drawable, Fragments, is_hole, peel, rasterise, with_solid_blends
from mien.render.shading import Frames, Lighting, shade
from mien.render.texture import pack_materials
from mien.runtime.jit import kernel, real, spread

_SRGB = to_srgb(np.linspace(0, 1, 16384)).astype(np.float32)


@dataclass(frozen=True)
class Light:
    """White lamps that move with the camera. The default is FaceMap's: key top right, fill bottom left."""

    lamps: tuple[tuple[float, float, float, float], ...] = ((0.5, 0.5, 0.7, 0.85), (-0.6, -0.35, 0.7, 0.25))
    """Each is the direction to the lamp (right, up, towards the viewer) and its strength."""
    ambient: float = 0.08
    gloss: float = 0.1
    fixed: bool = False  # the lamps stay where they are for a camera that looks down −Z


STUDY_LIGHT = Light()
UNLIT = Light(lamps=(), ambient=1)


@dataclass(frozen=True, eq=False)
class Picture:
    colour: Array  # (H, W, 3) float32 sRGB, over the background
    coverage: Array  # (H, W) float32


class Scene:
    """A surface whose textures are decoded once, so that it can be drawn many times."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        materials = pack_materials(surface.materials)
        self.mesh = Drawable(
            integers(surface.triangles),
            integers(surface.pieces),
            floats(surface.uv),
            floats(surface.colours),
            materials,
        )
        self._blends = any(material.blended for material in surface.materials)
        self._frames = Frames(
            floats(surface.positions),
            floats(surface.normals),
            self.mesh.uv if surface.normal_uv is None else floats(surface.normal_uv),
            np.zeros((0, 4)) if surface.tangents is None else floats(surface.tangents),
        )

    def fragments(self, camera: Camera | Pinhole) -> Fragments:
        """The triangle, barycentrics and depth at each pixel's centre."""
        reach = camera.reach if isinstance(camera, Camera) else np.inf
        return rasterise(camera.clip(self.surface.positions), self.mesh, camera.size, -reach, reach)

    def render(
        self, camera: Camera, *, light: Light = STUDY_LIGHT, samples: int = 2, background: float = 0.02
    ) -> Picture:
        """Draw with `samples`² samples to a pixel. `background` is a linear grey."""
        return self._drawn(camera, light, samples, background)[1]

    def draw(
        self, camera: Camera, *, light: Light = STUDY_LIGHT, samples: int = 1, background: float = 0.02
    ) -> tuple[Array, Picture, Fragments]:
        """Like `render`, but return the vertices in clip space, the picture, and each sample's fragment."""
        clip, picture, fragments = self._drawn(camera, light, samples, background)
        if self._blends:
            fragments = with_solid_blends(fragments, clip, self.mesh, camera.reach)
        return clip, picture, fragments

    def _drawn(self, camera: Camera, light: Light, samples: int, background: float) -> tuple[Array, Picture, Fragments]:
        fine = replace(camera, size=(camera.size[0] * samples, camera.size[1] * samples))
        clip = fine.clip(self.surface.positions)
        if self._blends:
            opaque, layers = peel(clip, self.mesh, fine.size, camera.reach)
        else:
            opaque, layers = rasterise(clip, self.mesh, fine.size, -camera.reach, camera.reach), []
        lighting = lighting_of(light, camera)
        total = np.empty((*opaque.depth.shape, 4), np.float32)
        for number, layer in enumerate((opaque, *layers[::-1])):
            self._shade(clip, layer.triangle, layer.weights, lighting, number > 0, total)
        return clip, _resolved(total, samples, background), opaque

    def colours_at(self, triangle: Array, weights: Array, camera: Camera, light: Light = STUDY_LIGHT) -> Array:
        """(N, 3) sRGB of barycentric points as `camera` would see them if nothing hid them."""
        column = integers(triangle)[:, None], np.ascontiguousarray(weights[:, None], np.float32)
        total = np.empty((len(triangle), 1, 4), np.float32)
        self._shade(camera.clip(self.surface.positions), *column, lighting_of(light, camera), False, total)
        return _resolved(total, 1, 0).colour[:, 0]

    def is_solid(self, triangle: Array, weights: Array) -> Array:
        """(N,) whether barycentric points lie outside the holes that masks cut."""
        solid = np.empty(len(triangle), bool)
        spread(_mark_solid, len(solid), self.mesh, integers(triangle), floats(weights), solid)
        return solid

    def _shade(self, clip: Array, ids: Array, weights: Array, lighting: Lighting, over: bool, total: Array) -> None:
        spread(shade, len(ids), self.mesh, self._frames, (clip, ids, weights), lighting, over, total, grain=64)


def lighting_of(light: Light, camera: Camera) -> Lighting:
    given = np.reshape(light.lamps, (-1, 4)).astype(float)
    towards = normalised(given[:, :3]) @ (np.eye(3) if light.fixed else camera.rotation)
    lamps, halfway = np.ascontiguousarray(np.c_[towards, given[:, 3]]), normalised(towards + camera.rotation[2])
    return Lighting(lamps, halfway, float(light.ambient), float(light.gloss))


def _resolved(total: Array, samples: int, background: float) -> Picture:
    shape = len(total) // samples, total.shape[1] // samples
    picture = Picture(np.empty((*shape, 3), np.float32), np.empty(shape, np.float32))
    spread(_resolve, shape[0], total, float(background), picture.colour, picture.coverage, grain=128)
    return picture


@kernel
def _mark_solid(first: int, last: int, mesh: Drawable, ids: Array, weights: Array, solid: Array) -> None:
    for n in range(first, last):
        solid[n] = not is_hole(mesh, ids[n], row(weights, n), 0.0)


@kernel
def _resolve(first: int, last: int, total: Array, background: float, colour: Array, coverage: Array) -> None:
    """Average each pixel's samples over the background, and encode them as sRGB."""
    samples = len(total) // len(colour)
    for y in range(first, last):
        for x in range(colour.shape[1]):
            mean, alpha = (0.0, 0.0, 0.0), 0.0
            for sy in range(y * samples, (y + 1) * samples):
                for sx in range(x * samples, (x + 1) * samples):
                    mean = add(mean, (real(total[sy, sx, 0]), real(total[sy, sx, 1]), real(total[sy, sx, 2])))
                    alpha += total[sy, sx, 3]
            coverage[y, x] = alpha / samples**2
            for channel in range(3):
                value = (mean[channel] + (samples**2 - alpha) * background) / samples**2
                colour[y, x, channel] = _SRGB[int((min(value, 1.0) if value > 0 else 0.0) * (len(_SRGB) - 1) + 0.5)]
