"""Leaves out the images that nothing in an asset uses."""

import re
from collections.abc import Iterator
from dataclasses import replace

from mien.asset.formats.build import without_textures
from mien.asset.formats.linked import blank_image
from mien.asset.material import texture_references, texture_sources
from mien.asset.model import Asset
from mien.errors import warn

# Extensions that name no material, and that name textures and images only in the usual ways.
_UNDERSTOOD = re.compile(
    r"KHR_materials_(?!variants|common)|KHR_lights_punctual|\w+_texture_(transform|basisu|webp|avif|dds)$"
)


def without_unused_images(asset: Asset) -> Asset:
    """Put a blank in the place of each unused image, so that the others keep their numbers, and warn of it."""
    unused = set(range(len(asset.images))) - _used_images(asset)
    if not (unused := {index for index in unused if asset.images[index] != blank_image()}):
        return asset
    document = asset.document
    names = ", ".join(repr(str(document["images"][index].get("name", index))[:80]) for index in sorted(unused)[:5])
    warn(f"{asset.sources[0]}: images that no mesh uses are left out: {names}{' and more' * (len(unused) > 5)}")
    lost = {index for index, one in enumerate(document.get("textures", [])) if unused & set(texture_sources(one))}
    materials = [without_textures(material, lost) for material in document.get("materials", [])]
    images = tuple(blank_image() if index in unused else image for index, image in enumerate(asset.images))
    return replace(asset, document={**document, "materials": materials}, images=images)


def _used_images(asset: Asset) -> set[int]:
    """Any whole number in another extension may be the index of a material, a texture or an image, so it counts."""
    document = asset.document
    named = set(_extension_numbers([document, *(part.other for part in asset.parts)])) if asset.images else set()
    shown = {part.material for part in asset.parts} | named
    shown |= {primitive.get("material") for mesh in document["meshes"] for primitive in mesh["primitives"]}
    materials = [material for index, material in enumerate(document.get("materials", [])) if index in shown]
    sampled = {info["index"] for info in texture_references(materials)} | named
    textures = [texture for index, texture in enumerate(document.get("textures", [])) if index in sampled]
    return {image for texture in textures for image in texture_sources(texture)} | named


def _extension_numbers(tree: object) -> Iterator[int]:
    waiting = [(tree, False)]
    while waiting:
        value, inside = waiting.pop()
        if isinstance(value, dict):
            others = (key for key in value if not _UNDERSTOOD.match(key))
            waiting += [(value[key], inside or key == "extensions") for key in others]
        elif isinstance(value, list):
            waiting += [(item, inside) for item in value]
        elif inside and type(value) is int:
            yield value
