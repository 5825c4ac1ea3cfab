"""The values of an animation clip at any time, interpolated as appendix C of glTF 2.0 says."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset.formats.gltf.buffers import fractions
from mien.asset.model import Asset, Json, check_finite
from mien.asset.pose import local_matrices
from mien.errors import InputError
from mien.geometry.measure import normalised

PATHS = ("translation", "rotation", "scale", "weights")
MAX_SAMPLES = 100_000


@dataclass(frozen=True, eq=False)
class Track:
    """The key frames of one property of one node."""

    path: str  # one of `PATHS`
    times: Array  # (K,) seconds
    values: Array  # (K, W), or for a cubic spline (K, 3, W): the tangent in, the value and the tangent out
    interpolation: str

    def at(self, times: Array) -> Array:
        """(N, W) values at (N,) times. The first and last keys hold outside the track; rotations are x, y, z, w."""
        before = (np.searchsorted(self.times, times, side="right") - 1).clip(0)
        after = np.minimum(before + 1, len(self.times) - 1)
        span = (self.times[after] - self.times[before])[:, None]
        t = ((times - self.times[before])[:, None] / np.where(span > 0, span, np.inf)).clip(0, 1)
        a, b = self.values[before], self.values[after]
        if self.interpolation == "STEP":
            values = a
        elif self.interpolation == "CUBICSPLINE":
            slopes = span * t * (1 - t) * ((1 - t) * a[:, 2] - t * b[:, 0])
            values = a[:, 1] + t * t * (3 - 2 * t) * (b[:, 1] - a[:, 1]) + slopes
        elif self.path == "rotation":
            cosine = (normalised(a) * normalised(b)).sum(axis=1, keepdims=True)
            angle = np.arccos(np.abs(cosine).clip(max=1)).clip(1e-9)
            values = (np.sin((1 - t) * angle) * a + np.copysign(np.sin(t * angle), cosine) * b) / np.sin(angle)
        else:
            values = a + t * (b - a)
        return normalised(values) if self.path == "rotation" else values


def tracks_of(asset: Asset, clip: Json) -> dict[tuple[int, str], Track]:
    """A clip's tracks by node and path. Channels that move anything else, through an extension, are left out."""
    tracks = {}
    for channel in clip["channels"]:
        target, sampler = channel["target"], clip["samplers"][channel["sampler"]]
        if "node" in target and (path := target["path"]) in PATHS:
            times, values = _numbers(asset, sampler["input"]).ravel(), _numbers(asset, sampler["output"])
            interpolation = sampler.get("interpolation", "LINEAR")
            keys = (len(times), 3) if interpolation == "CUBICSPLINE" else (len(times),)
            width, rest = divmod(values.size, max(int(np.prod(keys)), 1))
            if rest or not len(times) or width != {"rotation": 4, "weights": width}.get(path, 3):
                raise InputError("an animation's times and values do not match; check it with glTF-Validator")
            tracks[target["node"], path] = Track(path, times, values.reshape(*keys, width), interpolation)
    return tracks


def _numbers(asset: Asset, index: int) -> Array:
    accessor = asset.accessors[index]
    check_finite(accessor.values, "key frames")
    return (fractions(accessor.values) if accessor.description.get("normalized") else accessor.values).astype(float)


def sample_times(tracks: Iterable[Track], rate: float) -> Array:
    """The rising times at which linear keys must be set to follow the tracks.

    They are the tracks' own, a moment before each step, and `rate` to the second along cubic splines.
    """
    times = [np.zeros(0)]
    for track in tracks:
        times.append(track.times)
        if track.interpolation == "STEP":
            times.append((track.times[1:] - 1e-3)[np.diff(track.values, axis=0).any(axis=1)])
        elif track.interpolation == "CUBICSPLINE":
            first, last = track.times[[0, -1]]
            times.append(np.arange(first, last, max(1 / rate, (last - first) / MAX_SAMPLES)))
    return np.unique(np.concatenate(times))


def rest_transforms(asset: Asset) -> dict[str, Array]:
    """Each node's "translation", "rotation" and "scale" when no clip plays, also where it has a matrix."""
    nodes = asset.document["nodes"]
    defaults = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
    rest = {path: np.array([node.get(path, value) for node in nodes], float) for path, value in defaults.items()}
    for index, node in enumerate(nodes):
        if "matrix" in node:
            matrix = local_matrices([node])[0]
            scale = np.copysign(np.linalg.norm(matrix[:3, :3], axis=0), np.linalg.det(matrix[:3, :3]))
            rest["translation"][index], rest["scale"][index] = matrix[:3, 3], scale
            if np.linalg.det(matrix[:3, :3]):
                rest["rotation"][index] = Rotation.from_matrix(matrix[:3, :3] / scale).as_quat()
    return rest | {"rotation": normalised(rest["rotation"])}
