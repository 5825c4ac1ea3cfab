"""Reads each material as the layers that an atlas holds, each of them a factor times an optional image."""

from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part
from mien.asset.material import Material, sampled, texture_image
from mien.asset.model import Json

GLASS = 0.1  # the opacity that stands in for KHR_materials_transmission
_PLAIN = {"pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 0.7}}  # for a part without a material


@dataclass(frozen=True)
class Layer:
    factor: tuple[float, ...]  # linear, for each of four channels
    texture: Material | None  # its image, wrapping and UVs

    def uv(self, part: Part) -> Array:
        """(V, 2) where the part's vertices fall in the image."""
        nowhere = np.zeros((len(part.positions), 2))
        if self.texture is None:
            return nowhere
        return self.texture.texture_uv(part.attributes.get(self.texture.uv_name, nowhere).astype(float))


@dataclass(frozen=True, eq=False)
class Look:
    """What one piece of a surface looks like."""

    part: Part
    material: Json
    mode: str  # glTF's alpha mode
    cutoff: float
    two_sided: bool
    layers: dict[str, Layer]  # "colour", "normal", "metal" (with roughness), "occlusion" and "emissive"


def look_of(asset: Asset, part: Part, drawn: Material) -> Look:
    """`drawn` is the part's material as `flatten` reads it."""
    material: Json = _PLAIN if part.material is None else asset.document["materials"][part.material]
    extensions, base = material.get("extensions", {}), material.get("pbrMetallicRoughness", {})
    if (older := extensions.get("KHR_materials_pbrSpecularGlossiness")) is not None:
        glossiness = older.get("glossinessFactor", 1) * (0.5 if "specularGlossinessTexture" in older else 1)
        base = {"metallicFactor": 0, "roughnessFactor": 1 - glossiness}

    def layer(info: Json | None, *factor: float) -> Layer:
        image = texture_image(asset, info)
        return Layer(factor, replace(sampled(asset.document, info), image=image) if info and image else None)

    glass = "KHR_materials_transmission" in extensions and drawn.colour[3] == 0
    strength = extensions.get("KHR_materials_emissive_strength", {}).get("emissiveStrength", 1)
    glow, occlusion = np.multiply(material.get("emissiveFactor", (0, 0, 0)), strength), material.get("occlusionTexture")
    finish = base.get("roughnessFactor", 1), base.get("metallicFactor", 1)
    layers = {
        "colour": Layer((*drawn.colour[:3], GLASS if glass else drawn.colour[3]), drawn if drawn.image else None),
        "normal": Layer((drawn.normal_scale, drawn.normal_scale, 1, 1), drawn.normal_map),
        "metal": layer(base.get("metallicRoughnessTexture"), 1, *finish, 1),
        "occlusion": layer(occlusion, (occlusion or {}).get("strength", 1), 0, 0, 0),
        "emissive": layer(material.get("emissiveTexture") if glow.any() else None, *glow, 1),
    }
    mode = "BLEND" if drawn.blended or glass else "MASK" if drawn.cutoff else "OPAQUE"
    return Look(part, material, mode, drawn.cutoff, drawn.two_sided, layers)
