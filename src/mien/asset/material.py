"""The properties of a glTF material that our renderer draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array
from mien.asset.formats.ktx2 import KTX2_SIGNATURE, ktx2_as_png
from mien.asset.model import Asset, Json, check_finite

PLAIN_GREY = (0.6, 0.6, 0.6, 1.0)
REPEAT, CLAMP, MIRROR = 10497, 33071, 33648


@dataclass(frozen=True)
class Material:
    colour: tuple[float, ...] = PLAIN_GREY  # linear RGBA factor
    image: bytes | None = None  # the encoded colour texture
    wrap: tuple[int, int] = (REPEAT, REPEAT)
    tinted: bool = True  # if not, only the texture's alpha counts
    cutoff: float = 0  # alpha below this is a hole
    two_sided: bool = True
    uv_name: str = "TEXCOORD_0"
    uv_transform: tuple[float, ...] = (1, 0, 0, 0, 1, 0)  # 2×3, by rows
    blended: bool = False  # alpha blending; `cutoff` then only says where the surface counts as solid
    unlit: bool = False
    normal_map: "Material | None" = None  # its image, wrapping and UVs
    normal_scale: float = 1

    @property
    def layout(self) -> tuple[str, tuple[float, ...]]:
        """Two materials with the same layout read their textures at the same UVs."""
        return self.uv_name, self.uv_transform

    def texture_uv(self, uv: Array) -> Array:
        """Where a part's own UVs fall in the texture."""
        matrix = np.reshape(self.uv_transform, (2, 3))
        return uv @ matrix[:, :2].T + matrix[:, 2]

    def own_uv(self, uv: Array) -> Array:
        """The inverse of `texture_uv`."""
        matrix = np.reshape(self.uv_transform, (2, 3))
        return (uv - matrix[:, 2]) @ np.linalg.pinv(matrix[:, :2]).T


def material_of(asset: Asset, index: int | None) -> Material:
    """Read one of the asset's materials. An `index` of None gives the default material."""
    if index is None:
        return Material()
    material = asset.document["materials"][index]
    factor, info = _base_colour(material)
    red, green, blue, alpha = (min(max(float(value), 0.0), 1.0) for value in factor)
    cutoffs = {"MASK": float(material.get("alphaCutoff", 0.5)), "BLEND": 0.5}
    cutoff = cutoffs.get(material.get("alphaMode"), 0)
    glass = material.get("extensions", {}).get("KHR_materials_transmission", {})
    if glass.get("transmissionFactor", 0) > 0.5 and "transmissionTexture" not in glass:  # a cornea, a lens
        alpha, cutoff = 0.0, 0.5
    normal_info = material.get("normalTexture")
    normal_image = texture_image(asset, normal_info)
    return replace(
        sampled(asset.document, info) if info else placed(normal_info or {}),
        colour=(red, green, blue, alpha),
        image=texture_image(asset, info),
        cutoff=cutoff,
        two_sided=bool(material.get("doubleSided")),
        blended=material.get("alphaMode") == "BLEND",
        unlit="KHR_materials_unlit" in material.get("extensions", {}),
        normal_map=replace(sampled(asset.document, normal_info), image=normal_image) if normal_image else None,
        normal_scale=float(normal_info.get("scale", 1)) if normal_image else 1,
    )


def _base_colour(material: Json) -> tuple[Sequence[float], Json | None]:
    """The factor and the texture reference."""
    if older := material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness"):
        return older.get("diffuseFactor", (1, 1, 1, 1)), older.get("diffuseTexture")
    base = material.get("pbrMetallicRoughness", {})
    return base.get("baseColorFactor", (1, 1, 1, 1)), base.get("baseColorTexture")


def check_materials(asset: Asset) -> None:
    """Refuse UVs that their material's transform would carry out of range."""
    for part in asset.parts:
        material = material_of(asset, part.material)
        for layer in filter(None, (material, material.normal_map)):
            if layer.uv_transform != Material.uv_transform and layer.uv_name in part.attributes:
                check_finite(layer.texture_uv(part.attributes[layer.uv_name]), "texture coordinates")


def placed(info: Json) -> Material:
    """A default material with the UV set and the KHR_texture_transform of a texture reference."""
    moved = info.get("extensions", {}).get("KHR_texture_transform", {})
    (su, sv), (ou, ov), angle = (moved.get("scale", (1, 1)), moved.get("offset", (0, 0)), moved.get("rotation", 0))
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    name = f"TEXCOORD_{moved.get('texCoord', info.get('texCoord', 0))}"
    return Material(uv_name=name, uv_transform=(su * cos, sv * sin, float(ou), -su * sin, sv * cos, float(ov)))


def sampler_of(document: Json, info: Json) -> Json:
    texture = document["textures"][info["index"]]
    return document["samplers"][texture["sampler"]] if "sampler" in texture else {}


def sampled(document: Json, info: Json) -> Material:
    """As `placed`, with the wrapping of the texture's sampler."""
    sampler = sampler_of(document, info)
    across, down = (sampler[key] if sampler.get(key) in (CLAMP, MIRROR) else REPEAT for key in ("wrapS", "wrapT"))
    return replace(placed(info), wrap=(across, down))


def texture_references(tree: object) -> Iterator[Json]:
    """Every texture reference in a material or a list of them, those of extensions too."""
    return (info for _, info in named_references(tree))


def named_references(tree: object) -> Iterator[tuple[str, Json]]:
    """Like `texture_references`, but yield pairs of a key, such as "normalTexture", and the reference."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ():
        if str(key).endswith("Texture") and isinstance(value, dict) and "index" in value:
            yield str(key), value
        elif key != "extras":
            yield from named_references(value)


def texture_sources(texture: Json) -> list[int]:
    """The indices of a texture's images, including those that its extensions name."""
    return [entry["source"] for entry in (texture, *texture.get("extensions", {}).values()) if "source" in entry]


def texture_image(asset: Asset, info: Json | None) -> bytes | None:
    """The image behind a material's texture reference, in a format that `decode_image` reads."""
    sources = texture_sources(asset.document["textures"][info["index"]]) if info and "index" in info else []
    images = [asset.images[number] for number in sources]
    plain = [image for image in images if not image.startswith(KTX2_SIGNATURE)]
    return plain[0] if plain else ktx2_as_png(images[0]) if images else None
