"""Reads an asset's images, and puts new files in their place."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.linked import image_type, texture_sides
from mien.budget.textures.uses import Use
from mien.errors import warn
from mien.media import decode_image, encode_image, filled

WEBP = "EXT_texture_webp"


def decoded(asset: Asset, uses: Sequence[Use]) -> dict[int, Array]:
    """RGBA pixels by image number. Where they are only ever clear, their colour is that of what lies around."""
    images = {}
    for number, data in enumerate(asset.images):
        if image_type(data) == "ktx2":
            warn("KTX2 textures stay as they are")
            continue
        pixels, own = decode_image(data), [use.cut_out for use in uses if use.image == number]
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
    """Textures whose image became a WebP say so. They have no fallback, so the extension is required."""
    images, document = tuple(files.get(number, data) for number, data in enumerate(asset.images)), asset.document
    turned = {number for number, data in files.items() if image_type(data) == "webp"}
    if any(texture.get("source") in turned for texture in document.get("textures", [])):
        document = copy.deepcopy(document)
        for texture in document["textures"]:
            if texture.get("source") in turned:
                texture.setdefault("extensions", {})[WEBP] = {"source": texture.pop("source")}
        for key in ("extensionsUsed", "extensionsRequired"):
            document[key] = list(dict.fromkeys([*document.get(key, []), WEBP]))
    return replace(asset, images=images, document=document)


def describe(asset: Asset) -> list[dict[str, Any]]:
    """Each image's name, format, bytes, width and height."""
    rows = []
    for number, (entry, data) in enumerate(zip(asset.document.get("images", []), asset.images, strict=True)):
        width, height = texture_sides(data)
        name = str(entry.get("name") or f"image {number}")
        rows.append({"image": name, "format": image_type(data), "width": width, "height": height, "bytes": len(data)})
    return rows
