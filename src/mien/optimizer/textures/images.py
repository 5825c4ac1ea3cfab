"""Decodes an asset's images, and replaces them with new files."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.formats.gltf.texture_formats import WEBP, with_formats_declared
from mien.asset.formats.linked import image_type, texture_sides
from mien.asset.vrm import thumbnails
from mien.errors import warn
from mien.io.images import MAX_SIDE, decode_image, encode_image, filled
from mien.optimizer.textures.uses import Use
from mien.runtime.jit import side_by_side


def decoded(asset: Asset, uses: Sequence[Use], free: Container[int], *, at_most: int = MAX_SIDE) -> dict[int, Array]:
    """Return RGBA pixels by image number. Each image is halved until its sides are `at_most` that long.

    Alpha that no material reads is made opaque, except in the `free` images, which may have other uses. If an image's
    alpha is always used as opacity, its fully transparent pixels take the colour of their surroundings.
    """

    def pixels_of(number: int) -> Array:
        pixels, own = decode_image(asset.images[number], at_most=at_most), [use for use in uses if use.image == number]
        if own and number not in free and not any(use.reads_alpha for use in own):
            pixels[..., 3] = 255
        if own and all(use.cut_out for use in own):
            pixels[..., :3] = filled(pixels, pixels[..., 3] > 0)[..., :3]
        return pixels

    numbers = [number for number, data in enumerate(asset.images) if image_type(data) != "ktx2"]
    if len(numbers) < len(asset.images):
        warn("KTX2 textures stay as they are")
    return dict(zip(numbers, side_by_side(pixels_of, numbers), strict=True))


def lossless(pixels: Array, *, webp: bool, effort: int = 4) -> bytes:
    pixels = pixels[..., : 3 + (pixels[..., 3].min() < 255)]
    options = {"format": "WEBP", "lossless": True, "exact": True, "method": 1} if webp else {"compress_level": effort}
    return encode_image(pixels, **options)


def becomes_webp(asset: Asset, number: int, wanted: bool) -> bool:
    """Whether to store an image as WebP. A WebP stays one. A WebP's fallback and a VRM's thumbnail never become one."""
    textures = asset.document.get("textures", [])
    fallback = any(t.get("source") == number and WEBP in t.get("extensions", {}) for t in textures)
    may = not fallback and number not in thumbnails(asset.document) and any(t.get("source") == number for t in textures)
    return image_type(asset.images[number]) == "webp" or (wanted and may)


def with_images(asset: Asset, files: Mapping[int, bytes]) -> Asset:
    """Return the asset with new files for some images, and with the glTF extensions that their formats need.

    A texture that becomes a WebP or a KTX2 has no fallback, so its extension is marked as required.
    """
    images = tuple(files.get(number, data) for number, data in enumerate(asset.images))
    return replace(asset, images=images, document=with_formats_declared(asset.document, images))


def describe(asset: Asset) -> list[dict[str, Any]]:
    """Each image's name, format, bytes, width and height."""
    rows = []
    for number, (entry, data) in enumerate(zip(asset.document.get("images", []), asset.images, strict=True)):
        width, height = texture_sides(data)
        name = str(entry.get("name") or f"image {number}")
        rows.append({"image": name, "format": image_type(data), "width": width, "height": height, "bytes": len(data)})
    return rows
