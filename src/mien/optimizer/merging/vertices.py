"""The vertices of the merged mesh, and the part that each alpha mode takes of them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset import Part, Surface
from mien.asset.pose import move_normals, move_points, move_vectors
from mien.asset.tangents import perpendicular, tangents_of
from mien.geometry.measure import normalised
from mien.geometry.weld import compact
from mien.optimizer.merging.morphs import Target
from mien.optimizer.merging.skinning import Skin


def whole_mesh(surface: Surface, skin: Skin, targets: Sequence[Target]) -> Part:
    """The surface as one part without UVs. A target that is not among `targets` stays at its default weight."""
    count = len(surface.positions)
    shape = {
        "POSITION": move_points(skin.from_world, surface.positions),
        "NORMAL": move_normals(skin.from_world, surface.normals),
    }
    names = [name for name in shape if any(name in own for target in targets for _, own in target.pieces)]
    offsets = tuple({name: target.offsets(name, count) for name in names} for target in targets)
    for target, own in zip(targets, offsets, strict=True):
        for name in names if target.default else ():
            shape[name] -= target.default * own[name]
    shape["NORMAL"] = np.where(shape["NORMAL"].any(axis=1, keepdims=True), normalised(shape["NORMAL"]), (0, 0, 1))
    tangents = np.zeros((count, 4)) if surface.tangents is None else surface.tangents
    shape["TANGENT"] = np.c_[move_vectors(skin.from_world[:, :3, :3], tangents[:, :3]), tangents[:, 3]]
    attributes = {name: own.astype(np.float32) for name, own in (shape | {"COLOR_0": surface.colours}).items()}
    return Part(surface.triangles, attributes | skin.attributes, targets=offsets)


def part_of(whole: Part, chosen: Array, uv: Array, material: int, *, bumpy: bool) -> Part:
    """The `chosen` triangles, with (V, 2) `uv`. It has tangents if it is `bumpy`, and colours unless all are white."""
    used, numbers = compact(whole.triangles[chosen], len(uv))
    part = whole.remade(used, numbers[whole.triangles[chosen]])
    attributes = {**part.attributes, "TEXCOORD_0": uv[used].astype(np.float32)}
    given, normals = attributes.pop("TANGENT"), attributes["NORMAL"].astype(float)
    if bumpy:
        derived = tangents_of(part.positions.astype(float), normals, uv[used], part.triangles)
        tangents = np.where(given[:, 3:] != 0, given, derived)
        attributes["TANGENT"] = np.c_[perpendicular(tangents[:, :3], normals), tangents[:, 3]].astype(np.float32)
    if (attributes["COLOR_0"] == 1).all():
        del attributes["COLOR_0"]
    return replace(part, attributes=attributes, material=material)
