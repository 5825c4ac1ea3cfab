"""Drives a rig's morph targets by ARKit's names: as default weights, baked in, or as animation clips."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part
from mien.asset.formats.gltf.pointers import POINTER, pointer_of
from mien.asset.model import Accessor, Json
from mien.asset.pose import default_weights
from mien.face.model.importers.targets import arkit_name, is_identity
from mien.geometry.measure import area_vectors, normalised, smoothstep, sum_at
from mien.geometry.weld import distinct_rows

Shapes = Mapping[str, float]  # weights by ARKit's names

ONSET, HOLD, OFFSET = 0.5, 1.0, 0.5  # the seconds for which a clip eases in, holds and eases out
_EASE = np.linspace(0, 1, 11)


def shapes_in(asset: Asset) -> set[str]:
    """The ARKit shapes that move something that is drawn."""
    parts = (asset.parts[index] for index, _ in asset.instances())
    return {
        shape
        for part in parts
        for shape, target in zip(_shapes_of(asset, part), part.targets, strict=True)
        if shape and np.any(target.get("POSITION", 0))
    }


def shapes_shown(asset: Asset) -> dict[str, float]:
    """The ARKit shapes that the file's own weights apply, with the greatest weight that any part gives each."""
    shown: dict[str, float] = {}
    for part, node in ((asset.parts[index], node) for index, node in asset.instances()):
        for name, weight in zip(_shapes_of(asset, part), default_weights(asset, part, node), strict=True):
            if name and weight > shown.get(name, 0):
                shown[name] = weight
    return shown


def _shapes_of(asset: Asset, part: Part) -> list[str | None]:
    """The ARKit shape that drives each morph target, or None.

    If two targets match one shape, the shorter name wins. The left and right halves of a shape are used
    only if the rig lacks the whole shape.
    """
    names = asset.target_names(part)
    chosen: dict[tuple[str, str], int] = {}
    for index in sorted(range(len(names)), key=lambda index: len(names[index])):
        if key := arkit_name(names[index]):
            chosen.setdefault(key, index)
    driven = {index: shape for (shape, half), index in chosen.items() if not half or (shape, "") not in chosen}
    return [driven.get(index) for index in range(len(names))]


def _weights(asset: Asset, shapes: Shapes) -> Iterator[tuple[int, list[float]]]:
    """Each morphed node's index and weights. Identity sliders keep their weights, and unnamed shapes get 0."""
    parts = {part.mesh: part for part in asset.parts if part.targets}
    for index, node in enumerate(asset.document["nodes"]):
        if part := parts.get(node.get("mesh", -1)):
            rows = zip(
                asset.target_names(part), _shapes_of(asset, part), default_weights(asset, part, index), strict=True
            )
            yield index, [own if is_identity(name) else float(shapes.get(shape or "", 0)) for name, shape, own in rows]


def weighted(asset: Asset, shapes: Shapes) -> Asset:
    """The same rig, showing `shapes` by default."""
    nodes, meshes = ([dict(entry) for entry in asset.document[key]] for key in ("nodes", "meshes"))
    weights = dict(_weights(asset, shapes))
    for index, own in weights.items():
        meshes[nodes[index]["mesh"]]["weights"] = own
    for index, own in weights.items():
        if "weights" in nodes[index] or own != meshes[nodes[index]["mesh"]]["weights"]:
            nodes[index]["weights"] = own
    return replace(asset, document={**asset.document, "nodes": nodes, "meshes": meshes})


def baked(asset: Asset, shapes: Shapes) -> Asset:
    """The asset with `shapes` in its vertices, and without morph targets or their animation. Skins stay."""
    asset = asset.unshared()
    document = asset.document
    weights = {document["nodes"][node]["mesh"]: own for node, own in _weights(asset, shapes)}
    parts = tuple(_baked_part(part, weights.get(part.mesh, [])) for part in asset.parts)
    meshes = [_without(mesh, "weights") for mesh in document["meshes"]]
    for mesh in meshes:
        mesh["primitives"] = [_without(primitive, "targets") for primitive in mesh["primitives"]]
        if isinstance(mesh.get("extras"), dict):
            mesh["extras"] = _without(mesh["extras"], "targetNames")
    clips = [
        {**clip, "channels": channels}
        for clip in document.get("animations", [])
        if (channels := [channel for channel in clip["channels"] if not _morphs(channel)])
    ]
    nodes = [_without(node, "weights") for node in document["nodes"]]
    document = {**document, "nodes": nodes, "meshes": meshes, "animations": clips}
    if not any(pointer_of(channel) for clip in clips for channel in clip["channels"]):
        for key in {"extensionsUsed", "extensionsRequired"} & set(document):
            document[key] = [name for name in document[key] if name != POINTER]
    return replace(asset, parts=parts, document=document)


def _morphs(channel: Json) -> bool:
    """Whether a channel animates morph weights, directly or by a pointer to all or one of a node's or a mesh's."""
    steps = pointer_of(channel)
    return channel["target"]["path"] == "weights" or (steps[2:3] == ["weights"] and steps[0] in ("nodes", "meshes"))


def _without(entry: Json, key: str) -> Json:
    return {name: value for name, value in entry.items() if name != key}


def _baked_part(part: Part, weights: list[float]) -> Part:
    used = [(weight, target) for weight, target in zip(weights, part.targets, strict=False) if weight]
    values = dict(part.attributes)
    for name in {name for _, target in used for name in target} & set(values):
        offsets = np.sum([weight * target[name] for weight, target in used if name in target], axis=0)
        values[name] = values[name].astype(np.float32)
        values[name][:, : offsets.shape[1]] += offsets
    if used and "NORMAL" in values and not any("NORMAL" in target for _, target in used):
        values["NORMAL"] = values["NORMAL"] + normal_offsets(part, [values["POSITION"] - part.positions])[0]
    for name in {"NORMAL", "TANGENT"} & set(values) if used else ():
        values[name] = np.c_[normalised(values[name][:, :3]), values[name][:, 3:]].astype(np.float32)
    return replace(part, attributes=values, targets=())


def normal_offsets(part: Part, moves: list[Array]) -> list[Array]:
    """How the normals turn under each (V, 3) move. Copies of a vertex along a seam turn together."""
    firsts, groups = distinct_rows(part.positions, part.attributes["NORMAL"])

    def normals(points: Array) -> Array:
        return normalised(sum_at(groups[part.triangles], area_vectors(points, part.triangles), len(firsts)))[groups]

    points = part.positions.astype(float)
    rest = normals(points)
    return [(normals(points + move) - rest).astype(np.float32) for move in moves]


def animated(asset: Asset, clips: Mapping[str, Shapes]) -> Asset:
    """The rig at rest, with a clip for each name that eases in, holds and eases out. Its own clips stay."""
    times = np.r_[ONSET * _EASE, ONSET + HOLD + OFFSET * _EASE]
    rise = smoothstep(0, 1, np.r_[_EASE, _EASE[::-1]])
    accessors, animations = dict(asset.accessors), list(asset.document.get("animations", []))
    free = (index for index in count() if index not in asset.accessors)

    def stored(values: Array, **description: object) -> int:
        column = values.astype(np.float32).reshape(-1, 1)
        accessors[index := next(free)] = Accessor(column, {"type": "SCALAR", **description})
        return index

    clock = stored(times, min=[0], max=[ONSET + HOLD + OFFSET])
    rest = dict(_weights(asset, {}))
    for name, shapes in clips.items():
        keys = (rest[node] + np.outer(rise, np.subtract(peak, rest[node])) for node, peak in _weights(asset, shapes))
        taken = [clip.get("name") for clip in animations]
        titles = (f"{name} {number}" if number > 1 else name for number in count(1))
        animations.append(
            {
                "name": next(title for title in titles if title not in taken),
                "samplers": [{"input": clock, "output": stored(values)} for values in keys],
                "channels": [
                    {"sampler": k, "target": {"node": node, "path": "weights"}} for k, node in enumerate(rest)
                ],
            }
        )
    return replace(asset, accessors=accessors, document={**weighted(asset, {}).document, "animations": animations})
