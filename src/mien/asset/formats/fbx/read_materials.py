"""An FBX scene's materials in glTF's terms."""

from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset.formats.build import Builder, Map
from mien.asset.formats.fbx.binding import ufbx, vector
from mien.asset.formats.linked import checked_texture, read_texture
from mien.asset.formats.mtl import holds_normals, with_alpha
from mien.asset.material import PLAIN_GREY
from mien.asset.model import Json
from mien.errors import warn

_CLASSIC = (ufbx.ShaderType.UNKNOWN, ufbx.ShaderType.FBX_LAMBERT, ufbx.ShaderType.FBX_PHONG)


class Materials:
    """Adds each material to the builder on its first use."""

    def __init__(self, builder: Builder, scene: Any) -> None:
        self._builder = builder
        self._from_blender = scene.metadata.exporter in (ufbx.Exporter.BLENDER_BINARY, ufbx.Exporter.BLENDER_ASCII)
        self._added: dict[tuple[int, ...], int] = {}

    def number(self, material: Any, mesh: Any) -> int:
        """FBX names a texture's UV set and glTF numbers it, so meshes that order their sets differently get a copy."""
        sets = {layer.name: index for index, layer in reversed(list(enumerate(mesh.uv_sets))) if layer.name}
        named = [file.uv_set for entry in material.textures for file in entry.texture.file_textures]
        if (key := (material.typed_id, *(sets.get(name, 0) for name in named))) not in self._added:
            self._added[key] = self._convert(material, sets)
        return self._added[key]

    def _convert(self, material: Any, sets: dict[str, int]) -> int:
        def mapped(*channels: Any) -> Map | None:
            return next((self._map(material, one.texture, sets) for one in channels if one.texture), None)

        pbr, fbx, builder = material.pbr, material.fbx, self._builder
        colour_map = mapped(pbr.base_color)
        colour: Array = np.nan_to_num(pbr.base_color.value_vec4[:3] if pbr.base_color.has_value else PLAIN_GREY[:3])
        if pbr.base_color.texture:
            colour = np.array((1, 1, 1) if colour_map else PLAIN_GREY[:3])
        alphas = pbr.opacity, fbx.transparency_color, fbx.transparency_factor
        opacity = 1 if any(channel.texture for channel in alphas) else _opacity(material)  # a map replaces the value
        if alpha_map := mapped(*alphas):
            colour_map = with_alpha(colour_map, alpha_map, f"{builder.sources[0]}: material {material.name!r}")
        other: Json = {"alphaMode": "BLEND"} if alpha_map or opacity < 1 else {}
        if (normal_map := mapped(pbr.normal_map)) and holds_normals(normal_map.image):
            strength = float(_property(material, "BumpFactor", 1)[0])
            other["normalTexture"] = builder.texture(normal_map) | ({} if strength == 1 else {"scale": strength})
        if glow := mapped(pbr.emission_color):
            other |= {"emissiveTexture": builder.texture(glow), "emissiveFactor": [1, 1, 1]}
        elif not pbr.emission_color.texture:
            light = np.nan_to_num(pbr.emission_color.value_vec4[:3]).clip(0, 1) * _value(pbr.emission_factor, 1)
            other |= {"emissiveFactor": light.tolist()} if light.any() else {}
        return builder.material(material.name, (*colour, opacity), colour_map, _value(pbr.roughness, 0.7), **other)

    def _map(self, material: Any, texture: Any, sets: dict[str, int]) -> Map | None:
        sources = self._builder.sources
        if not (files := list(texture.file_textures)):
            return None
        if len(files) > 1:
            warn(f"{sources[0]}: material {material.name!r} layers its textures; only the first is kept")
        file = files[0]
        if len(file.content):
            image = checked_texture(bytes(file.content), f"{sources[0]}: texture {file.name!r}")
        else:
            name = file.relative_filename or file.filename
            image = read_texture(sources[0], name, sources) if name else None
        clamped = file.wrap_u == ufbx.WrapMode.CLAMP, file.wrap_v == ufbx.WrapMode.CLAMP
        return Map(image, sets.get(file.uv_set, 0), clamped, *self._tiling(file)) if image else None

    def _tiling(self, texture: Any) -> tuple[tuple[float, float], tuple[float, float], float]:
        """The scale, offset and angle that take the mesh's UVs to the texture's."""
        scale, angle = _property(texture, "Scaling", 1)[:2], _property(texture, "Rotation", 0)[2]
        angle = angle if self._from_blender else np.radians(angle)  # Blender writes radians, and the others degrees
        fixed, centre, shift = (
            _property(texture, name, 0)[:2] for name in ("TextureScalingPivot", "TextureRotationPivot", "Translation")
        )
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        offset = turn @ (fixed - scale * fixed - centre) + centre + shift
        if _property(texture, "UVSwap", 0)[0]:
            scale, offset, angle = scale * (1, -1), offset[::-1], np.pi / 2 - angle
        return tuple(scale.tolist()), tuple(offset.tolist()), float(angle)


def _property(element: Any, name: str, default: float) -> Array:
    return np.clip(np.nan_to_num(vector(element, name, default), nan=default), -1e9, 1e9)


def _value(channel: Any, default: float) -> float:
    return float(np.clip(np.nan_to_num(channel.value_vec4.x), 0, 1)) if channel.has_value else default


def _opacity(material: Any) -> float:
    if material.shader_type not in _CLASSIC:
        return _value(material.pbr.opacity, 1) * (1 - _value(material.pbr.transmission_factor, 0))
    # Exporters split transparency between a factor and a colour in different ways, but agree on `Opacity`.
    factor, colour = _property(material, "TransparencyFactor", 0)[0], _property(material, "TransparentColor", 0).mean()
    if any(own.name == "Opacity" for own in material.props.props):
        opacity = _property(material, "Opacity", 1)[0]
    else:
        opacity = 1 - (factor if factor < 1 and not colour else factor * colour)
    return float(np.clip(opacity, 0, 1))
