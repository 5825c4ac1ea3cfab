"""Animation tracks as keys that are joined by straight lines, which is all that some importers read."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset.formats.fbx.euler import euler_angles, from_euler
from mien.asset.keyframes import MAX_SAMPLES, Track, sample_times

ON_FRAME = 1e-4  # seconds; a key this near to a frame stands for it
_TOLERANCE = 5e-4  # between keys: radians, or a share of a curve's range
_HALVINGS = 6


class Keys(NamedTuple):
    times: Array  # (N,) seconds
    values: Array  # (N, K)


def linear_keys(track: Track, rate: int, convert: Callable[[Array], Array]) -> Keys:
    """Keys for what `convert` makes of a track's values. Rotations become Euler angles.

    Where straight lines would stray, there is a key at each of the `rate` frames a second, and more where needed.
    """

    def keys(times: Array) -> Keys:
        values = convert(track.at(times))
        return Keys(times, euler_angles(Rotation.from_quat(values)) if track.path == "rotation" else values)

    if track.interpolation != "CUBICSPLINE":
        if (track.values == track.values[0]).all():
            return keys(track.times[:1])
        if track.interpolation == "STEP" or track.path != "rotation":
            return keys(sample_times([track], rate))
    found = keys(_with_frames(np.unique(track.times), rate))
    for _ in range(_HALVINGS):
        middles = (found.times[1:] + found.times[:-1]) / 2
        if not len(middles) or not (strays := _strays(found.values, convert(track.at(middles)), track.path)).any():
            break
        found = keys(np.sort(np.r_[found.times, middles[strays]]))
    return found


def _with_frames(times: Array, rate: int) -> Array:
    first, last = np.ceil(times[0] * rate), np.floor(times[-1] * rate)
    frames = np.arange(first, last + 1, 1 + (last - first) // MAX_SAMPLES) / rate
    free = np.searchsorted(times, frames - ON_FRAME) == np.searchsorted(times, frames + ON_FRAME)
    return np.sort(np.r_[times, frames[free]])


def _strays(values: Array, middles: Array, path: str) -> Array:
    """(N - 1,) whether the line from each key to the next misses the curve's true value half way."""
    halves = (values[1:] + values[:-1]) / 2
    if path == "rotation":
        return (from_euler(halves).inv() * Rotation.from_quat(middles)).magnitude() > _TOLERANCE
    return np.abs(halves - middles).max(axis=1) > _TOLERANCE * np.ptp(values, axis=0).max() + 1e-9
