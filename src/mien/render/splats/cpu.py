"""The rasteriser's loops on the CPU: threads over tiles, and vector instructions over a tile's pixels.

Every sum is taken in one order, so results do not depend on the number of threads.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.render.splats.blending import (
    OPAQUE,
    Colour,
    alpha_at,
    blend,
    footprint,
    no_sums,
    pull_at,
    store,
    summed,
    tiles_under,
    unblend,
)  # fmt: skip
from mien.render.splats.device import Cell, body, calling
from mien.render.splats.layout import DEPTH, GRADIENTS, TILE, tiles_over
from mien.runtime.jit import kernel, spread, vector_kernel
from mien.runtime.jit import single as f

PIXELS = TILE * TILE
_CHECK = 8  # after this many splats, test whether the whole tile is opaque
_COLUMN, _ROW = (np.ascontiguousarray(grid.ravel(), np.float32) for grid in np.mgrid[:TILE, :TILE][::-1])


class Cpu:
    def upload(self, values: Array) -> Array:
        return np.array(values, order="C")

    def download(self, values: Array) -> Array:
        return values.copy()

    def each(self, function: Callable[..., None], shape: Cell, *arguments: Any) -> None:
        spread(_grid_loop(function), shape[0] * shape[1], shape, arguments, grain=60_000 // (shape[2] + 12))

    def sort(self, footprints: Array, size: tuple[int, int]) -> tuple[Array, Array]:
        return _bin(footprints, np.argsort(footprints[:, DEPTH]), *tiles_over(size))

    def draw(
        self, footprints: Array, lists: tuple[Array, Array], size: tuple[int, int], backdrop: Colour, picture: Array
    ) -> None:
        spread(_draw, len(lists[0]) - 1, footprints, *lists, tiles_over(size)[0], backdrop, picture, grain=64)

    def draw_back(
        self, footprints: Array, lists: tuple[Array, Array], size: tuple[int, int], picture: Array, pulls: Array,
        sums: Array,
    ) -> None:  # fmt: skip
        starts, splats = lists
        parts, ends = np.empty((len(splats), GRADIENTS), np.float32), np.empty(len(starts) - 1, np.int64)
        spread(_draw_back, len(ends), footprints, *lists, size, picture, pulls, parts, ends, grain=64)
        _gather(starts, ends, splats, parts, sums)


@cache
def _grid_loop(function: Callable[..., None]) -> Callable[..., None]:
    return vector_kernel(calling(_loop, function, function))


def _loop(first: int, last: int, shape: Cell, arguments: tuple[Any, ...]) -> None:
    for line in range(first, last):
        plane, row = line // shape[1], line % shape[1]
        for column in range(shape[2]):
            body((plane, row, column), *arguments)


@kernel
def _bin(footprints: Array, order: Array, across: int, down: int) -> tuple[Array, Array]:
    starts = np.zeros(across * down + 1, np.int64)
    splats = np.empty(0, np.int32)
    for filling in (False, True):  # count, then fill each list from its end
        for i in order[::-1]:
            left, right, top, bottom = tiles_under(footprints, i, across, down)
            for y in range(top, bottom):
                for tile in range(y * across + left, y * across + right):
                    starts[tile] += -1 if filling else 1
                    if filling:
                        splats[starts[tile]] = i
        if not filling:
            for tile in range(across * down):
                starts[tile + 1] += starts[tile]
            splats = np.empty(starts[-1], np.int32)
    return starts, splats


@vector_kernel
def _is_done(transmittances: Array) -> bool:
    open_pixels = f(0)
    for p in range(PIXELS):
        open_pixels += f(1) if transmittances[p] > OPAQUE else f(0)
    return open_pixels == 0


@vector_kernel
def _draw(
    first: int, last: int, footprints: Array, starts: Array, splats: Array, across: int, backdrop: Colour,
    picture: Array,
) -> None:  # fmt: skip
    pixels = np.empty((4, PIXELS), np.float32)
    for tile in range(first, last):
        left, top = tile % across * TILE, tile // across * TILE
        for p in range(PIXELS):
            pixels[0, p], pixels[1, p], pixels[2, p], pixels[3, p] = f(0), f(0), f(0), f(1)
        for at in range(starts[tile], starts[tile + 1]):
            x, y, shape, colour = footprint(footprints, splats[at], left, top)
            for p in range(PIXELS):
                alpha = alpha_at(_COLUMN[p] - x, _ROW[p] - y, shape, pixels[3, p])
                pixel = blend(alpha, colour, (pixels[0, p], pixels[1, p], pixels[2, p], pixels[3, p]))
                pixels[0, p], pixels[1, p], pixels[2, p], pixels[3, p] = pixel
            if at % _CHECK == 0 and _is_done(pixels[3]):
                break
        for p in range(PIXELS):
            pixel = pixels[0, p], pixels[1, p], pixels[2, p], pixels[3, p]
            store(picture, left + p % TILE, top + p // TILE, pixel, backdrop)


@vector_kernel
def _draw_back(
    first: int, last: int, footprints: Array, starts: Array, splats: Array, size: tuple[int, int], picture: Array,
    pulls: Array, parts: Array, ends: Array,
) -> None:  # fmt: skip
    """Fill a row of `parts` for each entry of the tiles' lists. `ends` records where each tile stopped."""
    pixels, across = np.empty((5, PIXELS), np.float32), (size[0] + TILE - 1) // TILE
    for tile in range(first, last):
        left, top, ends[tile] = tile % across * TILE, tile // across * TILE, starts[tile + 1]
        for p in range(PIXELS if starts[tile + 1] > starts[tile] else 0):
            pull, pixels[4, p] = pull_at(picture, pulls, left + p % TILE, top + p // TILE, size)
            pixels[0, p], pixels[1, p], pixels[2, p], pixels[3, p] = pull[0], pull[1], pull[2], f(1)
        for at in range(starts[tile], starts[tile + 1]):
            x, y, shape, colour = footprint(footprints, splats[at], left, top)
            sums = no_sums()
            for p in range(PIXELS):
                dx, dy, pull = _COLUMN[p] - x, _ROW[p] - y, (pixels[0, p], pixels[1, p], pixels[2, p])
                alpha = alpha_at(dx, dy, shape, pixels[3, p])
                share, slope, pixels[3, p], pixels[4, p] = unblend(alpha, colour, pull, pixels[3, p], pixels[4, p])
                sums = summed(sums, dx, dy, share, slope, pull)
            for column in range(GRADIENTS):
                parts[at, column] = sums[column]
            if at % _CHECK == 0 and _is_done(pixels[3]):
                ends[tile] = at + 1
                break


@kernel
def _gather(starts: Array, ends: Array, splats: Array, parts: Array, sums: Array) -> None:
    for tile in range(len(ends)):
        for at in range(starts[tile], ends[tile]):
            for column in range(GRADIENTS):
                sums[splats[at], column] += parts[at, column]
