"""Draws splats, and backpropagates a picture's gradient to their parameters."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mien.arrays import Array
from mien.asset.splats.model import Splats
from mien.io.images import to_srgb
from mien.render.camera import Camera
from mien.render.pinhole import Pinhole
from mien.render.scene import Picture
from mien.render.splats.backends import device_named
from mien.render.splats.device import Device
from mien.render.splats.layout import FOOTPRINT, GRADIENTS, TILE, lens_of, parameters_of, tiles_over
from mien.render.splats.projection import project, project_back


class Rasteriser:
    """Parameters on a device, with buffers for pictures of up to `largest` pixels across and down."""

    def __init__(self, device: Device, parameters: Array, largest: tuple[int, int]) -> None:
        self.device, self.parameters = device, device.upload(parameters)
        # The rows are padded: if their length were a power of two, they would compete for the same cache lines.
        across, down = tiles_over(largest)
        self.plane = down * TILE + 16, (across * TILE + 16) | 16
        self.picture = self.zeros(4, *self.plane)
        """Planes of red, green, blue and transmittance. A smaller picture fills their top left corner."""
        self._footprints = self.zeros(len(parameters), FOOTPRINT)

    def zeros(self, *shape: int) -> Array:
        return self.device.upload(np.zeros(shape, np.float32))

    @cached_property
    def gradient(self) -> Array:
        return self.zeros(*self.parameters.shape)

    @cached_property
    def _sums(self) -> Array:
        return self.zeros(self.parameters.shape[0], GRADIENTS)

    def draw(self, lens: Array, size: tuple[int, int], backdrop: Sequence[float]) -> None:
        """Fill `picture`. `lens` is on the device, and `backdrop` is sRGB."""
        device, count = self.device, self.parameters.shape[0]
        device.each(project, (1, count, 1), self.parameters, lens, size, self._footprints)
        self._lens, self._size, self._lists = lens, size, device.sort(self._footprints, size)
        device.draw(self._footprints, self._lists, size, tuple(map(np.float32, backdrop)), self.picture)

    def draw_back(self, pulls: Array) -> None:
        """Fill `gradient`. `pulls` is the loss's gradient with respect to the RGB planes of the last `draw`."""
        device, count = self.device, self.parameters.shape[0]
        device.draw_back(self._footprints, self._lists, self._size, self.picture, pulls, self._sums)
        device.each(
            project_back, (1, count, 1), self.parameters, self._lens, self._footprints, self._sums, self.gradient
        )


def draw_splats(splats: Splats, camera: Camera | Pinhole, *, background: float = 0.02) -> Picture:
    """Draw splats over `background`, a linear grey. They are blended in sRGB, as splat viewers do."""
    rasteriser = Rasteriser(device_named("cpu"), parameters_of(splats), camera.size)
    width, height = camera.size
    rasteriser.draw(lens_of(camera), (int(width), int(height)), to_srgb(np.full(3, background)).tolist())
    planes = rasteriser.picture[:, :height, :width]
    return Picture(np.ascontiguousarray(np.clip(np.moveaxis(planes[:3], 0, 2), 0, 1)), 1 - planes[3])
