"""Makes a level's object: a duplicate of its source, with the geometry that mien wrote.

As a duplicate it has the source's parent, transform, modifiers and materials, and its shape keys' settings, drivers
and actions.
"""

import bmesh
import numpy as np
from bpy.types import Mesh, Object

from .character import assign_weights
from .export import COLOUR, GROUP, SLOT, UV, Exported
from .glb import Array, Piece
from .welding import weld


def level_object(record: Exported, piece: Piece) -> Object:
    """A new object, which is not yet in any collection."""
    source, weights = record.source(), _weights(record, piece)
    positions = piece.attributes["POSITION"]
    kept, triangles = weld(np.column_stack([positions, *piece.offsets, *_skin(piece).values()]), piece.triangles)
    to_local = np.linalg.pinv(record.to_file)
    points = positions[kept] @ to_local[:3, :3].T + to_local[:3, 3]
    level = source.copy()
    level.data = source.data.copy()
    _replace_geometry(level.data, points, triangles)
    offsets = dict(zip(record.keys, piece.offsets, strict=True))
    for key in level.data.shape_keys.key_blocks if level.data.shape_keys else ():
        moved = offsets[key.name][kept] @ to_local[:3, :3].T if key.name in offsets else 0
        key.data.foreach_set("co", (points + moved).ravel())
    for name, column in weights.items():
        if name in level.vertex_groups:
            assign_weights(level, name, column[kept])
    _set_layers(level.data, record, piece, kept)
    return level


def _skin(piece: Piece) -> dict[str, Array]:
    """(V,) weights for each joint."""
    table = np.zeros((len(piece.attributes["POSITION"]), len(piece.joints)), np.float32)
    for name, joints in piece.attributes.items():
        if name.startswith("JOINTS_") and piece.joints:
            shares = piece.attributes[name.replace("JOINTS", "WEIGHTS")]
            np.add.at(table, (np.arange(len(table))[:, None], joints.astype(int)), shares)
    return dict(zip(piece.joints, table.T, strict=True))


def _weights(record: Exported, piece: Piece) -> dict[str, Array]:
    return _skin(piece) | {name: piece.attributes[GROUP.format(k)][:, 0] for k, name in enumerate(record.groups)}


def _replace_geometry(mesh: Mesh, points: Array, triangles: Array) -> None:
    editable = bmesh.new()  # the only way to change the number of vertices that also resizes the shape keys
    editable.from_mesh(mesh)
    old = editable.verts[:]
    vertices = [editable.verts.new(point) for point in points]
    for corners in triangles.tolist():
        editable.faces.new([vertices[corner] for corner in corners]).smooth = True
    # Only now, since new elements would fill the gaps of deleted ones, in another order.
    bmesh.ops.delete(editable, geom=old, context="VERTS")
    editable.to_mesh(mesh)
    editable.free()
    mesh.vertices.foreach_set("co", points.ravel())


def _set_layers(mesh: Mesh, record: Exported, piece: Piece, kept: Array) -> None:
    """Fill in the materials, UV maps, colours and normals, and remove the attributes that have lost their values."""
    attributes, corners = piece.attributes, piece.triangles.ravel()
    lost = {one.name for one in mesh.attributes if not (one.is_internal or one.is_required)}
    for name in lost - {*record.uv_maps, *record.colours}:
        mesh.attributes.remove(mesh.attributes[name])
    mesh.polygons.foreach_set("material_index", attributes[SLOT][corners[::3], 0].round().astype(np.int32))
    for k, name in enumerate(record.uv_maps):
        if name in mesh.uv_layers:
            uv = attributes[f"TEXCOORD_{k}"] * (1, -1) + (0, 1)
            uv += (attributes[UV.format(k)][:, :2] - uv).round()  # the exporter moves UDIM tiles to the origin
            mesh.uv_layers[name].uv.foreach_set("vector", uv[corners].ravel())
    for k, name in enumerate(record.colours):
        if layer := mesh.color_attributes.get(name):
            rows = kept if layer.domain == "POINT" else corners
            layer.data.foreach_set("color", attributes[COLOUR.format(k)][rows].ravel())
    normals = attributes["NORMAL"][corners] @ record.to_file[:3, :3]
    mesh.update()
    mesh.normals_split_custom_set(normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30))
