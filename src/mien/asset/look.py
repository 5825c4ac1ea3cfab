"""What a material looks like, as far as our renderer draws it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array
from mien.asset.build import PLAIN_GREY
from mien.asset.linked import KTX2_SIGNATURE
from mien.asset.model import Asset, Json, check_finite

REPEAT, CLAMP, MIRROR = 10497, 33071, 33648


@dataclass(frozen=True)
class Look:
    colour: tuple[float, ...] = PLAIN_GREY  # linear RGBA factor
    image: bytes | None = None  # the encoded colour texture
    wrap: tuple[int, int] = (REPEAT, REPEAT)
    tinted: bool = True  # if not, only the texture's alpha counts
    cutoff: float = 0  # alpha below this is a hole
    two_sided: bool = True
    uv_name: str = "TEXCOORD_0"
    uv_transform: tuple[float, ...] = (1, 0, 0, 0, 1, 0)  # 2×3, by rows

    def texture_uv(self, uv: Array) -> Array:
        """Where a part's own UVs fall in the texture."""
        matrix = np.reshape(self.uv_transform, (2, 3))
        return uv @ matrix[:, :2].T + matrix[:, 2]

    def own_uv(self, uv: Array) -> Array:
        """The inverse of `texture_uv`."""
        matrix = np.reshape(self.uv_transform, (2, 3))
        return (uv - matrix[:, 2]) @ np.linalg.pinv(matrix[:, :2]).T


def look_of(asset: Asset, index: int | None) -> Look:
    """The look of one of the asset's materials. Blended materials are drawn as masks."""
    if index is None:
        return Look()
    material = asset.document["materials"][index]
    base = material.get("pbrMetallicRoughness", {})
    factor, info = base.get("baseColorFactor", (1, 1, 1, 1)), base.get("baseColorTexture")
    if older := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        factor, info = older.get("diffuseFactor", (1, 1, 1, 1)), older.get("diffuseTexture")
    red, green, blue, alpha = (min(max(float(value), 0.0), 1.0) for value in factor)
    cutoffs = {"MASK": float(material.get("alphaCutoff", 0.5)), "BLEND": 0.5}
    cutoff = cutoffs.get(material.get("alphaMode"), 0)
    glass = material.get("extensions", {}).get("KHR_materials_transmission", {})
    if glass.get("transmissionFactor", 0) > 0.5 and "transmissionTexture" not in glass:  # a cornea, a lens
        alpha, cutoff = 0.0, 0.5
    return replace(
        sampled(asset.document, info) if info else Look(),
        colour=(red, green, blue, alpha),
        image=texture_image(asset, info),
        cutoff=cutoff,
        two_sided=bool(material.get("doubleSided")),
    )


def check_looks(asset: Asset) -> None:
    """Refuse UVs that their material's transform would carry out of range."""
    for part in asset.parts:
        look = look_of(asset, part.material)
        if look.uv_transform != Look.uv_transform and look.uv_name in part.attributes:
            check_finite(look.texture_uv(part.attributes[look.uv_name]), "texture coordinates")


def placed(info: Json) -> Look:
    """A plain look with the UV set and the KHR_texture_transform of a texture reference."""
    moved = info.get("extensions", {}).get("KHR_texture_transform", {})
    (su, sv), (ou, ov), angle = (moved.get("scale", (1, 1)), moved.get("offset", (0, 0)), moved.get("rotation", 0))
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    name = f"TEXCOORD_{moved.get('texCoord', info.get('texCoord', 0))}"
    return Look(uv_name=name, uv_transform=(su * cos, sv * sin, float(ou), -su * sin, sv * cos, float(ov)))


def sampler_of(document: Json, info: Json) -> Json:
    texture = document["textures"][info["index"]]
    return document["samplers"][texture["sampler"]] if "sampler" in texture else {}


def sampled(document: Json, info: Json) -> Look:
    """As `placed`, with the wrapping of the texture's sampler."""
    sampler = sampler_of(document, info)
    across, down = (sampler[key] if sampler.get(key) in (CLAMP, MIRROR) else REPEAT for key in ("wrapS", "wrapT"))
    return replace(placed(info), wrap=(across, down))


def texture_references(tree: object) -> Iterator[Json]:
    """Every texture reference in a material or a list of them, those of extensions too."""
    return (info for _, info in named_references(tree))


def named_references(tree: object) -> Iterator[tuple[str, Json]]:
    """As `texture_references`, each after its key, such as "normalTexture"."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ():
        if str(key).endswith("Texture") and isinstance(value, dict) and "index" in value:
            yield str(key), value
        elif key != "extras":
            yield from named_references(value)


def texture_sources(texture: Json) -> list[int]:
    """The images that a texture can take, its extensions' among them."""
    return [entry["source"] for entry in (texture, *texture.get("extensions", {}).values()) if "source" in entry]


def texture_image(asset: Asset, info: Json | None) -> bytes | None:
    """The image behind a material's texture reference, if it has one that we can decode."""
    sources = texture_sources(asset.document["textures"][info["index"]]) if info and "index" in info else []
    return next((asset.images[i] for i in sources if not asset.images[i].startswith(KTX2_SIGNATURE)), None)
