"""Material prims and their shader networks."""

import math
from pathlib import Path
from typing import Any

from mien.asset.formats.linked import texture_path
from mien.asset.formats.usd.names import Names, define
from mien.asset.formats.usd.surface import Input, Sample, Texture, surface_inputs
from mien.asset.material import CLAMP, MIRROR, REPEAT, Material
from mien.asset.model import Asset, Part

_WRAPS = {REPEAT: "repeat", CLAMP: "clamp", MIRROR: "mirror"}


def uv_primvar(attribute: str) -> str:
    """`st` for `TEXCOORD_0`, `st1` for `TEXCOORD_1`, and so on."""
    number = attribute.removeprefix("TEXCOORD_")
    return "st" if number == "0" else f"st{number}"


class Materials:
    """Writes each distinct material once, and names a file beside `path` for each distinct image."""

    def __init__(self, root: Any, path: Path) -> None:
        self._scope, self._path, self._names = define(root, "Scope", "Materials"), path, Names()
        self._written: dict[object, Any] = {}
        self.images: dict[bytes, Path] = {}

    def of(self, asset: Asset, part: Part) -> Any:
        """The UsdShade material of a part."""
        name = None if part.material is None else asset.document["materials"][part.material].get("name")
        inputs = surface_inputs(asset, part)
        if (key := (str(name), *inputs.items())) not in self._written:
            prim = define(self._scope, "Material", self._names.new(name, "material"), name)
            self._written[key] = self._write(prim, inputs)
        return self._written[key]

    def _write(self, prim: Any, inputs: dict[str, Input]) -> Any:
        from pxr import Sdf, UsdShade

        types, textures = Sdf.ValueTypeNames, {}
        surface = _shader(prim, "Surface", "UsdPreviewSurface")
        for name, value in inputs.items():
            kind = types.Normal3f if name == "normal" else types.Color3f if name.endswith("Color") else types.Float
            socket, given = surface.CreateInput(name, kind), types.Float if kind == types.Float else types.Float3
            if isinstance(value, Sample):
                if value.texture not in textures:
                    textures[value.texture] = self._texture(prim, name, value.texture)
                socket.ConnectToSource(textures[value.texture].CreateOutput(value.output, given))
            elif isinstance(value, str):
                socket.ConnectToSource(_primvar(prim, value, given))
            else:
                socket.Set(value)
        material = UsdShade.Material(prim)
        material.CreateSurfaceOutput().ConnectToSource(surface.CreateOutput("surface", types.Token))
        return material

    def _texture(self, prim: Any, name: str, texture: Texture) -> Any:
        from pxr import Sdf

        types, image = Sdf.ValueTypeNames, texture.layer.image or b""
        file = self.images.setdefault(image, texture_path(self._path, len(self.images), image))
        shader = _shader(prim, f"{name}Texture", "UsdUVTexture")
        shader.CreateInput("file", types.Asset).Set(f"./{file.name}")
        shader.CreateInput("sourceColorSpace", types.Token).Set(texture.space)
        shader.CreateInput("scale", types.Float4).Set(texture.scale)
        shader.CreateInput("bias", types.Float4).Set(texture.bias)
        for axis, wrap in zip("ST", texture.layer.wrap, strict=True):
            shader.CreateInput(f"wrap{axis}", types.Token).Set(_WRAPS[wrap])
        shader.CreateInput("st", types.Float2).ConnectToSource(_coordinates(prim, name, texture.layer))
        return shader


def _shader(material: Any, name: str, kind: str) -> Any:
    from pxr import UsdShade

    shader = UsdShade.Shader(define(material, "Shader", name))
    shader.CreateIdAttr(kind)
    return shader


def _primvar(material: Any, name: str, kind: Any) -> Any:
    """The output of a shader that reads a primvar."""
    from pxr import Sdf

    reader = _shader(material, f"{name}Reader", f"UsdPrimvarReader_{kind}")
    reader.CreateInput("varname", Sdf.ValueTypeNames.String).Set(name)
    return reader.CreateOutput("result", kind)


def _coordinates(material: Any, name: str, layer: Material) -> Any:
    """The output that says where a texture is read. USD's t points up where glTF's v points down."""
    from pxr import Sdf

    types = Sdf.ValueTypeNames
    plain = _primvar(material, uv_primvar(layer.uv_name), types.Float2)
    if layer.uv_transform == Material.uv_transform:
        return plain
    a, b, across, c, d, down = layer.uv_transform
    angle = math.atan2(-c, a)
    shader = _shader(material, f"{name}Transform", "UsdTransform2d")
    shader.CreateInput("in", types.Float2).ConnectToSource(plain)
    shader.CreateInput("scale", types.Float2).Set((math.hypot(a, c), b * math.sin(angle) + d * math.cos(angle)))
    shader.CreateInput("rotation", types.Float).Set(math.degrees(angle))
    shader.CreateInput("translation", types.Float2).Set((b + across, 1 - d - down))
    return shader.CreateOutput("result", types.Float2)
