"""Lit, textured and anti-aliased pictures of a surface."""

from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array, floats, integers
from mien.asset import Surface
from mien.geometry.measure import normalised
from mien.geometry.vectors import add, blend, cross, dot, row, scale, unit
from mien.jit import kernel, real, spread
from mien.media import to_srgb
from mien.render.camera import Camera
from mien.render.pinhole import Pinhole
from mien.render.raster import Drawable, Fragments, is_hole, rasterise
from mien.render.texture import mip_level, pack_materials, sample

_SRGB = to_srgb(np.linspace(0, 1, 16384)).astype(np.float32)
_SHININESS = 32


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
    """A surface with its textures made ready, to be drawn many times."""

    def __init__(self, surface: Surface) -> None:
        self.surface = surface
        materials = pack_materials(surface.looks)
        self.mesh = Drawable(
            integers(surface.triangles),
            integers(surface.pieces),
            floats(surface.uv),
            floats(surface.colours),
            materials,
        )

    def fragments(self, camera: Camera | Pinhole) -> Fragments:
        """The triangle, barycentrics and depth at each pixel's centre."""
        return rasterise(camera.clip(self.surface.positions), self.mesh, camera.size)

    def render(
        self, camera: Camera, *, light: Light = STUDY_LIGHT, samples: int = 2, background: float = 0.02
    ) -> Picture:
        """Draw with `samples`² samples to a pixel. `background` is a linear grey."""
        return self.draw(camera, light=light, samples=samples, background=background)[1]

    def draw(
        self, camera: Camera, *, light: Light = STUDY_LIGHT, samples: int = 1, background: float = 0.02
    ) -> tuple[Array, Picture, Fragments]:
        """As `render`, with the vertices under `Camera.clip` and what each sample saw."""
        width, height = camera.size
        fine = replace(camera, size=(width * samples, height * samples))
        clip = fine.clip(self.surface.positions)
        seen = rasterise(clip, self.mesh, fine.size)
        return clip, self._shaded(clip, seen.triangle, seen.weights, camera, light, samples, background), seen

    def colours_at(self, triangle: Array, weights: Array, camera: Camera, light: Light = STUDY_LIGHT) -> Array:
        """(N, 3) sRGB of barycentric points as `camera` would see them if nothing hid them."""
        column = integers(triangle)[:, None], np.ascontiguousarray(weights[:, None], np.float32)
        return self._shaded(camera.clip(self.surface.positions), *column, camera, light, 1, 0).colour[:, 0]

    def is_solid(self, triangle: Array, weights: Array) -> Array:
        """(N,) whether barycentric points lie outside the holes that masks cut."""
        solid = np.empty(len(triangle), bool)
        spread(_mark_solid, len(solid), self.mesh, integers(triangle), floats(weights), solid)
        return solid

    def _shaded(
        self, clip: Array, ids: Array, weights: Array, camera: Camera, light: Light, samples: int, background: float
    ) -> Picture:
        given, shape = np.reshape(light.lamps, (-1, 4)).astype(float), (len(ids) // samples, ids.shape[1] // samples)
        towards = normalised(given[:, :3]) @ (np.eye(3) if light.fixed else camera.rotation)
        lamps = np.ascontiguousarray(np.c_[towards, given[:, 3]])
        halfway = normalised(towards + camera.rotation[2])
        picture = Picture(np.empty((*shape, 3), np.float32), np.empty(shape, np.float32))
        lighting = lamps, halfway, float(light.ambient), float(light.gloss), float(background)
        view = clip, floats(self.surface.normals), ids, weights
        spread(_shade, shape[0], self.mesh, view, lighting, picture.colour, picture.coverage, grain=32)
        return picture


@kernel
def _mark_solid(first: int, last: int, mesh: Drawable, ids: Array, weights: Array, solid: Array) -> None:
    for n in range(first, last):
        solid[n] = not is_hole(mesh, ids[n], row(weights, n), 0.0)


@kernel
def _shade(
    first: int, last: int, mesh: Drawable, view: tuple[Array, Array, Array, Array],
    lighting: tuple[Array, Array, float, float, float], colour: Array, coverage: Array,
) -> None:  # fmt: skip
    triangles, pieces, uv, colours, materials = mesh
    clip, normals, ids, weights = view
    lamps, halfway, ambient, gloss, background = lighting
    samples = len(ids) // len(colour)
    current, level, side = -1, 0.0, 1.0
    for y in range(first, last):
        for x in range(colour.shape[1]):
            total, hits = (0.0, 0.0, 0.0), 0
            for sy in range(y * samples, (y + 1) * samples):
                for sx in range(x * samples, (x + 1) * samples):
                    t = ids[sy, sx]
                    if t < 0:
                        total = add(total, (background, background, background))
                        continue
                    i, j, k = triangles[t, 0], triangles[t, 1], triangles[t, 2]
                    if t != current:
                        current, level = t, mip_level(materials, pieces[t], clip, uv, i, j, k)
                        side = -1.0 if dot(row(clip, i), cross(row(clip, j), row(clip, k))) > 0 else 1.0
                    at = real(weights[sy, sx, 0]), real(weights[sy, sx, 1]), real(weights[sy, sx, 2])
                    normal = scale(unit(blend(row(normals, i), row(normals, j), row(normals, k), at)), side)
                    u, v = dot(at, (uv[i, 0], uv[j, 0], uv[k, 0])), dot(at, (uv[i, 1], uv[j, 1], uv[k, 1]))
                    texel = sample(materials, pieces[t], u, v, level)
                    tint = blend(row(colours, i), row(colours, j), row(colours, k), at)
                    diffuse, shine = ambient, 0.0
                    for lamp in range(len(lamps)):
                        facing = max(dot(normal, row(lamps, lamp)), 0.0)
                        diffuse += lamps[lamp, 3] * facing
                        peak = max(dot(normal, row(halfway, lamp)), 0.0) ** _SHININESS
                        shine += lamps[lamp, 3] * gloss * facing * peak
                    lit = scale((texel[0] * tint[0], texel[1] * tint[1], texel[2] * tint[2]), diffuse)
                    total, hits = add(total, add(lit, (shine, shine, shine))), hits + 1
            coverage[y, x] = hits / samples**2
            for channel in range(3):
                value = total[channel] / samples**2
                colour[y, x, channel] = _SRGB[int((min(value, 1.0) if value > 0 else 0.0) * (len(_SRGB) - 1) + 0.5)]
