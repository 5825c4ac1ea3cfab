"""Poses an asset as glTF's specification says, and measures how far a reader's vertices lie from that."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation, Slerp

from mien.asset.formats.gltf.buffers import fractions
from mien.asset.pose import flatten


def sample(asset, sampler, path, time):
    times, output = asset.accessors[sampler["input"]].values.ravel().astype(float), asset.accessors[sampler["output"]]
    values = fractions(output.values) if output.description.get("normalized") else output.values
    mode, time = sampler.get("interpolation", "LINEAR"), np.clip(time, times[0], times[-1])
    values = values.astype(float).reshape(len(times), 3 if mode == "CUBICSPLINE" else 1, -1)
    k = np.searchsorted(times, time, side="right") - 1
    if mode == "STEP" or k == len(times) - 1:
        return values[k, values.shape[1] // 2]
    span = times[k + 1] - times[k]
    t = (time - times[k]) / span
    if mode == "CUBICSPLINE":
        (_, start, leaving), (arriving, end, _) = values[k : k + 2]
        rise = 3 * t**2 - 2 * t**3
        return (1 - rise) * start + rise * end + span * t * (1 - t) * ((1 - t) * leaving - t * arriving)
    if path == "rotation":
        return Slerp([0, 1], Rotation.from_quat(values[k : k + 2, 0]))(t).as_quat()
    return (1 - t) * values[k, 0] + t * values[k + 1, 0]


def vertices(asset, shape=None, clip=None, time=0):
    """The drawn vertices, with one morph target fully on, or at a time in a clip."""
    nodes = [dict(node) for node in asset.document["nodes"]]
    for own in asset.document.get("animations", []):
        for channel in own["channels"] if clip and own.get("name") == clip else ():
            node, path = channel["target"]["node"], channel["target"]["path"]
            nodes[node][path] = sample(asset, own["samplers"][channel["sampler"]], path, time).tolist()
    surface = flatten(replace(asset, document={**asset.document, "nodes": nodes}), {shape: 1})
    return surface.positions[np.unique(surface.triangles)]


def gap(ours, theirs):
    """The furthest, in millimetres, that a point of either set lies from the other set."""
    ours, theirs = (np.unique(own, axis=0) for own in (ours, theirs))
    return 1000 * max(KDTree(ours).query(theirs)[0].max(), KDTree(theirs).query(ours)[0].max())
