"""What the rasteriser asks of a processor."""

from collections.abc import Callable
from typing import Any, Protocol

from mien.arrays import Array
from mien.errors import InputError

DEVICES = ("cpu", "cuda")


class Device(Protocol):
    """Arrays here are the device's own, and only its kernels may read them."""

    def upload(self, values: Array) -> Array: ...

    def download(self, values: Array) -> Array: ...

    def each(self, function: Callable[..., None], rows: int, columns: int, *arguments: Any) -> None:
        """Call the portable `function(row, column, *arguments)` over a grid, in any order."""

    def sort(self, footprints: Array, size: tuple[int, int]) -> tuple[Array, Array]:
        """Where each tile's list starts, and the lists of splats, nearest first."""

    def draw(
        self, footprints: Array, lists: tuple[Array, Array], size: tuple[int, int], backdrop: Any, picture: Array
    ) -> None:
        """Fill the planes of `picture` with red, green, blue and transmittance."""

    def draw_back(
        self, footprints: Array, lists: tuple[Array, Array], size: tuple[int, int], picture: Array, pulls: Array,
        sums: Array,
    ) -> None:  # fmt: skip
        """Add to `sums` each footprint's gradients, given those by the picture's colours in `pulls`."""


def device_named(name: str) -> Device:
    if name.lower() not in DEVICES:
        raise InputError(f"there is no device {name!r}; choose from {', '.join(DEVICES)}")
    if name.lower() == "cuda":
        from mien.render.splats.cuda import Cuda

        return Cuda()
    from mien.render.splats.cpu import Cpu

    return Cpu()
