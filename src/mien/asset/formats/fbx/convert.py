"""From an FBX file to an Asset in metres with +Y up: nodes, meshes, blend shapes, skins and animations."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset.formats.build import PLAIN_GREY, Builder, Indexed
from mien.asset.formats.fbx.binding import open_scene, table
from mien.asset.formats.fbx.rig import Rig, blend_shapes, skin_weights
from mien.asset.formats.linked import checked_texture, read_texture
from mien.asset.formats.mtl import holds_normals, with_alpha
from mien.asset.model import Asset, Json, Part, check_finite, check_triangle_count
from mien.errors import InputError, warn
from mien.geometry.polygons import triangulate
from mien.geometry.weld import distinct_rows
from mien.io.images import to_linear


def convert(path: Path, data: bytes) -> Asset:
    scene = open_scene(data)
    check_triangle_count(sum(node.mesh.num_triangles for node in scene.nodes if node.mesh))
    builder, rig = Builder(path), Rig(scene)
    materials = [_material(builder, material) for material in scene.materials]
    nodes, parts = [_node(node) for node in scene.nodes], []
    meshes: list[Json] = []
    for node in scene.nodes:
        if node.mesh and node.mesh.num_triangles:
            own = _parts(builder, node, materials)
            parts += [replace(part, mesh=len(meshes)) for part in own]
            nodes[node.typed_id] |= {"mesh": len(meshes), **rig.bind(node)}
            meshes.append({"name": node.mesh.name or node.name, "primitives": [], **rig.shapes(node)})
    if not parts:
        raise InputError("holds no triangles; export it with its meshes")
    asset = builder.asset()
    document = {**asset.document, "nodes": nodes, "meshes": meshes, "scenes": [{"nodes": [scene.root_node.typed_id]}]}
    document |= {"skins": rig.skins, "animations": rig.animations()}
    return replace(asset, parts=tuple(parts), document=document, accessors=rig.accessors)


def _node(node: Any) -> Json:
    place = dict(zip(("translation", "rotation", "scale"), map(list, node.local_transform), strict=True))
    check_finite(np.concatenate(list(place.values())), "transforms")
    children = [child.typed_id for child in node.children]
    return {"name": node.name, **place} | ({"children": children} if children else {})


def _parts(builder: Builder, node: Any, materials: list[int]) -> list[Part]:
    """One part for each material of the node's mesh."""
    mesh = node.mesh
    positions, points = table(mesh.vertices, 3), table(mesh.vertex_indices)
    check_finite(positions, "coordinates")
    places, polygon = triangulate(positions, points, table(mesh.faces, 2)[:, 1].astype(int))
    layers = {"NORMAL": (mesh.vertex_normal, 3)}
    layers |= {f"TEXCOORD_{k}": (layer.vertex_uv, 2) for k, layer in enumerate(mesh.uv_sets)}
    layers |= {f"COLOR_{k}": (layer.vertex_color, 4) for k, layer in enumerate(mesh.color_sets)}
    indexed: dict[str, Indexed] = {"POSITION": (positions, points)}
    indexed |= {name: _layer(name, layer, width) for name, (layer, width) in layers.items() if layer.exists}
    indexed |= {name: (values, points) for name, values in skin_weights(mesh).items()}
    shapes = blend_shapes(mesh)
    slots = table(mesh.face_material)[polygon] if len(mesh.face_material) else np.zeros(len(polygon), int)
    parts = []
    for slot in np.unique(slots).tolist():
        corners = places[slots == slot]
        owner = node.parent if node.is_geometry_transform_helper and not len(node.materials) else node
        material = materials[owner.materials[slot].typed_id] if slot < len(owner.materials) else None
        part, firsts = builder.weld(
            {name: (values, index[corners]) for name, (values, index) in indexed.items()}, material
        )
        origin = points[corners].ravel()[firsts]
        attributes = {k: v.astype(np.float32) if v.dtype.kind == "f" else v for k, v in part.attributes.items()}
        targets = tuple({name: offsets[origin] for name, offsets in shape.items()} for shape in shapes)
        parts.append(replace(part, attributes=attributes, targets=targets))
    return parts


def _layer(name: str, layer: Any, width: int) -> Indexed:
    """A per-corner attribute in glTF's terms, with equal values shared."""
    values = table(layer.values, width)
    if name.startswith("TEXCOORD"):
        values = values * (1, -1) + (0, 1)
    if name.startswith("COLOR"):
        values[:, :3] = to_linear(values[:, :3])
    firsts, groups = distinct_rows(values.astype(np.float32))
    return values[firsts], groups[table(layer.indices)]


def _material(builder: Builder, material: Any) -> int:
    def image(channel: Any) -> bytes | None:
        files = list(channel.texture.file_textures) if channel.texture else []
        if len(files) > 1:
            warn(f"{builder.sources[0]}: material {material.name!r} layers its textures; only the first is kept")
        if files and len(files[0].content):
            return checked_texture(bytes(files[0].content), f"{builder.sources[0]}: texture {files[0].name!r}")
        name = files and (files[0].relative_filename or files[0].filename)
        return read_texture(builder.sources[0], name, builder.sources) if name else None

    def value(channel: Any, default: float) -> float:
        return float(np.clip(np.nan_to_num(channel.value_vec4.x), 0, 1)) if channel.has_value else default

    pbr, other = material.pbr, {}
    colour_map, alpha_map = (image(pbr.base_color), image(pbr.opacity) or image(material.fbx.transparency_color))
    colour: Array = np.nan_to_num(pbr.base_color.value_vec4[:3] if pbr.base_color.has_value else PLAIN_GREY[:3])
    if pbr.base_color.texture:
        colour = np.array((1, 1, 1) if colour_map else PLAIN_GREY[:3])
    if alpha_map:
        colour_map = with_alpha(colour_map, alpha_map)
    if alpha_map or value(pbr.opacity, 1) < 1:
        other["alphaMode"] = "BLEND"
    if (normal_map := image(pbr.normal_map)) and holds_normals(normal_map):
        other["normalTexture"] = builder.texture(normal_map)  # type: ignore[assignment]
    if glow := image(pbr.emission_color):
        other |= {"emissiveTexture": builder.texture(glow), "emissiveFactor": [1, 1, 1]}  # type: ignore[dict-item]
    opacity = 1 if alpha_map else value(pbr.opacity, 1)
    return builder.material(material.name, (*colour, opacity), colour_map, value(pbr.roughness, 0.7), **other)
