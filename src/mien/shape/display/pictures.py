"""Pictures of meshes that share a topology and a frame."""

from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset import Surface, flatten
from mien.asset.formats.build import mesh_asset
from mien.geometry.measure import area_vectors, vertex_normals
from mien.io.images import encode_image, to_bytes, to_linear
from mien.render import Camera, Scene, orbit
from mien.render.scene import Light

CLAY = (0.82, 0.8, 0.78)
# The light is soft, so that shading changes the colours of a heat map little.
LIGHT = Light(((0.4, 0.5, 0.8, 0.62), (-0.6, -0.2, 0.7, 0.22)), ambient=0.14, gloss=0.03)


class MeshRenderer:
    """Draws every shape with the camera that frames the mean shape, which faces +Z with +Y up."""

    def __init__(self, mean: Array, triangles: Array) -> None:
        low, high = mean.min(axis=0), mean.max(axis=0)
        self.centre, self.width = (low + high).astype(float) / 2, 1.12 * float((high - low).max())
        # Some exporters wind triangles the other way. A face bulges, so its normals lead away from the centre.
        bulge = np.vdot(area_vectors(mean, triangles), mean[triangles].mean(axis=1) - self.centre)
        self.triangles = triangles if bulge >= 0 else triangles[:, ::-1]
        self._surface = flatten(mesh_asset(mean, self.triangles))

    def surface(self, points: Array, colours: Array | None = None) -> Surface:
        """`colours` are (V, 3) sRGB."""
        points = points.astype(float)
        shaped = replace(self._surface, positions=points, normals=vertex_normals(points, self.triangles))
        return shaped.painted(to_linear(np.tile(CLAY, (len(points), 1)) if colours is None else colours))

    def pixels(self, points: Array, colours: Array | None = None, yaw: float = 0, *, background: float = 0.02) -> Array:
        camera = Camera(self.centre, orbit(yaw), self.width, (400, 400))
        return to_bytes(Scene(self.surface(points, colours)).render(camera, light=LIGHT, background=background).colour)

    def picture(self, points: Array, colours: Array | None = None, yaw: float = 0) -> bytes:
        """The same as `pixels`, encoded as a JPEG."""
        return encode_image(self.pixels(points, colours, yaw), "JPEG", quality=88)
