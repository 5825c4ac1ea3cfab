"""The interface that the CPU and CUDA backends of the splat rasteriser implement."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, Protocol

from mien.arrays import Array

Cell = tuple[int, int, int]  # plane, row and column


class Device(Protocol):
    """A backend. Its arrays live on the device, so only its own kernels may read them."""

    def upload(self, values: Array) -> Array: ...

    def download(self, values: Array) -> Array: ...

    def each(self, function: Callable[..., None], shape: Cell, *arguments: Any) -> None:
        """Call the portable `function(cell, *arguments)` for every cell of a grid, in any order."""

    def sort(self, footprints: Array, size: tuple[int, int]) -> tuple[Array, Array]:
        """Return the bounds of each tile's list, and the lists of splats, which are sorted nearest first."""

    def draw(
        self, footprints: Array, lists: tuple[Array, Array], size: tuple[int, int], backdrop: Any, picture: Array
    ) -> None:
        """Fill the planes of `picture` with red, green, blue and transmittance."""

    def draw_back(
        self, footprints: Array, lists: tuple[Array, Array], size: tuple[int, int], picture: Array, pulls: Array,
        sums: Array,
    ) -> None:  # fmt: skip
        """Add each footprint's gradients to `sums`. `pulls` is the loss's gradient with respect to the pixels."""


body: Any = None
"""A placeholder in a device's loop for `each`. `calling` replaces it with the function to call."""


def calling(loop: Callable[..., None], function: Callable[..., None], compiled: Any) -> Callable[..., None]:
    """A copy of `loop` whose `body` is the `compiled` form of `function`. Unlike a closure, numba can cache it."""
    copy = FunctionType(loop.__code__, loop.__globals__ | {"body": compiled})
    copy.__qualname__ = f"each_{function.__name__}"  # numba names the cache file after this
    return copy
