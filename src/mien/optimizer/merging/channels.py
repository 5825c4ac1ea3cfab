"""Reads what an asset's animation channels move, and their key frames."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.formats.gltf.buffers import fractions
from mien.asset.model import Json

_NODE_POINTER = re.compile(r"/nodes/(\d+)/(translation|rotation|scale|weights)")
_SPLINE_STEPS = 8  # straight pieces between two keys of a spline
_JUMP = 1e-4  # the seconds that a step takes


class Curve(NamedTuple):
    """Values that change linearly between keys."""

    times: Array  # (N,) ascending
    values: Array  # (N,) or (N, K)


def pointer_of(channel: Json) -> str:
    """The channel's JSON pointer under KHR_animation_pointer, or an empty string."""
    return str(channel["target"].get("extensions", {}).get("KHR_animation_pointer", {}).get("pointer", ""))


def aim_of(channel: Json) -> tuple[int | None, str]:
    """The node and the property that a channel moves. The node is None if it moves something else."""
    if found := _NODE_POINTER.fullmatch(pointer_of(channel)):
        return int(found[1]), found[2]
    return channel["target"].get("node"), channel["target"]["path"]


def curves_of(asset: Asset, *paths: str) -> Iterator[tuple[int, int, str, Curve]]:
    """The clip's number, the node, the property and the curve of each channel that moves one of the `paths`."""
    for number, clip in enumerate(asset.document.get("animations", [])):
        for channel in clip["channels"]:
            node, path = aim_of(channel)
            if node is not None and path in paths:
                yield number, node, path, _curve(asset, clip["samplers"][channel["sampler"]])


def _curve(asset: Asset, sampler: Json) -> Curve:
    given, output = asset.accessors[sampler["input"]].values[:, 0].astype(float), asset.accessors[sampler["output"]]
    values = (fractions(output.values) if output.description.get("normalized") else output.values).astype(float)
    times, kept = np.unique(given, return_index=True)
    if sampler.get("interpolation") == "CUBICSPLINE":
        arriving, values, leaving = values.reshape(len(given), 3, -1)[kept].transpose(1, 0, 2)
        pieces = [Curve(times[:1], values[:1])]
        for k in range(len(times) - 1):
            spline = CubicHermiteSpline(times[k : k + 2], values[k : k + 2], [leaving[k], arriving[k + 1]])
            between = np.linspace(times[k], times[k + 1], _SPLINE_STEPS + 1)[1:]
            pieces.append(Curve(between, spline(between)))
        return Curve(*map(np.concatenate, zip(*pieces, strict=True)))
    values = values.reshape(len(given), -1)[kept]
    if sampler.get("interpolation") == "STEP":
        before = times[1:] - np.minimum(_JUMP, np.diff(times) / 2)
        return Curve(np.sort(np.r_[times, before]), np.repeat(values, 2, axis=0)[:-1])
    return Curve(times, values)
