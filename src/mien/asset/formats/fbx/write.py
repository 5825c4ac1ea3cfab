"""Writes an asset, or its levels of detail, as binary FBX 7.4."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset.formats.fbx.bind_pose import Binding, BindPose
from mien.asset.formats.fbx.document import ROOT, Document
from mien.asset.formats.fbx.geometry import Geometry
from mien.asset.formats.fbx.hierarchy import Hierarchy, add_model
from mien.asset.formats.fbx.lod_groups import add_lod_group, thresholds
from mien.asset.formats.fbx.phong import Materials
from mien.asset.formats.fbx.records import Long
from mien.asset.formats.fbx.takes import write_takes
from mien.asset.model import Asset, Part
from mien.asset.pose import default_weights
from mien.errors import about, warn

# These extensions say how glTF stores something that FBX holds too, or are reported with the materials that use them.
_NOT_LOST = re.compile(r".*_(texture|materials)_(?!variants)|.*_(mesh_quantization|compression)$")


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
        Put the levels in FBX LOD Groups, with the distances at which they switch. An asset without a skin has one
        group. A skinned one has a group for each of the source's meshes, as Unreal and Babylon expect.
    """
    writer = _Writer(levels, path)
    document, hierarchy, meshes = writer.document, writer.hierarchy, writer.meshes
    bindings = {k: writer.pose.of_skin(levels[own.level], own.node) for k, own in enumerate(meshes) if own.skinned}
    bindings |= {k: writer.pose.of_rigid(own.node) for k, own in enumerate(meshes) if not own.skinned}
    hierarchy.joints |= {joint for binding in bindings.values() for joint in binding.joints}
    hierarchy.write(document, meshes=set(), replaced={own.node for own in meshes})

    def add(number: int, parent: Long) -> None:
        level, node = meshes[number][:2]
        name = hierarchy.names(re.sub(r"_LOD\d+$", "", hierarchy.name(node)), f"_LOD{level}")
        writer.add_mesh(meshes[number], add_model(document, name, "Mesh", parent), np.eye(4), bindings[number])

    if not lod_group:
        for number in range(len(meshes)):
            add(number, ROOT)
        return writer.finish()
    distances, skinned = thresholds(levels[0], screen_heights), any(own.joints for own in bindings.values())
    for group_name, members in _groups(hierarchy, meshes, apart=skinned):
        group = add_lod_group(document, hierarchy.names(group_name), distances)
        for level in range(len(levels)):  # each child of the group is one level, even if it is empty
            own = [number for number in members if meshes[number].level == level]
            parent = group if len(own) == 1 else add_model(document, hierarchy.names(f"LOD{level}"), "Null", group)
            for number in own:
                add(number, parent)
    return writer.finish()


def _groups(hierarchy: Hierarchy, meshes: Sequence[_Mesh], *, apart: bool) -> list[tuple[str, list[int]]]:
    """Each LOD Group's name and meshes. A merged level's mesh goes with the source's largest."""
    sizes = {own.node: sum(len(part.triangles) for part in own.parts) for own in meshes if own.level == 0}
    largest, members = max(sizes, key=sizes.__getitem__), defaultdict(list)
    for number, mesh in enumerate(meshes):
        members[mesh.node if apart and mesh.node in sizes else largest].append(number)
    return [(f"{hierarchy.name(node)}_LODGroup", own) for node, own in members.items()]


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
