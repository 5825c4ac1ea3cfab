"""glTF materials as FBX's Phong materials, with embedded textures."""

import zlib
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset.formats.fbx.document import Document, Names, animatable, fixed, properties
from mien.asset.formats.fbx.records import Long, fields
from mien.asset.formats.linked import texture_path
from mien.asset.formats.plain_images import as_png_or_jpeg
from mien.asset.material import CLAMP, MIRROR, Material, material_of, sampled, texture_image
from mien.asset.model import Asset, Json, Part
from mien.io.images import decode_image, encode_image, to_bytes, to_linear, to_srgb

Layout = tuple[str, tuple[float, ...]]  # a UV attribute, and its transform
_WHITE = (1.0, 1.0, 1.0)
_READ_EXTENSIONS = {"KHR_materials_pbrSpecularGlossiness", "KHR_materials_emissive_strength"}


class Written(NamedTuple):
    material: Long
    layouts: list[Layout]  # what the first UV sets of its meshes must hold


def uv_set_name(number: int) -> str:
    return f"UV{number}"


class Materials:
    """Writes each distinct material and image once.

    Importers disagree on whether a colour multiplies its texture, and most ignore a texture's transform and UV set. So
    colours are multiplied into the images, and the meshes hold each texture's final UVs, the colour texture's first.
    """

    def __init__(self, document: Document, path: Path) -> None:
        self._document, self._path, self._names = document, path, Names()
        self._written: dict[object, Written] = {}
        self._video, self._painted = cache(self._add_video), cache(painted)

    def __call__(self, asset: Asset, part: Part) -> Written:
        material = material_of(asset, part.material)
        entry = {} if part.material is None else asset.document["materials"][part.material]
        if part.material is None and "COLOR_0" in part.attributes:
            material = replace(material, colour=(1, 1, 1, 1))
        image = texture_image(asset, info := entry.get("emissiveTexture"))
        glow = replace(sampled(asset.document, info), image=image) if info and image else Material()
        strength = entry.get("extensions", {}).get("KHR_materials_emissive_strength", {}).get("emissiveStrength", 1)
        glow = replace(glow, colour=(*entry.get("emissiveFactor", (0, 0, 0)), strength))
        self._note_losses(entry)
        key = str(entry.get("name") or "material"), material, glow, _finish(asset, entry)
        if key not in self._written:
            self._written[key] = self._add(*key)
        return self._written[key]

    def _note_losses(self, entry: Json) -> None:
        if "metallicRoughnessTexture" in entry.get("pbrMetallicRoughness", {}):
            self._document.lose("metallic-roughness maps")
        if "occlusionTexture" in entry:
            self._document.lose("occlusion maps")
        for extension in sorted(set(entry.get("extensions", {})) - _READ_EXTENSIONS):
            self._document.lose(extension)

    def _add(self, name: str, material: Material, glow: Material, finish: tuple[float, float]) -> Written:
        colour, opacity, maps = material.colour[:3], float(_opacity(material, material.colour[3])), {}
        if material.image:
            image, mask = self._painted(replace(material, normal_map=None))
            colour, maps["DiffuseColor"] = _WHITE, replace(material, image=image)
            if mask:
                opacity, maps["TransparentColor"] = 1.0, replace(material, image=mask)
        if material.normal_map:
            maps["NormalMap"] = material.normal_map
        emission = glow.colour[:3]
        if glow.image and any(emission):
            emission, maps["EmissiveColor"] = _WHITE, replace(glow, image=self._painted(glow)[0])
        roughness, metallic = finish
        shininess = (10 * (1 - roughness)) ** 2  # as Blender and ufbx read it
        own = properties(
            animatable("DiffuseColor", "Color", *colour),
            animatable("DiffuseFactor", "Number", 1),
            animatable("AmbientColor", "Color", 0, 0, 0),
            animatable("EmissiveColor", "Color", *emission),
            animatable("EmissiveFactor", "Number", glow.colour[3]),
            animatable("TransparentColor", "Color", *(_WHITE if opacity < 1 else (0, 0, 0))),
            animatable("TransparencyFactor", "Number", 1 - opacity),
            fixed("Opacity", "double", opacity),
            fixed("BumpFactor", "double", float(material.normal_scale)),
            fixed("NormalMap", "Vector3D", 0.0, 0.0, 0.0),
            animatable("SpecularColor", "Color", 0.2, 0.2, 0.2),
            animatable("SpecularFactor", "Number", 0.25),
            fixed("Shininess", "double", shininess),
            animatable("ShininessExponent", "Number", shininess),
            animatable("ReflectionFactor", "Number", metallic),
        )
        name = self._names(name)
        added = self._document.add(
            "Material", name, "", [*fields(Version=102, ShadingModel="Phong", MultiLayer=0), own]
        )
        layouts = list(dict.fromkeys(layer.layout for layer in maps.values()))
        for slot, layer in maps.items():
            self._document.connect(self._texture(f"{name}_{slot}", layer, layouts.index(layer.layout)), added, slot)
        return Written(added, layouts)

    def _texture(self, name: str, layer: Material, uv_set: int) -> Long:
        assert layer.image
        video, file = self._video(as_png_or_jpeg(layer.image))
        if MIRROR in layer.wrap:
            self._document.lose("the mirrored repeat of textures")
        own = properties(
            fixed("UVSet", "KString", uv_set_name(uv_set)),
            fixed("UseMaterial", "bool", 1),
            *(
                fixed(f"WrapMode{axis}", "enum", int(wrap == CLAMP))
                for axis, wrap in zip("UV", layer.wrap, strict=True)
            ),
        )
        records = [*fields(Type="TextureVideoClip", Version=202, TextureName=f"{name}\0\1Texture"), own]
        records += fields(Media=f"{file}\0\1Video", FileName=file, RelativeFilename=file)
        texture = self._document.add("Texture", name, "", records)
        self._document.connect(video, texture)
        return texture

    def _add_video(self, image: bytes) -> tuple[Long, str]:
        # Engines unpack images into shared folders, so the name follows the content.
        file = texture_path(self._path, f"{zlib.crc32(image):08x}", image).name
        records = [*fields(Type="Clip"), properties(fixed("Path", "KString", file))]
        records += fields(UseMipMap=0, Filename=file, RelativeFilename=file, Content=image)
        return self._document.add("Video", file, "Clip", records), file


def _finish(asset: Asset, entry: Json) -> tuple[float, float]:
    """Roughness and metalness, averaged over their map if they have one."""
    pbr = entry.get("pbrMetallicRoughness", {})
    factors = np.array([pbr.get("roughnessFactor", 1), pbr.get("metallicFactor", 1 if pbr else 0)], float)
    if image := texture_image(asset, pbr.get("metallicRoughnessTexture")):
        factors *= decode_image(image, at_most=64)[..., 1:3].mean(axis=(0, 1)) / 255
    roughness, metallic = factors.clip(0, 1).tolist()
    return roughness, metallic


def _opacity(material: Material, alpha: Array | float) -> Array:
    """What the material's alpha mode makes of an alpha. FBX has only blending."""
    return np.asarray(alpha if material.blended else np.greater_equal(alpha, material.cutoff), float)


def painted(material: Material) -> tuple[bytes, bytes | None]:
    """The texture times the colour, and a map of its opacity if that varies.

    The map has the opacity in all four channels, since each importer reads a different one.
    """
    assert material.image
    original = decode_image(material.image)
    pixels, levels = original.copy(), np.arange(256) / 255
    for channel, factor in enumerate(material.colour[:3]):
        pixels[..., channel] = to_bytes(to_srgb(to_linear(levels) * factor))[original[..., channel]]
    alpha = to_bytes(_opacity(material, levels * material.colour[3]))[original[..., 3]]
    varies = original[..., 3].min() < 255 and alpha.min() < 255
    pixels[..., 3] = alpha if varies else 255
    kept = pixels if varies else pixels[..., :3]
    image = material.image if np.array_equal(pixels, original) else encode_image(kept)
    return image, encode_image(np.dstack([alpha] * 4)) if varies else None
