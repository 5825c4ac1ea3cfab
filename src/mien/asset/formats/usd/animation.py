"""Clips as UsdSkel animations.

A skeleton plays one animation. The first clip is bound to it, and gives the stage its time range. If there are more,
the variant set `clip` chooses among them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset.formats.usd.channels import Channel
from mien.asset.formats.usd.names import Names, define
from mien.asset.formats.usd.skeleton import Skeleton
from mien.asset.keyframes import Track, rest_transforms, sample_times, tracks_of
from mien.asset.model import Asset, Json

RATE = 30  # time codes to the second; a key may lie between two
_CURVE_RATE = 120  # keys to the second along a cubic spline, since UsdSkel interpolates linearly


def write_clips(root: Any, source: Asset, skeleton: Skeleton, channels: Sequence[Channel]) -> None:
    """Add the skeleton and its animations. Without clips, one animation holds the blend shapes' weights."""
    from pxr import UsdSkel

    clips: list[Json] = source.document.get("animations") or [{"name": "Rest", "channels": []}] * bool(channels)
    names, rest, animations = Names(), rest_transforms(skeleton.asset), []
    for number, clip in enumerate(clips):
        identifier = names.new(clip.get("name"), "clip")
        prim = define(define(root, "Scope", "Animations"), "SkelAnimation", identifier, clip.get("name"))
        animation, tracks = UsdSkel.Animation(prim), tracks_of(source, clip)
        _write_joints(animation, skeleton, tracks, rest)
        if channels:
            animation.CreateBlendShapesAttr([channel.identifier for channel in channels])
            weights, own = np.array([[c.weight] for c in channels]), [c.tracks.get(number) for c in channels]
            _write_keys(animation.CreateBlendShapeWeightsAttr(), weights, own, lambda values: values.ravel().tolist())
        if tracks:
            prim.SetCustomDataByKey("endTimeCode", _time_code(max(track.times[-1] for track in tracks.values())))
        animations.append(prim)
    prim = skeleton.write(root)
    if animations:
        _bind(root, UsdSkel.BindingAPI.Apply(prim), animations)


def _bind(root: Any, binding: Any, animations: Sequence[Any]) -> None:
    stage, first = root.GetStage(), animations[0]
    if (end := first.GetCustomDataByKey("endTimeCode")) is not None:
        stage.SetTimeCodesPerSecond(RATE)
        stage.SetFramesPerSecond(RATE)
        stage.SetStartTimeCode(0)
        stage.SetEndTimeCode(end)
    if len(animations) == 1:
        binding.CreateAnimationSourceRel().SetTargets([first.GetPath()])
        return
    variants = root.GetVariantSets().AddVariantSet("clip")
    for animation in animations:
        variants.AddVariant(animation.GetName())
        variants.SetVariantSelection(animation.GetName())
        with variants.GetVariantEditContext():
            binding.CreateAnimationSourceRel().SetTargets([animation.GetPath()])
    variants.SetVariantSelection(first.GetName())


def _write_joints(
    animation: Any, skeleton: Skeleton, tracks: dict[tuple[int, str], Track], rest: dict[str, Array]
) -> None:
    """Only the joints that the clip moves are listed. The others keep their rest transforms, which are more exact."""
    from pxr import Vt

    nodes = sorted({node for node, path in tracks if path != "weights"}, key=skeleton.joint)
    if not nodes:
        return
    animation.CreateJointsAttr([skeleton.paths[skeleton.joint(node)] for node in nodes])
    for path, attribute, kind in (
        ("translation", animation.CreateTranslationsAttr(), Vt.Vec3fArray),
        ("rotation", animation.CreateRotationsAttr(), Vt.QuatfArray),  # in memory its order is x, y, z, w
        ("scale", animation.CreateScalesAttr(), Vt.Vec3hArray),
    ):
        factors = skeleton.factors(path)
        own = [_scaled(tracks.get((node, path)), factors[node]) for node in nodes]
        _write_keys(attribute, rest[path][nodes] * factors[nodes, None], own, kind.FromNumpy)


def _scaled(track: Track | None, factor: float) -> Track | None:
    return replace(track, values=track.values * factor) if track else None


def _write_keys(attribute: Any, rest: Array, tracks: Sequence[Track | None], stored: Callable[[Array], Any]) -> None:
    """Set an array attribute with a row for each track. Its default value is `rest`, which rows without one keep."""
    attribute.Set(stored(rest.astype(np.float32)))
    times = sample_times(filter(None, tracks), _CURVE_RATE)
    values = np.tile(rest.astype(np.float32), (len(times), 1, 1))
    for row, track in enumerate(tracks):
        if track:
            values[:, row] = track.at(times)
    if (values == values[:1]).all():
        times = times[:1]
    for time, rows in zip(times, values, strict=False):
        attribute.Set(stored(rows), _time_code(time))


def _time_code(seconds: float) -> float:
    return round(float(seconds) * RATE, 4)  # so that a 32-bit time of a whole frame is that frame
