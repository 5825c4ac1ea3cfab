"""Reads what an asset's animation channels move, also where they name it by KHR_animation_pointer."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.keyframes import sample_times, tracks_of
from mien.asset.model import Json

RATE = 30  # keys to the second along a spline
_NODE_POINTER = re.compile(r"/nodes/(\d+)/(translation|rotation|scale|weights)")


class Curve(NamedTuple):
    """Values that change linearly between keys."""

    times: Array  # (N,) ascending
    values: Array  # (N,) or (N, K)


def _pointer(channel: Json) -> str:
    """The channel's JSON pointer, or an empty string."""
    return str(channel["target"].get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer", ""))


def curves_of(asset: Asset, *paths: str) -> Iterator[tuple[int, int, str, Curve]]:
    """The clip's number, the node, the property and the curve of each channel that moves one of the `paths`."""
    for number, clip in enumerate(asset.document.get("animations", [])):
        channels = [own for own in map(_plain, clip["channels"]) if own["target"]["path"] in paths]
        for (node, path), track in tracks_of(asset, {**clip, "channels": channels}).items():
            times = np.maximum(sample_times([track], RATE), 0)
            yield number, node, path, Curve(times, track.at(times))


def is_lost(channel: Json) -> bool:
    """Whether a channel's pointer names a material, a mesh or a single weight, which a merged level cannot follow."""
    return bool(re.match(r"/(materials|meshes|nodes/\d+/weights)/", _pointer(channel)))


def sets_weights(channel: Json) -> bool:
    return bool(_plain(channel)["target"]["path"] == "weights")


def _plain(channel: Json) -> Json:
    found = _NODE_POINTER.fullmatch(_pointer(channel))
    return {**channel, "target": {"node": int(found[1]), "path": found[2]}} if found else channel
