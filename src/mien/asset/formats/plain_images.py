"""Textures for the formats whose readers take only PNG and JPEG."""

from functools import lru_cache

from mien.asset.material import texture_image
from mien.asset.model import Asset, Json
from mien.io.images import decode_image, encode_image, image_format


def plain_texture(asset: Asset, info: Json | None) -> bytes | None:
    """The image behind a material's texture reference, as a PNG or a JPEG."""
    image = texture_image(asset, info)
    return as_png_or_jpeg(image) if image else None


@lru_cache(maxsize=32)  # each material of each level asks for the same images
def as_png_or_jpeg(data: bytes) -> bytes:
    """A PNG or a JPEG is returned as it is. Any other image becomes a PNG, with alpha only if it uses it."""
    if image_format(data) in ("PNG", "JPEG"):
        return data
    pixels = decode_image(data)
    return encode_image(pixels[..., :3] if pixels[..., 3].min() == 255 else pixels)
