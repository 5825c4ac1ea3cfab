"""From an FBX file to an Asset in metres with +Y up: nodes, meshes, blend shapes, skins and animations."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.asset.formats.build import Builder, Indexed, mended_colours, mended_normals
from mien.asset.formats.fbx.binding import open_scene, table
from mien.asset.formats.fbx.levels import finest_level
from mien.asset.formats.fbx.read_materials import Materials
from mien.asset.formats.fbx.rig import Rig, has_dual_quaternions, skin_weights
from mien.asset.formats.fbx.shapes import channels_of, morph_targets
from mien.asset.model import Asset, Json, Part, check_finite, check_triangle_count
from mien.errors import InputError, warn
from mien.geometry.polygons import triangulate
from mien.geometry.weld import distinct_rows
from mien.io.images import to_linear


def convert(path: Path, data: bytes) -> Asset:
    scene = open_scene(data)
    kept, drawn = finest_level(scene)
    check_triangle_count(sum(node.mesh.num_triangles for node in drawn))
    _warn_of_changes(path, scene, drawn)
    numbers = {node.typed_id: number for number, node in enumerate(kept)}
    builder, rig = Builder(path), Rig(scene, numbers, drawn)
    materials = Materials(builder, scene)
    nodes, parts = [_node(node, numbers) for node in kept], []
    meshes: list[Json] = []
    for node in drawn:
        parts += [replace(part, mesh=len(meshes)) for part in _parts(builder, node, materials)]
        nodes[numbers[node.typed_id]] |= {"mesh": len(meshes), **rig.bind(node)}
        meshes.append({"name": node.mesh.name or node.name, "primitives": [], **rig.shapes(node)})
    if not parts:
        raise InputError("holds no triangles; export it with its meshes")
    asset = builder.asset()
    root = numbers[scene.root_node.typed_id]
    document = {**asset.document, "nodes": nodes, "meshes": meshes, "scenes": [{"nodes": [root]}]}
    document |= {"skins": rig.skins, "animations": rig.animations()}
    return replace(asset, parts=tuple(parts), document=document, accessors=rig.accessors)


def _warn_of_changes(path: Path, scene: Any, drawn: list[Any]) -> None:
    def listed(names: list[str]) -> str:
        return ", ".join(repr(name[:80]) for name in names[:5]) + " and more" * (len(names) > 5)

    if coarser := sum(bool(node.mesh and node.mesh.num_triangles) for node in scene.nodes) - len(drawn):
        warn(f"{path}: it holds several levels of detail, and only the finest is read (meshes left out: {coarser})")
    if names := [node.name or node.parent.name for node in drawn if has_dual_quaternions(node.mesh)]:
        warn(
            f"{path}: the dual-quaternion skinning of {listed(names)} becomes linear, which is all that glTF has; "
            "joints that twist or bend far will lose some volume"
        )
    if names := [channel.names[0] for node in drawn for channel in channels_of(node.mesh) if len(channel.names) > 1]:
        warn(
            f"{path}: the in-betweens of {listed(names)} become morph targets of their own; "
            "the file's takes drive them, but your own animation must set them too"
        )


def _node(node: Any, numbers: dict[int, int]) -> Json:
    place = dict(zip(("translation", "rotation", "scale"), map(list, node.local_transform), strict=True))
    check_finite(np.concatenate(list(place.values())), "transforms")
    children = [numbers[child.typed_id] for child in node.children if child.typed_id in numbers]
    return {"name": node.name, **place} | ({"children": children} if children else {})


def _parts(builder: Builder, node: Any, materials: Materials) -> list[Part]:
    """One part for each material of the node's mesh."""
    mesh = node.mesh
    positions, points = table(mesh.vertices, 3), table(mesh.vertex_indices)
    check_finite(positions, "coordinates")
    places, polygon = triangulate(positions, points, table(mesh.faces, 2)[:, 1].astype(int))
    layers = {"NORMAL": (mesh.vertex_normal, 3)}
    layers |= {f"TEXCOORD_{k}": (layer.vertex_uv, 2) for k, layer in enumerate(mesh.uv_sets)}
    layers |= {f"COLOR_{k}": (layer.vertex_color, 4) for k, layer in enumerate(mesh.color_sets)}
    indexed: dict[str, Indexed] = {"POSITION": (positions, points)}
    indexed |= {
        name: _layer(name, layer, width, builder.sources[0]) for name, (layer, width) in layers.items() if layer.exists
    }
    indexed |= {name: (values, points) for name, values in skin_weights(mesh).items()}
    shapes = morph_targets(mesh)
    slots = table(mesh.face_material)[polygon] if len(mesh.face_material) else np.zeros(len(polygon), int)
    parts = []
    for slot in np.unique(slots).tolist():
        corners = places[slots == slot]
        owner = node.parent if node.is_geometry_transform_helper and not len(node.materials) else node
        material = materials.number(owner.materials[slot], mesh) if slot < len(owner.materials) else None
        part, firsts = builder.weld(
            {name: (values, index[corners]) for name, (values, index) in indexed.items()}, material
        )
        origin = points[corners].ravel()[firsts]
        attributes = {k: v.astype(np.float32) if v.dtype.kind == "f" else v for k, v in part.attributes.items()}
        targets = tuple({name: offsets[origin] for name, offsets in shape.items()} for shape in shapes)
        parts.append(replace(part, attributes=attributes, targets=targets))
    return parts


def _layer(name: str, layer: Any, width: int, path: Path) -> Indexed:
    """A per-corner attribute in glTF's terms, with equal values shared."""
    values = table(layer.values, width)
    if name.startswith("TEXCOORD"):
        values = values * (1, -1) + (0, 1)
    if name == "NORMAL":
        values = mended_normals(values)
    if name.startswith("COLOR"):
        values = mended_colours(values, path)
        values[:, :3] = to_linear(values[:, :3])
    firsts, groups = distinct_rows(values.astype(np.float32))
    return values[firsts], groups[table(layer.indices)]
