"""An order of points in which neighbours in space are mostly neighbours in memory."""

import numpy as np

from mien.arrays import Array
from mien.runtime.jit import kernel


def spatial_order(points: Array) -> Array:
    """(N,) int32 point numbers along Morton's curve. `points` is C-ordered float64."""
    codes = np.empty(len(points), np.int64)
    _encode(points, codes)
    codes.sort()
    return codes.astype(np.int32)


@kernel
def _encode(points: Array, codes: Array) -> None:
    """Ten bits of each coordinate, interleaved, above the point's own number."""
    low, high = np.inf, -np.inf
    for value in points.reshape(-1):
        low, high = min(low, value), max(high, value)
    for i in range(len(points)):
        code = 0
        for axis in range(3):
            bits = int((points[i, axis] - low) * 1023 / (high - low + 1e-300))
            bits = (bits | bits << 16) & 0x30000FF
            bits = (bits | bits << 8) & 0x300F00F
            bits = (bits | bits << 4) & 0x30C30C3
            code |= ((bits | bits << 2) & 0x9249249) << axis
        codes[i] = code << 32 | i
