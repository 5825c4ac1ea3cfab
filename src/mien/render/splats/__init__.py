"""The Gaussian splat rasteriser (Kerbl et al. 2023) and its gradients.

`projection` and `blending` hold all the arithmetic. `cpu` and `cuda` hold only loops and sorts.
"""

from mien.render.splats.backends import device_named
from mien.render.splats.device import Device
from mien.render.splats.rasteriser import Rasteriser, draw_splats

__all__ = ["Device", "Rasteriser", "device_named", "draw_splats"]
