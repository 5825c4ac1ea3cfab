"""What the rasteriser asks of a processor."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, Protocol

from mien.arrays import Array
from mien.errors import InputError

DEVICES = ("cpu", "cuda")

Cell = tuple[int, int, int]  # plane, row and column


class Device(Protocol):
    """Arrays here are the device's own, and only its kernels may read them."""

    def upload(self, values: Array) -> Array: ...

    def download(self, values: Array) -> Array: ...

    def each(self, function: Callable[..., None], shape: Cell, *arguments: Any) -> None:
        """Call the portable `function(cell, *arguments)` for every cell of a grid, in any order."""

    def sort(self, footprints: Array, size: tuple[int, int]) -> tuple[Array, Array]:
        """Where each tile's list lies, and the lists of splats, nearest first."""

    def draw(
        self, footprints: Array, lists: tuple[Array, Array], size: tuple[int, int], backdrop: Any, picture: Array
    ) -> None:
        """Fill the planes of `picture` with red, green, blue and transmittance."""

    def draw_back(
        self, footprints: Array, lists: tuple[Array, Array], size: tuple[int, int], picture: Array, pulls: Array,
        sums: Array,
    ) -> None:  # fmt: skip
        """Add to `sums` each footprint's gradients, given those by the picture's colours in `pulls`."""


body: Any = None
"""In a device's loop for `each`, this stands for the function that is called."""


def calling(loop: Callable[..., None], function: Callable[..., None], compiled: Any) -> Callable[..., None]:
    """A copy of `loop` whose `body` is the `compiled` form of `function`. Unlike a closure, numba can cache it."""
    copy = FunctionType(loop.__code__, loop.__globals__ | {"body": compiled})
    copy.__qualname__ = f"each_{function.__name__}"  # which names its file in the cache
    return copy


def device_named(name: str) -> Device:
    if name.lower() not in DEVICES:
        raise InputError(f"there is no device {name!r}; choose from {', '.join(DEVICES)}")
    if name.lower() == "cuda":
        from mien.render.splats.cuda import Cuda

        return Cuda()
    from mien.render.splats.cpu import Cpu

    return Cpu()
