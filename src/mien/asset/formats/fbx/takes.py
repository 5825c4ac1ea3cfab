"""An asset's clips as FBX takes."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset.formats.fbx.curves import ON_FRAME, Keys, linear_keys
from mien.asset.formats.fbx.document import TICKS, TIME_MODES, Document, Names, animatable, fixed, properties
from mien.asset.formats.fbx.euler import euler_angles
from mien.asset.formats.fbx.hierarchy import PROPERTIES, Hierarchy
from mien.asset.formats.fbx.records import Long, fields
from mien.asset.keyframes import tracks_of
from mien.asset.model import Asset, Json

# Every key is linear. The third number holds the default weights of its tangents, as two packed 16-bit integers.
_KEY_ATTRIBUTES = fields(
    KeyAttrFlags=np.array([0x104], np.int32),
    KeyAttrDataFloat=np.array([0, 0, 0x0D050D05, 0], np.int32).view(np.float32),
)
_CURVE_NODES = {"Lcl Translation": "T", "Lcl Rotation": "R", "Lcl Scaling": "S", "DeformPercent": "DeformPercent"}

Shapes = Mapping[int, Sequence[Sequence[Long]]]  # by node: the blend shape channels of each of its meshes


class Motion(NamedTuple):
    owner: Long
    property: str
    keys: Keys
    rests: bool = False  # it only holds the value that its owner has anyway


def write_takes(document: Document, hierarchy: Hierarchy, levels: Sequence[Asset], shapes: Sequence[Shapes]) -> None:
    """Add a take for each of the source's clips. Each level's own copy of a clip drives its blend shapes."""
    source, names = levels[0], Names()
    clips = source.document.get("animations", [])
    times = [np.concatenate([[0], *(own.times for own in tracks_of(source, clip).values())]) for clip in clips]
    document.frame_rate = rate = _frame_rate(np.concatenate([[], *times]))
    takes = [list(_node_motions(hierarchy, source, clip, rate)) for clip in clips]
    for level, own in zip(levels, shapes, strict=True):
        for motions, clip in zip(takes, level.document.get("animations", []), strict=False):
            motions += _shape_motions(level, clip, own, rate)
    # A motion that only rests is kept if another take moves the same thing, since it undoes that take.
    moving = {motion[:2] for motions in takes for motion in motions if not motion.rests}
    for number, (clip, motions) in enumerate(zip(clips, takes, strict=True)):
        if kept := [motion for motion in motions if motion[:2] in moving] or motions[:1]:
            _add_take(document, names(str(clip.get("name") or f"clip{number}")), kept, times[number].max())


def _frame_rate(times: Array) -> int:
    """The rate whose frames most keys lie on."""
    return max(TIME_MODES, key=lambda rate: (np.abs(times - np.round(times * rate) / rate) < ON_FRAME).sum())


def _node_motions(hierarchy: Hierarchy, asset: Asset, clip: Json, rate: int) -> Iterator[Motion]:
    for (node, path), track in tracks_of(asset, clip).items():
        if path in PROPERTIES:
            keys = linear_keys(track, rate, partial(hierarchy.converted, node, path))
            rest = getattr(hierarchy.places[node], path)
            rest = euler_angles(Rotation.from_quat(rest)) if path == "rotation" else rest
            yield Motion(hierarchy.models[node], PROPERTIES[path], keys, bool(np.abs(keys.values - rest).max() < 1e-6))


def _shape_motions(asset: Asset, clip: Json, shapes: Shapes, rate: int) -> Iterator[Motion]:
    for (node, path), track in tracks_of(asset, clip).items():
        if path == "weights":
            times, percents = linear_keys(track, rate, lambda weights: 100 * weights)
            for channels in shapes.get(node, ()):
                for owner, own in zip(channels, percents.T, strict=False):
                    yield Motion(owner, "DeformPercent", Keys(times, own[:, None]))


def _ticks(times: Array, rate: int) -> Array:
    """Times that single precision has put just beside a frame are put on it."""
    frames = np.round(times * rate) / rate
    return np.round(np.where(np.isclose(times, frames, rtol=2e-7, atol=0), frames, times) * TICKS).astype(np.int64)


def _add_take(document: Document, name: str, motions: Sequence[Motion], seconds: float) -> None:
    document.takes[name] = end = Long(_ticks(np.array(seconds), document.frame_rate))
    spans = {"LocalStart": Long(0), "LocalStop": end, "ReferenceStart": Long(0), "ReferenceStop": end}
    own = properties(*(fixed(key, "KTime", time) for key, time in spans.items()))
    stack = document.add("AnimationStack", name, "", [own], label="AnimStack")
    layer = document.add("AnimationLayer", name, "", [], label="AnimLayer")
    document.connect(layer, stack)
    for owner, to_property, (times, values), _ in motions:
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
