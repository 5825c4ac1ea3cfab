"""glTF's animation samplers as keys that are joined by straight lines, which is all that some importers read."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BPoly
from scipy.spatial.transform import Rotation, Slerp

from mien.arrays import Array
from mien.asset.formats.fbx.euler import euler_angles, from_euler
from mien.asset.formats.gltf.buffers import fractions
from mien.asset.model import Asset, Json

STEP_TIME = 1e-3  # seconds that a jump takes
ON_FRAME = 1e-4  # seconds; a key this near to a frame stands for it
_TOLERANCE = 5e-4  # between keys: radians, or a share of a curve's range
_HALVINGS = 6
_MOST_FRAMES = 100_000  # beyond this a curve is sampled more thinly than at every frame


class Keys(NamedTuple):
    times: Array  # (N,) seconds
    values: Array  # (N, K)


def key_times(asset: Asset, sampler: Json) -> Array:
    return asset.accessors[sampler["input"]].values.ravel().astype(float)


def linear_keys(asset: Asset, sampler: Json, path: str, rate: int, convert: Callable[[Array], Array]) -> Keys:
    """Keys for the values that `convert` makes of a sampler's. Rotations become Euler angles.

    Where straight lines would stray, there is a key at each of the `rate` frames a second, and more where needed.
    """
    times, accessor = key_times(asset, sampler), asset.accessors[sampler["output"]]
    mode = sampler.get("interpolation", "LINEAR")
    stored = fractions(accessor.values) if accessor.description.get("normalized") else accessor.values
    stored = stored.astype(float).reshape(len(times), 3 if mode == "CUBICSPLINE" else 1, -1)
    times, firsts = np.unique(times, return_index=True)
    stored = stored[firsts]
    values = stored[:, stored.shape[1] // 2]

    def keys(at: Array, found: Array) -> Keys:
        return Keys(at, euler_angles(Rotation.from_quat(convert(found))) if path == "rotation" else convert(found))

    if len(times) == 1 or (mode != "CUBICSPLINE" and (values == values[0]).all()):
        return keys(times[:1], values[:1])
    if mode == "STEP":
        ends = times[1:] - np.minimum(STEP_TIME, np.diff(times) / 2)
        return keys(np.sort(np.r_[times, ends]), np.repeat(values, 2, axis=0)[:-1])
    if mode == "CUBICSPLINE":
        curve = _spline(times, stored)
    elif path == "rotation":
        curve = _slerp(times, values)
    else:
        return keys(times, values)
    at = _with_frames(times, rate)
    for _ in range(_HALVINGS):
        middles = (at[1:] + at[:-1]) / 2
        if not (strays := _strays(keys(at, curve(at)).values, convert(curve(middles)), path)).any():
            break
        at = np.sort(np.r_[at, middles[strays]])
    return keys(at, curve(at))


def _slerp(times: Array, quaternions: Array) -> Callable[[Array], Array]:
    between = Slerp(times, Rotation.from_quat(quaternions))
    return lambda at: between(at).as_quat()


def _spline(times: Array, stored: Array) -> Callable[[Array], Array]:
    """`stored` is (N, 3, K): each key's incoming tangent, value and outgoing tangent."""
    spans = np.diff(times)[:, None]
    start, end, leaving, arriving = stored[:-1, 1], stored[1:, 1], stored[:-1, 2] * spans, stored[1:, 0] * spans
    controls = np.stack([start, start + leaving / 3, end - arriving / 3, end])
    return BPoly(controls, times)


def _with_frames(times: Array, rate: int) -> Array:
    first, last = np.ceil(times[0] * rate), np.floor(times[-1] * rate)
    frames = np.arange(first, last + 1, 1 + (last - first) // _MOST_FRAMES) / rate
    free = np.searchsorted(times, frames - ON_FRAME) == np.searchsorted(times, frames + ON_FRAME)
    return np.sort(np.r_[times, frames[free]])


def _strays(values: Array, middles: Array, path: str) -> Array:
    """(N - 1,) whether the line from each key to the next misses the curve's true value half way."""
    halves = (values[1:] + values[:-1]) / 2
    if path == "rotation":
        return (from_euler(halves).inv() * Rotation.from_quat(middles)).magnitude() > _TOLERANCE
    return np.abs(halves - middles).max(axis=1) > _TOLERANCE * np.ptp(values, axis=0).max() + 1e-9
