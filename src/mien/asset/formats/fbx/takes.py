"""An asset's clips as FBX takes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset.formats.fbx.curves import ON_FRAME, Keys, key_times, linear_keys
from mien.asset.formats.fbx.document import TICKS, TIME_MODES, Document, Names, animatable, fixed, properties
from mien.asset.formats.fbx.euler import euler_angles
from mien.asset.formats.fbx.hierarchy import PROPERTIES, Hierarchy
from mien.asset.formats.fbx.records import Long, fields
from mien.asset.model import Asset, Json

# Every key is linear. The third number holds the default weights of its tangents, as two packed 16-bit integers.
_KEY_ATTRIBUTES = fields(
    KeyAttrFlags=np.array([0x104], np.int32),
    KeyAttrDataFloat=np.array([0, 0, 0x0D050D05, 0], np.int32).view(np.float32),
)
_CURVE_NODES = {"Lcl Translation": "T", "Lcl Rotation": "R", "Lcl Scaling": "S", "DeformPercent": "DeformPercent"}

Shapes = Mapping[int, Sequence[Sequence[Long]]]  # by node: the blend shape channels of each of its meshes


class Track(NamedTuple):
    owner: Long
    property: str
    keys: Keys
    rests: bool = False  # it only holds the value that its owner has anyway


def write_takes(document: Document, hierarchy: Hierarchy, levels: Sequence[Asset], shapes: Sequence[Shapes]) -> None:
    """Add a take for each of the source's clips. Each level's own copy of a clip drives its blend shapes."""
    source, names = levels[0], Names()
    clips = source.document.get("animations", [])
    times = [np.concatenate([key_times(source, sampler) for sampler in clip["samplers"]]) for clip in clips]
    document.frame_rate = rate = _frame_rate(np.concatenate([[], *times]))
    takes = [list(_node_tracks(document, hierarchy, source, clip)) for clip in clips]
    for level, own in zip(levels, shapes, strict=True):
        copies = _copies(clips, level.document.get("animations", []))
        for tracks, clip in zip(takes, copies, strict=True):
            tracks += _shape_tracks(level, clip, own, rate)
    # A track at rest is kept if another take moves the same thing, since it undoes that take.
    moving = {track[:2] for tracks in takes for track in tracks if not track.rests}
    for number, (clip, tracks) in enumerate(zip(clips, takes, strict=True)):
        if kept := [track for track in tracks if track[:2] in moving] or tracks[:1]:
            _add_take(document, names(str(clip.get("name") or f"clip{number}")), kept, times[number].max())


def _copies(clips: Sequence[Json], others: Sequence[Json]) -> Iterator[Json]:
    """Each clip's namesake among a level's clips. A merged level may lack one that moved only what it dropped."""
    left = list(others)
    for clip in clips:
        yield left.pop(0) if left and left[0].get("name") == clip.get("name") else {"channels": []}


def _frame_rate(times: Array) -> int:
    """The rate whose frames most keys lie on."""
    return max(TIME_MODES, key=lambda rate: (np.abs(times - np.round(times * rate) / rate) < ON_FRAME).sum())


def _node_tracks(document: Document, hierarchy: Hierarchy, asset: Asset, clip: Json) -> Iterator[Track]:
    for channel in clip["channels"]:
        node, path = channel["target"].get("node"), channel["target"]["path"]
        if node is not None and path in PROPERTIES:
            convert = partial(hierarchy.converted, node, path)
            keys = linear_keys(asset, clip["samplers"][channel["sampler"]], path, document.frame_rate, convert)
            rest = getattr(hierarchy.places[node], path)
            rest = euler_angles(Rotation.from_quat(rest)) if path == "rotation" else rest
            rests = bool(np.abs(keys.values - rest).max() < 1e-6)
            yield Track(hierarchy.models[node], PROPERTIES[path], keys, rests)


def _shape_tracks(asset: Asset, clip: Json, shapes: Shapes, rate: int) -> Iterator[Track]:
    for channel in clip["channels"]:
        if channel["target"]["path"] == "weights" and (meshes := shapes.get(channel["target"].get("node"))):
            times, values = linear_keys(asset, clip["samplers"][channel["sampler"]], "weights", rate, lambda own: own)
            for channels in meshes:
                for owner, weights in zip(channels, values.T, strict=False):
                    yield Track(owner, "DeformPercent", Keys(times, 100 * weights[:, None]))


def _ticks(times: Array, rate: int) -> Array:
    """Times that single precision has put just beside a frame are put on it."""
    frames = np.round(times * rate) / rate
    return np.round(np.where(np.isclose(times, frames, rtol=2e-7, atol=0), frames, times) * TICKS).astype(np.int64)


def _add_take(document: Document, name: str, tracks: Sequence[Track], seconds: float) -> None:
    document.takes[name] = end = Long(_ticks(np.array(seconds), document.frame_rate))
    spans = {"LocalStart": Long(0), "LocalStop": end, "ReferenceStart": Long(0), "ReferenceStop": end}
    own = properties(*(fixed(key, "KTime", time) for key, time in spans.items()))
    stack = document.add("AnimationStack", name, "", [own], label="AnimStack")
    layer = document.add("AnimationLayer", name, "", [], label="AnimLayer")
    document.connect(layer, stack)
    for owner, to_property, (times, values), _ in tracks:
        ticks = _ticks(times, document.frame_rate)
        # Some importers take a clip's span from its keys, so every curve covers all of it.
        ticks, firsts = np.unique(np.r_[ticks, 0, end], return_index=True)
        values = np.vstack([values, values[0], values[-1]])[firsts]
        axes = ["d|DeformPercent"] if to_property == "DeformPercent" else ["d|X", "d|Y", "d|Z"]
        defaults = properties(*(animatable(axis, "Number", first) for axis, first in zip(axes, values[0], strict=True)))
        node = document.add("AnimationCurveNode", _CURVE_NODES[to_property], "", [defaults], label="AnimCurveNode")
        document.connect(node, layer)
        document.connect(node, owner, to_property)
        for axis, column in zip(axes, values.T, strict=True):
            document.connect(_add_curve(document, ticks, column), node, axis)


def _add_curve(document: Document, ticks: Array, values: Array) -> Long:
    records = fields(Default=float(values[0]), KeyVer=4008, KeyTime=ticks, KeyValueFloat=values.astype(np.float32))
    records += [*_KEY_ATTRIBUTES, *fields(KeyAttrRefCount=np.array([len(ticks)], np.int32))]
    return document.add("AnimationCurve", "", "", records, label="AnimCurve")
