"""Writes a character at rest as GLB, from temporary copies of its meshes.

What glTF has no place for goes into custom attributes, which mien carries over to the levels.
"""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Context, Mesh, Object

from .character import armature_of, group_weights, root_of
from .glb import Array
from .program import Failure

VERTEX, SLOT = "_MIEN_VERTEX", "_MIEN_SLOT"
GROUP, UV, COLOUR = "_MIEN_GROUP{}", "_MIEN_UV{}", "_MIEN_COLOUR{}"
_Y_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
_OPTIONS = {
    "export_format": "GLB", "export_animations": False, "export_current_frame": True, "export_attributes": True,
    "export_rest_position_armature": True, "export_def_bones": True, "export_all_influences": True,
    "export_morph_normal": False, "export_all_vertex_colors": False, "use_active_scene": True,
    "export_active_vertex_color_when_no_material": False, "will_save_settings": False,
}  # fmt: skip


@dataclass(frozen=True)
class Exported:
    """What was written of one mesh. It holds no Blender data, since an undo during the run would free that."""

    name: str
    identity: int  # the object's session_uid, which survives renaming and undo
    vertex_count: int
    to_file: Array  # 4×4, from the object's own space to that of the file's vertices
    groups: list[str]  # those that are not in the skin
    keys: list[str]  # without the basis
    uv_maps: list[str]
    colours: list[str]

    def source(self) -> Object:
        for item in bpy.data.objects:
            if item.session_uid == self.identity:
                return item
        raise Failure(f"{self.name} was deleted while mien was running")


def export(context: Context, meshes: list[Object], path: Path, *, numbered: bool) -> dict[str, Exported]:
    """Write the meshes, and describe each by its node's name. If `numbered`, vertices carry their Blender index."""
    records = {}
    with ExitStack() as cleanup:
        if context.object and context.object.mode != "OBJECT":  # the exporter leaves that mode
            cleanup.callback(bpy.ops.object.mode_set, mode=context.object.mode)
        collection = bpy.data.collections.new("mien export")
        cleanup.callback(bpy.data.collections.remove, collection)
        context.scene.collection.children.link(collection)
        for root in {root_of(item) for item in meshes} - set(meshes):
            collection.objects.link(root)
        for item in meshes:
            copy = item.copy()
            copy.data = item.data.copy()
            cleanup.callback(bpy.data.meshes.remove, copy.data)
            cleanup.callback(bpy.data.objects.remove, copy)
            collection.objects.link(copy)
            _put_at_rest(copy, item)
            records[copy.name] = _describe(copy, item)
            _add_attributes(copy, records[copy.name], numbered)
        context.view_layer.update()
        bpy.ops.export_scene.gltf(filepath=str(path), collection=collection.name, **_OPTIONS)
    return records


def _put_at_rest(copy: Object, item: Object) -> None:
    """Turn off the shape keys, and meet the exporter's conditions for writing every key and the skin."""
    armature = armature_of(item)
    copy.modifiers.clear()
    if armature:
        copy.animation_data_clear()
        copy.constraints.clear()
        copy.modifiers.new("Armature", "ARMATURE").object = armature
        copy.parent, copy.parent_type = armature, "OBJECT"
        copy.matrix_parent_inverse = armature.matrix_world.inverted_safe() @ item.matrix_world
        copy.matrix_parent_inverse @= copy.matrix_basis.inverted_safe()
    if keys := copy.data.shape_keys:
        keys.animation_data_clear()
        for key in keys.key_blocks:
            key.slider_min, key.value, key.mute, key.relative_key = 0, 0, False, keys.reference_key


def _describe(copy: Object, item: Object) -> Exported:
    mesh, armature = copy.data, armature_of(item)
    bones = {bone.name for bone in armature.data.bones if bone.use_deform} if armature else set()
    return Exported(
        name=item.name,
        identity=item.session_uid,
        vertex_count=len(mesh.vertices),
        to_file=_Y_UP @ np.array(item.matrix_world) if armature else _Y_UP,  # the exporter puts skins in world space
        groups=[group.name for group in item.vertex_groups if group.name not in bones],
        keys=mesh.shape_keys.key_blocks.keys()[1:] if mesh.shape_keys else [],
        uv_maps=mesh.uv_layers.keys(),
        colours=mesh.color_attributes.keys(),
    )


def _add_attributes(copy: Object, record: Exported, numbered: bool) -> None:
    mesh = copy.data
    _add(mesh, SLOT, "FLOAT", "FACE", "value", _read(mesh.polygons, "material_index", 1))
    if numbered:
        _add(mesh, VERTEX, "FLOAT", "POINT", "value", np.arange(record.vertex_count))
    for k, weights in enumerate(group_weights(copy, record.groups).values()):
        _add(mesh, GROUP.format(k), "FLOAT", "POINT", "value", weights)
    for k, name in enumerate(record.uv_maps):
        uv = _read(mesh.uv_layers[name].uv, "vector", 2)  # as 3D vectors, or it would be one more UV map
        _add(mesh, UV.format(k), "FLOAT_VECTOR", "CORNER", "vector", np.c_[uv, np.zeros(len(uv))])
    for k, name in enumerate(record.colours):
        layer = mesh.color_attributes[name]
        _add(mesh, COLOUR.format(k), "FLOAT_COLOR", layer.domain, "color", _read(layer.data, "color", 4))


def _read(items: Any, field: str, width: int) -> Array:
    values = np.empty(len(items) * width, np.float32)
    items.foreach_get(field, values)
    return values.reshape(-1, width)


def _add(mesh: Mesh, name: str, kind: str, domain: str, field: str, values: Array) -> None:
    mesh.attributes.new(name, kind, domain).data.foreach_set(field, values.astype(np.float32).ravel())
