"""Finds the meshes of the selected character, and reads and writes their vertex groups."""

import numpy as np
from bpy.types import Context, Object

from .glb import Array

LEVEL_MARK = "mien_level"  # a custom property of the objects that the extension makes


def armature_of(item: Object) -> Object | None:
    """The armature that deforms a mesh."""
    return next((one.object for one in item.modifiers if one.type == "ARMATURE" and one.object), None)


def root_of(item: Object) -> Object:
    """The armature that deforms an object or that it hangs from, or else the object itself."""
    above = item
    while above and above.type != "ARMATURE":
        if armature := armature_of(above):
            return armature
        above = above.parent
    return above or item


def selected_meshes(context: Context) -> list[Object]:
    """The visible meshes of every character that has a selected part, without the levels that were made from them."""
    roots = {root_of(item) for item in context.selected_objects}
    members = roots.union(*(root.children_recursive for root in roots))
    meshes = (item for item in context.visible_objects if item.type == "MESH" and LEVEL_MARK not in item)
    return [item for item in meshes if len(item.data.polygons) and (item in members or armature_of(item) in members)]


def group_weights(item: Object, names: list[str]) -> dict[str, Array]:
    """(V,) weights for each of the named vertex groups."""
    columns = {item.vertex_groups[name].index: np.zeros(len(item.data.vertices), np.float32) for name in names}
    for vertex in item.data.vertices if names else ():
        for member in vertex.groups:
            if member.group in columns:
                columns[member.group][vertex.index] = member.weight
    return dict(zip(names, columns.values(), strict=True))


def assign_weights(item: Object, name: str, weights: Array) -> None:
    """Give a vertex group these (V,) weights, and make the group if it is missing."""
    group = item.vertex_groups.get(name) or item.vertex_groups.new(name=name)
    group.remove(np.flatnonzero(weights <= 0).tolist())
    for vertex in np.flatnonzero(weights > 0).tolist():
        group.add([vertex], float(weights[vertex]), "REPLACE")
