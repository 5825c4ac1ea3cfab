"""Keeps the extensions by which textures name their images in step with the formats of those images."""

import math
from collections.abc import Sequence

from mien.asset.formats.linked import image_type, texture_sides
from mien.asset.model import Json

WEBP, BASISU = "EXT_texture_webp", "KHR_texture_basisu"
EXTENSIONS = {"webp": WEBP, "ktx2": BASISU}  # the glTF extension that each image format needs
_KNOWN = (WEBP, BASISU, "MSFT_texture_dds", "EXT_texture_avif")  # the reader turns DDS and AVIF into PNG


def with_formats_declared(document: Json, images: Sequence[bytes]) -> Json:
    """The document with each image named where its format belongs. An extension is required if it has no fallback."""
    textures = [_with_sources_moved(texture, images) for texture in document.get("textures", [])]
    if textures == document.get("textures", []):
        return document
    named = {name for texture in textures for name in texture.get("extensions", {})}
    needed = {name for texture in textures if "source" not in texture for name in texture.get("extensions", {})}
    document = {**document, "textures": textures}
    for key, names in (("extensionsUsed", named), ("extensionsRequired", needed)):
        others = [name for name in document.get(key, []) if name not in _KNOWN]
        document[key] = others + [name for name in EXTENSIONS.values() if name in names]
    return document


def _with_sources_moved(texture: Json, images: Sequence[bytes]) -> Json:
    """If two of a texture's images belong in the same place, the one with more texels stays, or else the fallback."""
    extensions = texture.get("extensions", {})
    places: dict[str | None, Json] = {
        None: texture,
        **{name: extensions[name] for name in _KNOWN if name in extensions},
    }
    given = {name: entry["source"] for name, entry in places.items() if "source" in entry}
    wanted: dict[str | None, int] = {}
    for number in sorted(given.values(), key=lambda number: -math.prod(texture_sides(images[number]))):
        wanted.setdefault(EXTENSIONS.get(image_type(images[number])), number)
    if wanted == given:
        return texture
    result = {key: value for key, value in texture.items() if key not in ("source", "extensions")}
    extensions = {name: entry for name, entry in extensions.items() if name not in _KNOWN}
    for name, number in wanted.items():
        (extensions.setdefault(name, {}) if name else result)["source"] = number
    return {**result, "extensions": extensions} if extensions else result
