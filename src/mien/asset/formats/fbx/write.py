"""Writes an asset, or its levels of detail, as binary FBX 7.4."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset.formats.fbx.bind_pose import Binding, BindPose
from mien.asset.formats.fbx.document import ROOT, Document, fixed, properties
from mien.asset.formats.fbx.geometry import Geometry
from mien.asset.formats.fbx.hierarchy import CENTIMETRES, Hierarchy, add_model
from mien.asset.formats.fbx.phong import Materials
from mien.asset.formats.fbx.records import Long
from mien.asset.formats.fbx.takes import write_takes
from mien.asset.model import Asset, Part
from mien.asset.pose import default_weights, flatten
from mien.asset.screen_size import switch_distance
from mien.errors import about, warn

# These extensions say how glTF stores something that FBX holds too, or are reported with the materials that use them.
_NOT_LOST = re.compile(r".*_(texture|materials)_(?!variants)|.*_(mesh_quantization|compression)$")
_USE_LEVEL = 0


class _Mesh(NamedTuple):
    """The parts of a node that follow its skin, or those that do not."""

    level: int
    node: int
    skinned: bool
    parts: list[Part]


def encode_fbx(asset: Asset, path: Path) -> dict[Path, bytes]:
    """One file in centimetres with +Y up, with its textures inside. One warning lists what FBX cannot hold."""
    writer = _Writer([asset], path)
    hierarchy, meshes = writer.hierarchy, writer.meshes
    # A joint cannot be a mesh as well, and a skinned mesh cannot be bound where it is scaled to nothing.
    flat = {own.node for own in meshes if own.skinned and not np.linalg.det(hierarchy.world(own.node))}
    free = {own.node for own in meshes} - hierarchy.joints - flat
    hierarchy.write(writer.document, meshes=free, replaced=set())
    for mesh in meshes:
        model, world = (
            (ROOT, np.eye(4)) if mesh.node in flat else (hierarchy.models[mesh.node], hierarchy.world(mesh.node))
        )
        if mesh.node not in free:
            model = add_model(writer.document, hierarchy.names(hierarchy.name(mesh.node)), "Mesh", model)
        free.discard(mesh.node)
        if mesh.skinned:
            writer.add_mesh(mesh, model, world, writer.pose.of_skin(asset, mesh.node))
        else:
            writer.add_mesh(mesh, model, np.eye(4), Binding(hierarchy.scaling(mesh.node)))
    return writer.finish()


def encode_fbx_levels(
    levels: Sequence[Asset], path: Path, *, screen_heights: Sequence[int | None], lod_group: bool
) -> dict[Path, bytes]:
    """One file with the meshes of all levels, named `Name_LOD0`, `Name_LOD1`..., on one skeleton.

    An engine switches the meshes under one parent together. So they all leave their places in the hierarchy, and a
    rigid mesh that something moves, such as a sword in a hand, is skinned to that.

    Parameters
    ----------
    levels : sequence of Asset
        The source, and then ever coarser versions that have its nodes.
    path : Path
        The file's name.
    screen_heights : sequence of int or None
        For each level, the size in pixels of the asset's longest side below which it may be shown. The source has None.
    lod_group : bool
        Put the levels in an FBX LOD Group, with the distances at which they switch.
    """
    writer = _Writer(levels, path)
    document, hierarchy, meshes = writer.document, writer.hierarchy, writer.meshes
    bindings = {k: writer.pose.of_skin(levels[own.level], own.node) for k, own in enumerate(meshes) if own.skinned}
    bindings |= {k: writer.pose.of_rigid(own.node) for k, own in enumerate(meshes) if not own.skinned}
    hierarchy.joints |= {joint for binding in bindings.values() for joint in binding.joints}
    hierarchy.write(document, meshes=set(), replaced={own.node for own in meshes})
    parents = [ROOT] * len(levels)
    if lod_group:
        group = _add_lod_group(document, hierarchy.names("LODGroup"), levels[0], screen_heights)
        parents = [group] * len(levels)
        if len(meshes) > len(levels):  # each child of the group is one level
            parents = [add_model(document, hierarchy.names(f"LOD{k}"), "Null", group) for k in range(len(levels))]
    for number, mesh in enumerate(meshes):
        own = levels[mesh.level].document["nodes"][mesh.node].get("name") or hierarchy.name(mesh.node)
        name = hierarchy.names(re.sub(r"_LOD\d+$", "", str(own)), f"_LOD{mesh.level}")
        writer.add_mesh(mesh, add_model(document, name, "Mesh", parents[mesh.level]), np.eye(4), bindings[number])
    return writer.finish()


def _add_lod_group(document: Document, name: str, source: Asset, screen_heights: Sequence[int | None]) -> Long:
    side = CENTIMETRES * float(np.ptp(flatten(source).positions, axis=0).max())
    distances = np.maximum.accumulate([switch_distance(side, height or 1) for height in screen_heights[1:]])
    own = properties(
        fixed("ThresholdsUsedAsPercentage", "bool", 0),
        fixed("WorldSpace", "bool", 0),
        *(fixed(f"Thresholds|Level{k}", "Distance", distance, "cm") for k, distance in enumerate(distances)),
        *(fixed(f"DisplayLevels|Level{k}", "enum", _USE_LEVEL) for k in range(len(screen_heights))),
    )
    group = add_model(document, name, "LodGroup", ROOT)
    document.connect(document.add("NodeAttribute", name, "LodGroup", [own]), group)
    return group


class _Writer:
    def __init__(self, levels: Sequence[Asset], path: Path) -> None:
        self._levels, self._path = levels, path
        self.document, self.hierarchy = Document(), Hierarchy(levels)
        self.pose = BindPose(self.document, self.hierarchy)
        self._materials = Materials(self.document, path)
        self._shapes: list[dict[int, list[list[Long]]]] = [defaultdict(list) for _ in levels]
        grouped = defaultdict(list)
        for number, level in enumerate(levels):
            for index, node in level.instances():
                if len((part := level.parts[index]).triangles):
                    skinned = "skin" in level.document["nodes"][node] and "JOINTS_0" in part.attributes
                    grouped[number, node, skinned].append(part)
        self.meshes = [_Mesh(*key, parts) for key, parts in grouped.items()]

    def add_mesh(self, mesh: _Mesh, model: Long, world: Array, binding: Binding) -> None:
        """Give a mesh to a model that stands at `world`."""
        asset, fullest = self._levels[mesh.level], max(mesh.parts, key=lambda part: len(part.targets))
        geometry = Geometry(mesh.parts, np.linalg.inv(world) @ binding.to_world, skinned=mesh.skinned)
        name = str(asset.document["meshes"][fullest.mesh].get("name") or self.hierarchy.name(mesh.node))
        added = geometry.write(self.document, name, model, [self._materials(asset, part) for part in mesh.parts])
        if binding.joints:
            self.pose.add_skin(added, model, world, binding, geometry.influences)
        names, weights = asset.target_names(fullest), default_weights(asset, fullest, mesh.node)
        self._shapes[mesh.level][mesh.node].append(geometry.write_shapes(self.document, added, names, weights))

    def finish(self) -> dict[Path, bytes]:
        self.pose.write()
        write_takes(self.document, self.hierarchy, self._levels, self._shapes)
        with about(self._path):
            data = self.document.encode()
        if lost := [*self.document.lost, *_unwritten(self._levels[0])]:
            warn(f"{self._path}: the FBX is written without {', '.join(lost)}; write .glb to keep everything")
        return {self._path: data}


def _unwritten(asset: Asset) -> list[str]:
    document = asset.document
    found = {
        "cameras": document.get("cameras"),
        "points and lines": any(mesh.get("primitives") for mesh in document["meshes"]),
        "the meshes of other scenes": len(document.get("scenes", [])) > 1,
        "custom vertex attributes": any(name.startswith("_") for part in asset.parts for name in part.attributes),
    }
    extensions = [name for name in document.get("extensionsUsed", []) if not _NOT_LOST.match(name)]
    return [what for what, present in found.items() if present] + extensions
