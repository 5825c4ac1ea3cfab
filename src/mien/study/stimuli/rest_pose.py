"""Bakes an asset's default pose into its vertices, and drops its rig."""

import json
from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part, Surface
from mien.asset.formats.build import Builder
from mien.asset.pose import moved_tangents, placement, world_matrices
from mien.asset.tangents import perpendicular
from mien.geometry.weld import distinct_rows, distinct_triangles

# If a smaller share of a part's triangles is distinct, the part is taken to have a reversed copy of each triangle
# (which makes the share 0.5). Such copies cannot be simplified, so a double-sided material replaces them.
MOST_DISTINCT = 0.75


def still(asset: Asset, surface: Surface) -> Asset:
    """Return an asset with one part, mesh and node for each piece of `surface`, which is `asset` flattened.

    Materials keep all their textures.
    """
    builder, worlds = Builder(), world_matrices(asset)
    materials = list(asset.document.get("materials", []))
    for piece, (index, node) in enumerate(asset.instances()):
        part, (vertices, triangles) = asset.parts[index], surface.piece(piece)
        attributes = {name: v for name, v in part.attributes.items() if name.startswith(("TEXCOORD_", "COLOR_"))}
        attributes |= {"POSITION": surface.positions[vertices], "NORMAL": surface.normals[vertices]}
        if "TANGENT" in part.attributes:
            tangents = moved_tangents(placement(asset, part, node, worlds), part.attributes["TANGENT"])
            attributes["TANGENT"] = np.c_[perpendicular(tangents[:, :3], attributes["NORMAL"]), tangents[:, 3]]
        material, once = part.material, _without_copies(surface, vertices, triangles)
        if len(once) < MOST_DISTINCT * len(triangles):
            plain = {"pbrMetallicRoughness": {"baseColorFactor": surface.materials[piece].colour, "metallicFactor": 0}}
            materials.append((plain if material is None else materials[material]) | {"doubleSided": True})
            material, triangles = len(materials) - 1, once
        if len(triangles):
            name = f"{piece} {asset.document['nodes'][node].get('name', '')}".strip()
            builder.add(name, Part(triangles.astype(np.int32), attributes, material=material))
    built = builder.asset()
    appearance = {key: asset.document.get(key, []) for key in ("textures", "samplers", "images")} | {
        "materials": materials
    }
    text = json.dumps(appearance)
    for key in ("extensionsUsed", "extensionsRequired"):
        appearance[key] = [name for name in asset.document.get(key, []) if f'"{name}"' in text]
    document = {**built.document, **appearance, "asset": {**asset.document.get("asset", {}), "version": "2.0"}}
    return replace(built, document=document, images=asset.images)


def _without_copies(surface: Surface, vertices: slice, triangles: Array) -> Array:
    """Keep one of each set of triangles with the same positions, UVs and colours, in either winding."""
    _, alike = distinct_rows(surface.positions[vertices], surface.uv[vertices], surface.colours[vertices])
    return triangles[distinct_triangles(alike[triangles])]
