"""Chooses the splat rasteriser's backend by name."""

from mien.errors import InputError
from mien.render.splats.cpu import Cpu
from mien.render.splats.device import Device

DEVICES = ("cpu", "cuda")


def device_named(name: str) -> Device:
    if name.lower() not in DEVICES:
        raise InputError(f"there is no device {name!r}; choose from {', '.join(DEVICES)}")
    if name.lower() == "cuda":
        from mien.render.splats.cuda import Cuda  # it needs the optional `cuda` extra

        return Cuda()
    return Cpu()
