"""Turns the vertex colours of parts without textures into an atlas."""

import copy
from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part
from mien.asset.formats.gltf.material_links import add_material, materials_of
from mien.asset.material import texture_references
from mien.asset.vrm import is_toon
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import interpolate
from mien.io.images import encode_image, to_srgb
from mien.optimizer.lod.normal_baking import add_texture, texel_points, with_new_uv

LARGEST = 2048  # the limit on the atlas's side, which bounds the time and memory of baking


def needs_atlas(asset: Asset, part: Part) -> bool:
    material = {} if part.material is None else asset.document["materials"][part.material]
    colours = part.attributes.get("COLOR_0")
    if (
        colours is None
        or any(texture_references(material))
        or set(materials_of(asset.document, part)) - {part.material}
        or is_toon(asset.document, part.material)
    ):
        return False
    return "TEXCOORD_0" not in part.attributes and not any("COLOR_0" in target for target in part.targets)


def with_atlas(asset: Asset, source: Asset, chosen: list[int], side: int) -> Asset:
    """Bake the vertex colours of the `chosen` parts into one new image, which becomes the asset's last.

    The colours come from `source`, which is the asset itself or the original that it is a level of detail of.
    """
    side = min(side, LARGEST)
    cut, info = with_new_uv([asset.parts[index] for index in chosen], side)
    texels, points = texel_points(cut, info, side)
    pixels = np.ones((side, side, 4), np.float32)
    for index, part, (own, at) in zip(chosen, cut, points, strict=True):
        colours = _colours(part, at, None if source is asset else source.parts[index])
        pixels[own, : colours.shape[1]] = np.c_[to_srgb(colours[:, :3]), colours[:, 3:]]
    pixels = texels.spread(pixels)[..., : 3 + (pixels[..., 3].min() < 1)]
    document, images, parts = copy.deepcopy(asset.document), list(asset.images), list(asset.parts)
    numbers: dict[int | None, int] = {}
    info["index"] = add_texture(document, images, encode_image(pixels, compress_level=3), "vertex colours")
    for index, part in zip(chosen, cut, strict=True):
        if part.material not in numbers:  # a copy, as parts without UVs may share it
            plain = {"pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 0.7}, "doubleSided": True}
            numbers[part.material] = add_material(document, part.material, plain)
            document["materials"][-1].setdefault("pbrMetallicRoughness", {})["baseColorTexture"] = dict(info)
        attributes = {name: values for name, values in part.attributes.items() if name != "COLOR_0"}
        parts[index] = replace(part, attributes=attributes, material=numbers[part.material])
    return replace(asset, parts=tuple(parts), document=document, images=tuple(images))


def _colours(part: Part, at: tuple[Array, Array], finer: Part | None) -> Array:
    if finer is None:
        return interpolate(part.attributes["COLOR_0"], *at)
    found = TriangleTree(finer.positions, finer.triangles).closest(interpolate(part.positions, *at))
    return found.blend(finer.attributes["COLOR_0"])
