"""The rasteriser's loops on NVIDIA cards: a block for each tile, and a thread for each of its pixels.

Only shared memory and atomic sums are used, so all of it runs in numba's simulator too. Kernels here
avoid `:=`, which numba-cuda 0.30 fails to compile.
"""

import math
import warnings
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from mien.arrays import Array
from mien.errors import MienError, needs_extra
from mien.render.splats import blending
from mien.render.splats.blending import OPAQUE, Colour
from mien.render.splats.device import Cell, body, calling
from mien.render.splats.layout import DEPTH, FOOTPRINT, GRADIENTS, TILE, tiles_over
from mien.runtime.jit import Function
from mien.runtime.jit import single as f

with needs_extra("cuda"):
    if not (numba.config.ENABLE_CUDASIM or find_spec("numba_cuda")):
        raise ImportError
    from numba import cuda

PIXELS = TILE * TILE
BATCH = 32  # splats that a block takes at a time
THREADS = 128
LANES = 8  # threads that share one splat's tiles
SORTED = 1024  # the longest list that is sorted in shared memory
_PADDED = PIXELS + 1  # so that the threads of a warp read different banks of shared memory

kernel: Callable[[Callable[..., None]], Any] = cuda.jit(fastmath=True, cache=True)
routine: Callable[[Function], Function] = cuda.jit(device=True)
warnings.filterwarnings("ignore", ".*Grid size .* under-utilization")  # small pictures cause this warning


@cache
def _on_card(helper: Any) -> Any:
    """Compile a CPU helper, and every helper that it calls, as CUDA device functions."""
    plain = helper.py_func
    named = {name: plain.__globals__.get(name) for name in plain.__code__.co_names}
    scope = plain.__globals__ | {name: _on_card(value) for name, value in named.items() if is_jitted(value)}
    copy = FunctionType(plain.__code__, scope)
    return copy if numba.config.ENABLE_CUDASIM else cuda.jit(copy, device=True, fastmath=True, forceinline=True)


tiles_under, footprint, alpha_at = map(_on_card, (blending.tiles_under, blending.footprint, blending.alpha_at))
blend, store, pull_at = map(_on_card, (blending.blend, blending.store, blending.pull_at))
unblend, no_sums, summed = map(_on_card, (blending.unblend, blending.no_sums, blending.summed))


class Cuda:
    def __init__(self) -> None:
        if not cuda.is_available():
            raise MienError("no NVIDIA card can be used; check its driver with nvidia-smi, or use --device cpu")
        self._total = self.upload(np.zeros(1, np.int64))
        self._buffers: dict[str, Array] = {}

    def upload(self, values: Array) -> Array:
        return cuda.to_device(np.array(values, order="C"))

    def download(self, values: Any) -> Array:
        return values.copy_to_host()

    def each(self, function: Callable[..., None], shape: Cell, *arguments: Any) -> None:
        _grid_kernel(function)[-(-math.prod(shape) // THREADS), THREADS](shape, arguments)

    def _buffer(self, name: str, length: int, kind: type = np.int32) -> Array:
        """A reusable array of at least `length` numbers. A new one is filled with zeros."""
        if name not in self._buffers or self._buffers[name].shape[0] < length:
            self._buffers[name] = self.upload(np.zeros(length + length // 2 + 1, kind))
        return self._buffers[name]

    def sort(self, footprints: Array, size: tuple[int, int]) -> tuple[Array, Array]:
        """Return the start and end of each tile's list, and the lists, which are stored in no fixed order."""
        (across, down), blocks = tiles_over(size), -(-footprints.shape[0] * LANES // THREADS)
        tiles = across * down
        counts, ends = self._buffer("counts", tiles), self._buffer("ends", 2 * tiles)
        _count[blocks, THREADS](footprints, across, down, counts)
        _reserve_lists[-(-tiles // THREADS), THREADS](counts, tiles, ends, self._total)
        if (total := int(self.download(self._total)[0])) >= 2**30:
            raise MemoryError("the splats cover too many tiles")
        splats, depths = self._buffer("splats", total), self._buffer("depths", total, np.float32)
        _fill[blocks, THREADS](footprints, across, down, counts, ends, splats, depths)
        _sort[tiles, PIXELS](ends, splats, depths, self._total)
        return ends, splats

    def draw(
        self, footprints: Array, lists: tuple[Array, Array], size: tuple[int, int], backdrop: Colour, picture: Array
    ) -> None:
        _draw[tiles_over(size), PIXELS](footprints, *lists, backdrop, picture)

    def draw_back(
        self, footprints: Array, lists: tuple[Array, Array], size: tuple[int, int], picture: Array, pulls: Array,
        sums: Array,
    ) -> None:  # fmt: skip
        _draw_back[tiles_over(size), PIXELS](footprints, *lists, size, picture, pulls, sums)


@cache
def _grid_kernel(function: Callable[..., None]) -> Any:
    return kernel(calling(_launch, function, _on_card(function)))


def _launch(shape: Cell, arguments: tuple[Any, ...]) -> None:
    line, column = cuda.grid(1) // shape[2], cuda.grid(1) % shape[2]
    if line < shape[0] * shape[1]:
        body((line // shape[1], line % shape[1], column), *arguments)


@routine
def _my_tiles(footprints: Array, across: int, down: int) -> tuple[int, int, int, int]:
    """This thread's splat, and the first tile, the width and the tile count of that splat's bounding box."""
    i = cuda.grid(1) // LANES
    left, right, top, bottom = tiles_under(footprints, min(i, footprints.shape[0] - 1), across, down)
    return i, top * across + left, right - left, (right - left) * (bottom - top) if i < footprints.shape[0] else 0


@kernel
def _count(footprints: Array, across: int, down: int, counts: Array) -> None:
    _, corner, width, number = _my_tiles(footprints, across, down)
    for k in range(cuda.threadIdx.x % LANES, number, LANES):
        cuda.atomic.add(counts, corner + k // width * across + k % width, 1)


@kernel
def _reserve_lists(counts: Array, tiles: int, ends: Array, total: Array) -> None:
    tile = cuda.grid(1)
    if tile < tiles:
        first = cuda.atomic.add(total, 0, counts[tile]) if counts[tile] else 0
        ends[2 * tile], ends[2 * tile + 1] = first, first + counts[tile]


@kernel
def _fill(footprints: Array, across: int, down: int, counts: Array, ends: Array, splats: Array, depths: Array) -> None:
    """Fill the lists. This counts `counts` back down to zero, ready for the next picture."""
    i, corner, width, number = _my_tiles(footprints, across, down)
    for k in range(cuda.threadIdx.x % LANES, number, LANES):
        tile = corner + k // width * across + k % width
        at = ends[2 * tile] + cuda.atomic.add(counts, tile, -1) - 1
        splats[at], depths[at] = i, footprints[i, DEPTH]


@routine
def _bitonic(splats: Array, depths: Array, first: int, count: int) -> None:
    """Batcher's bitonic sort, in the form where all comparisons point the same way, so no length needs padding."""
    run = 1
    while run < count:
        mask, step = 2 * run - 1, run
        while step > 0:
            pair = np.int64(cuda.threadIdx.x)
            while 2 * pair - (pair & (step - 1)) < count:
                low = 2 * pair - (pair & (step - 1))
                a, b = first + low, first + (low ^ mask)
                if b < first + count and depths[a] > depths[b]:
                    splats[a], splats[b], depths[a], depths[b] = splats[b], splats[a], depths[b], depths[a]
                pair += PIXELS
            cuda.syncthreads()
            mask = step = step // 2
        run *= 2


@kernel
def _sort(ends: Array, splats: Array, depths: Array, total: Array) -> None:
    """Sort a tile's list by depth, in shared memory if it fits. Also clear `total` for the next picture."""
    near_splats = cuda.shared.array(SORTED, np.int32)
    near_depths = cuda.shared.array(SORTED, np.float32)
    first, thread = ends[2 * cuda.blockIdx.x], cuda.threadIdx.x
    count = ends[2 * cuda.blockIdx.x + 1] - first
    if cuda.grid(1) == 0:
        total[0] = 0
    if count > SORTED:
        _bitonic(splats, depths, first, count)
        return
    for k in range(thread, count, PIXELS):
        near_splats[k], near_depths[k] = splats[first + k], depths[first + k]
    cuda.syncthreads()
    _bitonic(near_splats, near_depths, 0, count)
    for k in range(thread, count, PIXELS):
        splats[first + k] = near_splats[k]


@routine
def _my_pixel() -> tuple[int, int, int, int, int]:
    """The tile, its corner, and this thread's column and row in it."""
    tile, thread = cuda.blockIdx.y * cuda.gridDim.x + cuda.blockIdx.x, cuda.threadIdx.x
    return tile, cuda.blockIdx.x * TILE, cuda.blockIdx.y * TILE, thread % TILE, thread // TILE


@routine
def _fetch(footprints: Array, splats: Array, first: int, count: int, batch: Array) -> None:
    for item in range(cuda.threadIdx.x, count * FOOTPRINT, PIXELS):
        batch[item // FOOTPRINT, item % FOOTPRINT] = footprints[splats[first + item // FOOTPRINT], item % FOOTPRINT]
    cuda.syncthreads()


@kernel
def _draw(footprints: Array, ends: Array, splats: Array, backdrop: Colour, picture: Array) -> None:
    batch = cuda.shared.array((BATCH, FOOTPRINT), np.float32)
    tile, left, top, column, row = _my_pixel()
    pixel = f(0), f(0), f(0), f(1)
    for first in range(ends[2 * tile], ends[2 * tile + 1], BATCH):
        count = min(BATCH, ends[2 * tile + 1] - first)
        _fetch(footprints, splats, first, count, batch)
        for k in range(count):
            x, y, shape, colour = footprint(batch, k, left, top)
            pixel = blend(alpha_at(f(column) - x, f(row) - y, shape, pixel[3]), colour, pixel)
        if not cuda.syncthreads_or(1 if pixel[3] > OPAQUE else 0):
            break
    store(picture, left + column, top + row, pixel, backdrop)


@kernel
def _draw_back(
    footprints: Array, ends: Array, splats: Array, size: tuple[int, int], picture: Array, pulls: Array, sums: Array
) -> None:
    """The backward pass.

    For each batch, a thread first follows its own pixel through the splats, and then sums half of the tile's pixels for
    one splat.
    """
    tile, left, top, column, row = _my_pixel()
    batch = cuda.shared.array((BATCH, FOOTPRINT), np.float32)
    found = cuda.shared.array((2, BATCH, _PADDED), np.float32)  # the simulator needs each on a line of its own
    pulled = cuda.shared.array((3, PIXELS), np.float32)
    thread, transmittance = cuda.threadIdx.x, f(1)
    pull, behind = pull_at(picture, pulls, left + column, top + row, size)
    pulled[0, thread], pulled[1, thread], pulled[2, thread] = pull
    for first in range(ends[2 * tile], ends[2 * tile + 1], BATCH):
        count = min(BATCH, ends[2 * tile + 1] - first)
        _fetch(footprints, splats, first, count, batch)
        for k in range(count):
            x, y, shape, colour = footprint(batch, k, left, top)
            alpha = alpha_at(f(column) - x, f(row) - y, shape, transmittance)
            share, slope, transmittance, behind = unblend(alpha, colour, pull, transmittance, behind)
            found[0, k, thread], found[1, k, thread] = share, slope
        cuda.syncthreads()
        k = thread % BATCH
        if k < count:
            (x, y, _, _), total = footprint(batch, k, left, top), no_sums()
            for p in range(thread - k, thread - k + BATCH):
                theirs = pulled[0, p], pulled[1, p], pulled[2, p]
                total = summed(total, f(p % TILE) - x, f(p // TILE) - y, found[0, k, p], found[1, k, p], theirs)
            for item in range(GRADIENTS):
                if total[item] != 0:
                    cuda.atomic.add(sums, (splats[first + k], item), total[item])
        if not cuda.syncthreads_or(1 if transmittance > OPAQUE else 0):
            break
