"""Scales skinned meshes so that their morph offsets can be stored as small integers.

Meshopt spends two bits on every sixteen bytes, even if they are all zero. A dense target of floats has twelve bytes to
a vertex, and one of integers four, so on a large mesh with many targets the integers take about half the space. The
skin's bind matrices undo the scale, which is a power of two and so changes no value's digits.
"""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from mien.asset.model import Asset, Part

LEAST_OFFSETS = 100_000  # with fewer offsets than this, less than 12 kB is saved, and the mesh keeps its units
_WITHOUT_LENGTHS = re.compile(r".*_(materials|texture|lights)_(?!volume)|KHR_mesh_quantization")


def in_morph_steps(asset: Asset, steps: dict[int, float]) -> Asset:
    """The same scene, with skinned meshes scaled so that a morph offset's step is about 1.

    `steps` has that step for each part, in the part's own units. An asset with an extension that may hold lengths in a
    mesh's units, such as VRM, is returned as it is.
    """
    document = asset.document
    if not all(map(_WITHOUT_LENGTHS.match, document.get("extensionsUsed", []))):
        return asset
    parts, accessors, skins = list(asset.parts), dict(asset.accessors), list(document.get("skins", []))
    for number, members in _parts_by_skin(asset).items():
        offsets = {k: len(parts[k].positions) * len(parts[k].targets) for k in members}
        if sum(offsets.values()) < LEAST_OFFSETS or "inverseBindMatrices" not in skins[number]:
            continue
        factor = 2.0 ** -round(np.log2(steps[max(offsets, key=offsets.__getitem__)]))
        for k in members:
            parts[k] = _scaled(parts[k], factor)
        binds = accessors[skins[number]["inverseBindMatrices"]]
        # Other skins may share the old matrices, so the new ones take a new number.
        skins[number] = {**skins[number], "inverseBindMatrices": max(accessors) + 1}
        divisors = np.repeat([factor, 1], (12, 4)).astype(np.float32)  # the first three columns
        accessors[max(accessors) + 1] = replace(binds, values=binds.values / divisors)
    old = {skin.get("inverseBindMatrices") for skin in document.get("skins", [])}
    unused = old - {skin.get("inverseBindMatrices") for skin in skins}
    accessors = {index: accessor for index, accessor in accessors.items() if index not in unused}
    return replace(asset, parts=tuple(parts), accessors=accessors, document={**document, "skins": skins})


def _parts_by_skin(asset: Asset) -> dict[int, list[int]]:
    """The parts that each skin moves, for the skins whose meshes have only triangles and are shown by no other."""
    skins_of: dict[int, set[int | None]] = defaultdict(set)
    for node in asset.document["nodes"]:
        if "mesh" in node:
            skins_of[node["mesh"]].add(node.get("skin"))
    result: dict[int | None, list[int]] = defaultdict(list)
    for index, part in enumerate(asset.parts):
        for skin in skins_of[part.mesh]:
            result[skin].append(index)
    unsafe = {skin for skin, members in result.items() for k in members if "JOINTS_0" not in asset.parts[k].attributes}
    for mesh, skins in skins_of.items():
        if len(skins) > 1 or asset.document["meshes"][mesh]["primitives"]:
            unsafe |= skins
    return {skin: members for skin, members in result.items() if skin is not None and skin not in unsafe}


def _scaled(part: Part, factor: float) -> Part:
    attributes, *targets = (
        {name: values * factor if name == "POSITION" else values for name, values in named.items()}
        for named in (part.attributes, *part.targets)
    )
    return replace(part, attributes=attributes, targets=tuple(targets))
