"""Finds the finest level of detail in an FBX scene that holds several."""

import re
from typing import Any

from mien.asset.formats.fbx.binding import ufbx

_LEVEL = re.compile(r"_LOD(\d{1,3})$", re.IGNORECASE)


def finest_level(scene: Any) -> tuple[list[Any], list[Any]]:
    """The nodes to keep, and those of them whose meshes are drawn.

    A LOD group keeps its child with the most triangles. Elsewhere, as in Unity, a name that ends in `_LOD1` puts a node
    and all below it in level 1, and only the file's lowest level is kept. `Body` beside `Body_LOD1` is level 0.
    """
    nodes = list(scene.nodes)  # parents come before their children
    parents = {node.typed_id: node.parent.typed_id for node in nodes if node.parent}
    triangles = {node.typed_id: node.mesh.num_triangles if node.mesh else 0 for node in nodes}
    meshes = [node for node in nodes if triangles[node.typed_id]]
    for child, parent in reversed(parents.items()):
        triangles[parent] += triangles[child]
    coarse: set[int] = set()
    grouped: set[int] = set()
    numbers: dict[int, int] = {}
    for node in nodes:
        own, parent = node.typed_id, parents.get(node.typed_id, -1)
        if node.attrib_type == ufbx.ElementType.LOD_GROUP:
            levels = [child.typed_id for child in (node.scale_helper or node).children]
            coarse |= set(sorted(levels, key=lambda level: -triangles[level])[1:])
            grouped.add(own)
        for marked in (coarse, grouped):
            if parent in marked:
                marked.add(own)
        if triangles[own] and not node.bone and (named := _LEVEL.search(node.name)):
            numbers[own] = int(named[1])
        elif parent in numbers:
            numbers[own] = numbers[parent]
    stems = {_LEVEL.sub("", node.name) for node in nodes if numbers.get(node.typed_id) and node.name}
    for node in meshes:
        if (node.parent if node.is_geometry_transform_helper else node).name in stems:
            numbers.setdefault(node.typed_id, 0)
    lowest = min((numbers[node.typed_id] for node in meshes if node.typed_id in numbers), default=0)
    coarse |= {own for own, number in numbers.items() if number > lowest and own not in grouped}
    drawn = [node for node in meshes if node.typed_id not in coarse]
    bones = [cluster.bone_node for node in drawn for skin in node.mesh.skin_deformers for cluster in skin.clusters]
    kept = (triangles.keys() - coarse) | {bone.typed_id for bone in bones}
    for child, parent in reversed(parents.items()):
        if child in kept:
            kept.add(parent)
    return [node for node in nodes if node.typed_id in kept], drawn
