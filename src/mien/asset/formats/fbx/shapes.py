"""An FBX mesh's blend shapes as glTF's morph targets.

A channel may pass through in-betweens on the way to its full shape, and a morph target moves in a straight line. So a
channel becomes one target for the straight line, and one for each in-between's departure from that line.
"""

from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset.formats.fbx.binding import table


class Channel:
    """One slider of a mesh. `names` are those of its targets, and `stops` the values at which its path bends."""

    def __init__(self, channel: Any) -> None:
        self.id, self.value = channel.element_id, channel.weight
        self._shapes = {key.target_weight: key.shape for key in channel.keyframes if abs(key.target_weight) > 1e-6}
        self._shapes = self._shapes or {1.0: channel.target_shape}
        *self._between, self._full = self._shapes
        self.names = [channel.name, *(f"{channel.name}_at_{100 * stop:g}" for stop in self._between)]
        self.stops = np.array(sorted([0, *self._shapes]))

    def offsets(self, kind: str, count: int) -> list[Array]:
        """Each target's (count, 3) offsets to the control points. `kind` is "position" or "normal"."""
        line = _offsets(self._shapes[self._full], kind, count) / self._full
        return [line, *(_offsets(self._shapes[stop], kind, count) - stop * line for stop in self._between)]

    def weights(self, values: Array) -> Array:
        """(N, targets) weights for N values of the slider. Beyond its ends, the path goes straight on."""
        first = np.clip(np.searchsorted(self.stops, values) - 1, 0, len(self.stops) - 2)
        low, high = self.stops[first, None], self.stops[first + 1, None]
        along = (values[:, None] - low) / (high - low)
        return np.c_[values, (low == self._between) * (1 - along) + (high == self._between) * along]

    def bends(self, times: Array, values: Array) -> Array:
        """The times at which linear keys carry the slider past a bend."""
        gaps = values[:, None] - self.stops[1:-1]
        key, stop = np.nonzero(gaps[:-1] * gaps[1:] < 0)
        return times[key] + np.diff(times)[key] * gaps[key, stop] / (gaps[key, stop] - gaps[key + 1, stop])


def channels_of(mesh: Any) -> list[Channel]:
    return [Channel(one) for deformer in mesh.blend_deformers for one in deformer.channels if one.target_shape]


def morph_targets(mesh: Any) -> list[dict[str, Array]]:
    """The targets of all the channels, as offsets to the mesh's control points."""
    channels = channels_of(mesh)

    def every(kind: str) -> list[Array]:
        return [offsets for channel in channels for offsets in channel.offsets(kind, mesh.num_vertices)]

    targets = [{"POSITION": offsets} for offsets in every("position")]
    normals = [np.nan_to_num(offsets) for offsets in every("normal")] if mesh.vertex_normal.exists else []
    if not any(offsets.any() for offsets in normals):  # many exporters write zeros
        return targets
    return [target | {"NORMAL": offsets} for target, offsets in zip(targets, normals, strict=True)]


def _offsets(shape: Any, kind: str, count: int) -> Array:
    offsets = np.zeros((count, 3), np.float32)
    given = table(getattr(shape, f"{kind}_offsets"), 3)
    if len(shape.offset_weights) == len(given):  # Blender limits a shape to a vertex group in this way
        given *= table(shape.offset_weights, dtype=float)[:, None]
    points = table(shape.offset_vertices)[: len(given)]
    offsets[points[points < count]] = given[points < count]
    return offsets
