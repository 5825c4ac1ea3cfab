"""Merges a level of detail into one mesh, with one draw call for each alpha mode."""

from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part, Surface, flatten
from mien.asset.model import Json
from mien.asset.order import in_cache_order
from mien.asset.vrm import blend_shape_groups, vrm1_expressions
from mien.errors import warn
from mien.io.images import encode_image
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.lod.normal_baking import add_texture
from mien.optimizer.merging.channels import is_lost
from mien.optimizer.merging.document import declare_extensions, merged_document
from mien.optimizer.merging.layers import look_of
from mien.optimizer.merging.layout import Piece, laid_out
from mien.optimizer.merging.materials import merged_material, surface_areas
from mien.optimizer.merging.morphs import joined_targets
from mien.optimizer.merging.skinning import joined_skin
from mien.optimizer.merging.toon import with_toon
from mien.optimizer.merging.vertices import part_of, whole_mesh
from mien.optimizer.merging.vrm import renumber_vrm
from mien.optimizer.textures.importance import TextureImportance
from mien.optimizer.textures.layout.tangent_frames import with_own_frames

MODES = ("OPAQUE", "MASK", "BLEND")  # in the order in which they are drawn


def merged(level: Asset, importance: Importance, screen_height: int | None) -> Asset:
    """Join a level's parts in one mesh and one skin, with one primitive, material and atlas for each alpha mode.

    Every node keeps its number and name, and one more at the end shows the mesh.

    Parameters
    ----------
    level : Asset
        A level of detail, with the same parts as its source.
    importance : Importance
        The source's. Its saliency decides which charts get more texels.
    screen_height : int or None
        The pixels that the asset's longest side has when the level is first shown. It sets the size of the atlases.
        Morph targets and joints that move less than a pixel there are left out. None sets no limit.
    """
    _warn_of_losses(level)
    hidden = {k for k, node in enumerate(level.document["nodes"]) if not all(node.get("scale", ()))}
    posed = _unfolded(replace(level, parts=tuple(with_own_frames(level, part) for part in level.parts)), hidden)
    surface = flatten(posed)
    pixel = 0.0 if screen_height is None else float(np.ptp(surface.positions, axis=0).max()) / max(screen_height, 1)
    skin = joined_skin(posed, surface, pixel, hidden)
    targets = joined_targets(posed, surface, skin.from_world, pixel)
    document, accessors = merged_document(level, skin, targets)
    whole, pieces = whole_mesh(surface, skin, targets), _pieces(posed, surface, importance)
    parts, images, largest, uv = list[Part](), list[bytes](), [], np.zeros_like(surface.uv)

    def store(name: str, values: Array) -> Json:
        index = add_texture(document, images, encode_image(values), name)
        document["textures"][index]["sampler"] = 0
        return {"index": index}

    for mode in MODES:
        if numbers := [k for k, piece in enumerate(pieces) if piece.look.mode == mode]:
            group = [pieces[k] for k in numbers]
            layout, lead = laid_out(group, pixel), group[surface_areas(group).argmax()].look
            material = with_toon(merged_material(group, layout, store), lead.material)
            uv[np.isin(surface.vertex_pieces(), numbers)] = np.vstack(layout.uv)
            chosen = np.isin(surface.pieces, numbers)
            parts.append(part_of(whole, chosen, uv, len(parts), bumpy="normalTexture" in material))
            document["materials"].append(material)
            largest.append(lead.part.material)
    renumbered = {member: number for number, target in enumerate(targets) for member in target.members}
    renumber_vrm(level, document, images, renumbered, largest)
    declare_extensions(document)
    result = replace(level, parts=tuple(parts), document=document, images=tuple(images), accessors=accessors)
    # Blended triangles are drawn in their order, so they keep it.
    return in_cache_order(result, [k for k, own in enumerate(document["materials"]) if own["alphaMode"] == "BLEND"])


def _pieces(asset: Asset, surface: Surface, importance: Importance) -> list[Piece]:
    values, pieces = TextureImportance.of(importance, asset).values, []
    for number, (index, _) in enumerate(asset.instances()):
        look = look_of(asset, asset.parts[index], surface.materials[number])
        pieces.append(Piece(look, surface.positions[surface.piece(number)[0]], values[index][:, 0]))
    return pieces


def _unfolded(asset: Asset, hidden: set[int]) -> Asset:
    """The `hidden` nodes, which are scaled to nothing until a clip shows them, get a size to be bound at."""
    nodes = [
        {**node, "scale": [side or 1 for side in node["scale"]]} if k in hidden else node
        for k, node in enumerate(asset.document["nodes"])
    ]
    return replace(asset, document={**asset.document, "nodes": nodes})


def _warn_of_losses(level: Asset) -> None:
    document, drawn = level.document, {index for index, _ in level.instances()}
    channels = [channel for clip in document.get("animations", []) for channel in clip["channels"]]
    losses = {
        "animation pointers to materials and meshes": any(map(is_lost, channels)),
        "points and lines": any(mesh["primitives"] for mesh in document["meshes"]),
        "meshes outside its default scene": len(drawn) < len(level.parts),
        "material variants": "KHR_materials_variants" in document.get("extensions", {}),
        "expressions' changes of colours and UVs": any(
            expression.get(key)
            for expression in (*blend_shape_groups(document), *vrm1_expressions(document))
            for key in ("materialValues", "materialColorBinds", "textureTransformBinds")
        ),
    }
    if lost := [name for name, present in losses.items() if present]:
        warn(f"{level.file or 'the asset'}: a merged level leaves out its {', and its '.join(lost)}")
