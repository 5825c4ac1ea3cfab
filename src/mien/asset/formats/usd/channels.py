"""Blend shape channels: the names by which a UsdSkel animation gives weights to the shapes of every mesh."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from mien.asset.formats.usd.names import Names
from mien.asset.keyframes import Track, tracks_of
from mien.asset.model import Asset, Part
from mien.asset.pose import default_weights


class Channel(NamedTuple):
    identifier: str
    weight: float  # when no clip moves it
    tracks: dict[int, Track]  # by the number of the clip


class Channels:
    """Morph targets share a channel if they have the same name, and the same weight at all times."""

    def __init__(self, levels: Sequence[Asset]) -> None:
        self._names = Names()
        self._clips = {level: [tracks_of(level, c) for c in level.document.get("animations", [])] for level in levels}
        self.found: dict[object, Channel] = {}

    def of(self, level: Asset, part: Part, node: int) -> list[str]:
        """The channel of each morph target of a part that `node` shows."""
        moving = {k: clip[node, "weights"] for k, clip in enumerate(self._clips[level]) if (node, "weights") in clip}
        names, identifiers = level.target_names(part), []
        for index, (name, weight) in enumerate(zip(names, default_weights(level, part, node), strict=True)):
            tracks = {
                clip: replace(track, values=track.values[..., [index]])
                for clip, track in moving.items()
                if index < track.values.shape[-1] and (track.values[..., index] != weight).any()
            }
            keys = tuple((k, own.interpolation, own.times.tobytes(), own.values.tobytes()) for k, own in tracks.items())
            if (key := (name, names[:index].count(name), weight, keys)) not in self.found:
                self.found[key] = Channel(self._names.new(name, "shape"), weight, tracks)
            identifiers.append(self.found[key].identifier)
        return identifiers
