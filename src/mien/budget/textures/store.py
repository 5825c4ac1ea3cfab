"""Reads an asset's images, and puts new files in their place."""

import copy
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.linked import image_type, texture_sides
from mien.asset.model import Json
from mien.budget.textures.uses import Use
from mien.errors import warn
from mien.media import MAX_SIDE, decode_image, encode_image, filled

WEBP, BASISU = "EXT_texture_webp", "KHR_texture_basisu"


def decoded(asset: Asset, uses: Sequence[Use], free: Container[int], *, at_most: int = MAX_SIDE) -> dict[int, Array]:
    """RGBA pixels by image number, halved to `at_most` that side.

    Alpha that no material reads is made opaque, but for the `free` images, which may be read elsewhere. Where pixels
    are only ever clear, their colour is that of what lies around.
    """
    images = {}
    for number, data in enumerate(asset.images):
        if image_type(data) == "ktx2":
            warn("KTX2 textures stay as they are")
            continue
        pixels, own = decode_image(data, at_most=at_most), [use.cut_out for use in uses if use.image == number]
        if own and number not in free and not any(use.reads_alpha for use in uses if use.image == number):
            pixels[..., 3] = 255
        if own and all(own):
            pixels[..., :3] = filled(pixels, pixels[..., 3] > 0)[..., :3]
        images[number] = pixels
    return images


def lossless(pixels: Array, *, webp: bool, effort: int = 4) -> bytes:
    pixels = pixels[..., : 3 + (pixels[..., 3].min() < 255)]
    options = {"format": "WEBP", "lossless": True, "exact": True, "method": 1} if webp else {"compress_level": effort}
    return encode_image(pixels, **options)


def becomes_webp(asset: Asset, number: int, wanted: bool) -> bool:
    """A WebP stays one, and the fallback for one does not become one."""
    textures = asset.document.get("textures", [])
    fallback = any(t.get("source") == number and WEBP in t.get("extensions", {}) for t in textures)
    return image_type(asset.images[number]) == "webp" or (
        wanted and not fallback and any(t.get("source") == number for t in textures)
    )


def with_images(asset: Asset, files: Mapping[int, bytes]) -> Asset:
    """Textures whose image became a WebP or a KTX2 say so. They have no fallback, so the extension is required."""
    images, document = tuple(files.get(number, data) for number, data in enumerate(asset.images)), asset.document
    for kind, extension in (("webp", WEBP), ("ktx2", BASISU)):
        turned = {number for number, data in files.items() if image_type(data) == kind}
        keys = ("source", *([WEBP] if kind == "ktx2" else []))
        if any(_source(texture, key) in turned for texture in document.get("textures", []) for key in keys):
            document = copy.deepcopy(document)
            for texture, key in product(document["textures"], keys):
                if (number := _source(texture, key)) in turned:
                    extensions = texture.setdefault("extensions", {})
                    del (texture if key == "source" else extensions)[key]
                    extensions[extension] = {"source": number}
            unused = {WEBP} - {name for texture in document["textures"] for name in texture.get("extensions", {})}
            for key in ("extensionsUsed", "extensionsRequired"):
                document[key] = [
                    name for name in dict.fromkeys([*document.get(key, []), extension]) if name not in unused
                ]
    return replace(asset, images=images, document=document)


def _source(texture: Json, key: str) -> int | None:
    """The texture's own image, or that of one of its extensions."""
    return (texture if key == "source" else texture.get("extensions", {}).get(key, {})).get("source")


def describe(asset: Asset) -> list[dict[str, Any]]:
    """Each image's name, format, bytes, width and height."""
    rows = []
    for number, (entry, data) in enumerate(zip(asset.document.get("images", []), asset.images, strict=True)):
        width, height = texture_sides(data)
        name = str(entry.get("name") or f"image {number}")
        rows.append({"image": name, "format": image_type(data), "width": width, "height": height, "bytes": len(data)})
    return rows
