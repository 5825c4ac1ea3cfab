"""A glTF material as the inputs of a UsdPreviewSurface."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from mien.asset.formats.plain_images import as_png_or_jpeg, plain_texture
from mien.asset.material import Material, material_of, sampled
from mien.asset.model import Asset, Json, Part
from mien.geometry.measure import normalised
from mien.io.images import decode_image, encode_image


class Texture(NamedTuple):
    layer: Material  # its image, wrapping and UVs
    space: str  # "sRGB" or "raw"
    scale: tuple[float, ...]
    bias: tuple[float, ...] = (0, 0, 0, 0)


class Sample(NamedTuple):
    texture: Texture
    output: str  # "rgb", or one of its letters, or "a"


Input = float | tuple[float, ...] | Sample | str  # a string names a primvar


def colour_of(asset: Asset, part: Part) -> Material:
    """A part's material. Vertex colours without one are not tinted grey."""
    material = material_of(asset, part.material)
    is_bare = part.material is None and "COLOR_0" in part.attributes
    return replace(material, colour=(1, 1, 1, 1)) if is_bare else material


def surface_inputs(asset: Asset, part: Part) -> dict[str, Input]:
    """The inputs of the surface that draws `part`, by their names in UsdPreviewSurface."""
    material = colour_of(asset, part)
    entry = {} if part.material is None else asset.document["materials"][part.material]
    colour: Input = material.colour[:3]
    opacity: Input = material.colour[3]
    if material.image:
        texture = Texture(_layer(material, as_png_or_jpeg(material.image)), "sRGB", material.colour)
        colour, opacity = Sample(texture, "rgb"), Sample(texture, "a")
    elif "COLOR_0" in part.attributes:
        colour, opacity = "displayColor", "displayOpacity" if part.attributes["COLOR_0"].shape[1] == 4 else opacity
    if material.unlit:  # it gives off its colour, and reflects nothing
        inputs: dict[str, Input] = {"diffuseColor": (0, 0, 0), "emissiveColor": colour, "roughness": 1, "ior": 1}
    else:
        inputs = {"diffuseColor": colour, **_lit_inputs(asset, entry)}
        if (normals := material.normal_map) and normals.image:
            layer = _layer(normals, _at_strength(normals.image, material.normal_scale))
            inputs["normal"] = Sample(Texture(layer, "raw", (2, 2, 2, 1), (-1, -1, -1, 0)), "rgb")
    if material.cutoff > 0:
        inputs["opacity"] = opacity
        if entry.get("alphaMode") == "MASK":
            inputs["opacityThreshold"] = material.cutoff
    return inputs


def _lit_inputs(asset: Asset, entry: Json) -> dict[str, Input]:
    def scaled(info: Json | None, output: str, factor: float, bias: float = 0) -> Input:
        layer = _layer_of(asset, info)
        return Sample(Texture(layer, "raw", (factor,) * 4, (bias,) * 4), output) if layer else factor

    base, extensions = entry.get("pbrMetallicRoughness", {}), entry.get("extensions", {})
    if older := extensions.get("KHR_materials_pbrSpecularGlossiness"):
        base = {"metallicFactor": 0, "roughnessFactor": 1 - older.get("glossinessFactor", 1)}
    packed = base.get("metallicRoughnessTexture")
    inputs = {
        "roughness": scaled(packed, "g", base.get("roughnessFactor", 1)),
        "metallic": scaled(packed, "b", base.get("metallicFactor", 1 if entry else 0)),
    }
    if _layer_of(asset, info := entry.get("occlusionTexture", {})):
        inputs["occlusion"] = scaled(info, "r", info.get("strength", 1), 1 - info.get("strength", 1))
    strength = extensions.get("KHR_materials_emissive_strength", {}).get("emissiveStrength", 1)
    if any(glow := tuple(strength * value for value in entry.get("emissiveFactor", ()))):
        layer = _layer_of(asset, entry.get("emissiveTexture"))
        inputs["emissiveColor"] = Sample(Texture(layer, "sRGB", (*glow, 1)), "rgb") if layer else glow
    if (coat := extensions.get("KHR_materials_clearcoat", {})).get("clearcoatFactor"):
        inputs["clearcoat"] = scaled(coat.get("clearcoatTexture"), "r", coat["clearcoatFactor"])
        roughness = coat.get("clearcoatRoughnessFactor", 0)
        inputs["clearcoatRoughness"] = scaled(coat.get("clearcoatRoughnessTexture"), "g", roughness)
    if ior := extensions.get("KHR_materials_ior", {}).get("ior"):
        inputs["ior"] = ior
    return inputs


def _layer(material: Material, image: bytes) -> Material:
    return Material(image=image, wrap=material.wrap, uv_name=material.uv_name, uv_transform=material.uv_transform)


def _layer_of(asset: Asset, info: Json | None) -> Material | None:
    image = plain_texture(asset, info)
    return _layer(sampled(asset.document, info), image) if info and image else None


@lru_cache(maxsize=8)
def _at_strength(image: bytes, strength: float) -> bytes:
    """A normal map with its strength applied, since USD's validator allows an 8-bit one only the scale of 2."""
    if strength == 1:
        return as_png_or_jpeg(image)
    normals = (decode_image(image)[..., :3] / np.float32(127.5) - 1) * np.array([strength, strength, 1], np.float32)
    return encode_image(normalised(normals) / 2 + 0.5)
