"""What VRM's extensions say about materials and images (https://github.com/vrm-c/vrm-specification).

VRM 0 describes each material a second time in `materialProperties`, for a Unity shader, and its expressions find
materials by name. VRM 1 uses glTF's own materials, and finds them by number. The reader does not check these
extensions, so a value of the wrong type counts as absent here.
"""

import copy
from collections.abc import Container
from itertools import count
from typing import Any

from mien.asset.model import Json

MTOON = "VRMC_materials_mtoon"
_GLTF_SHADER = "VRM_USE_GLTFSHADER"
# The names that VRM 1 has for the texture slots of VRM 0.
_SLOTS = {
    "_MainTex": "baseColorTexture",
    "_BumpMap": "normalTexture",
    "_EmissionMap": "emissiveTexture",
    "_ShadeTexture": "shadeMultiplyTexture",
    "_RimTexture": "rimMultiplyTexture",
    "_SphereAdd": "matcapTexture",
}


def object_at(tree: Any, *keys: str) -> Json:
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree if isinstance(tree, dict) else {}


def objects_at(tree: Json, key: str) -> list[Json]:
    return list(map(object_at, tree[key])) if isinstance(tree.get(key), list) else []


def _is_index(value: object, document: Json, key: str) -> bool:
    return type(value) is int and 0 <= value < len(document.get(key, []))


def vrm_version(document: Json) -> int | None:
    """0 or 1, or None if the document is not a VRM."""
    extensions = object_at(document, "extensions")
    return 0 if "VRM" in extensions else 1 if "VRMC_vrm" in extensions else None


def thumbnails(document: Json) -> set[int]:
    """The images that serve as the avatar's icon. VRM 1 names an image, and VRM 0 a texture."""
    named = [object_at(document, "extensions", "VRMC_vrm", "meta").get("thumbnailImage")]
    if _is_index(texture := object_at(document, "extensions", "VRM", "meta").get("texture"), document, "textures"):
        named.append(document["textures"][texture].get("source"))
    return {image for image in named if image is not None and _is_index(image, document, "images")}


def _properties(document: Json) -> list[Json]:
    return objects_at(object_at(document, "extensions", "VRM"), "materialProperties")


def unity_material(document: Json, number: int | None) -> Json:
    """A material's entry in VRM 0. It is empty if there is none, or if importers use the glTF material."""
    entry = dict(enumerate(_properties(document))).get(-1 if number is None else number, {})
    return {} if entry.get("shader") == _GLTF_SHADER else entry


def is_toon(document: Json, number: int | None) -> bool:
    """Whether a shader of VRM's draws the material. Such shaders read neither vertex colours nor a second UV set."""
    own = {} if number is None else document["materials"][number]
    return MTOON in own.get("extensions", {}) or bool(unity_material(document, number))


def is_transparent_in_unity(document: Json, number: int) -> bool:
    """Whether a VRM 0 material cuts out or blends by its alpha, whatever its glTF material does."""
    entry = unity_material(document, number)
    named = any(word in str(entry.get("shader")) for word in ("Cutout", "Transparent"))
    return named or bool(object_at(entry, "floatProperties").get("_BlendMode"))


def unity_placement(document: Json, number: int | None) -> Json:
    """A texture reference, without an index, for the UVs at which VRM 0's shaders read all of a material's maps."""
    tiling = object_at(unity_material(document, number), "vectorProperties").get("_MainTex")
    if not (isinstance(tiling, list) and len(tiling) == 4 and all(type(value) in (int, float) for value in tiling)):
        return {}
    u, v, width, height = tiling  # Unity's v points up
    return {"extensions": {"KHR_texture_transform": {"offset": [u, 1 - v - height], "scale": [width, height]}}}


def unity_references(document: Json, number: int | None) -> dict[str, Json]:
    """The textures that VRM 0 gives a material, as glTF's texture references by slot."""
    return {
        _SLOTS.get(name, name): {**unity_placement(document, number), "index": index}
        for name, index in object_at(unity_material(document, number), "textureProperties").items()
        if _is_index(index, document, "textures")
    }


def set_unity_normal_map(document: Json, number: int, texture: int) -> None:
    """Give a VRM 0 material a normal map at full strength. `document` is changed in place."""
    if entry := unity_material(document, number):
        entry["textureProperties"] = {**object_at(entry, "textureProperties"), "_BumpMap": texture}
        entry["floatProperties"] = {**object_at(entry, "floatProperties"), "_BumpScale": 1}
        entry["keywordMap"] = {**object_at(entry, "keywordMap"), "_NORMALMAP": True}


def drop_unity_textures(document: Json, textures: Container[int]) -> None:
    """Remove some textures from VRM 0's materials. `document` is changed in place."""
    for entry in _properties(document):
        named = object_at(entry, "textureProperties")
        for name in [name for name, index in named.items() if type(index) is int and index in textures]:
            del named[name]


def blend_shape_groups(document: Json) -> list[Json]:
    return objects_at(object_at(document, "extensions", "VRM", "blendShapeMaster"), "blendShapeGroups")


def vrm1_expressions(document: Json) -> list[Json]:
    kinds = (object_at(document, "extensions", "VRMC_vrm", "expressions", kind) for kind in ("preset", "custom"))
    return [object_at(expression) for kind in kinds for expression in kind.values()]


def _names(document: Json, number: int) -> list[object]:
    """The names by which VRM 0's expressions may find a material."""
    return [own["name"] for own in (document["materials"][number], unity_material(document, number)) if "name" in own]


def shifts_uvs(document: Json, number: int) -> bool:
    """Whether an expression or MToon's UV animation moves a material's textures."""
    mtoon = object_at(document["materials"][number], "extensions", MTOON)
    floats = object_at(unity_material(document, number), "floatProperties")
    binds = (bind for own in vrm1_expressions(document) for bind in objects_at(own, "textureTransformBinds"))
    values = (value for group in blend_shape_groups(document) for value in objects_at(group, "materialValues"))
    tilings = (value for value in values if str(value.get("propertyName")).endswith(("_ST", "_ST_S", "_ST_T")))
    return (
        any(speed for key, speed in mtoon.items() if key.endswith("SpeedFactor"))
        or any(speed for key, speed in floats.items() if key.startswith("_UvAnim"))
        or any(bind.get("material") == number for bind in binds)
        or any(value.get("materialName") in _names(document, number) for value in tilings)
    )


def register_material(document: Json, number: int, original: int | None) -> None:
    """Tell VRM of the last material, which is new or a copy of `original`. `document` is changed in place.

    Expressions then change the copy as they change its original.
    """
    for expression in vrm1_expressions(document) if original is not None else ():
        for key in ("materialColorBinds", "textureTransformBinds"):
            for bind in objects_at(expression, key):
                if bind.get("material") == original:
                    expression[key].append({**bind, "material": number})
    if entries := _properties(document):
        _register_unity_material(document, entries, number, original)


def _register_unity_material(document: Json, entries: list[Json], number: int, original: int | None) -> None:
    """The material gets a name of its own, since UniVRM's expressions reach only the first material of a name."""
    material, taken = document["materials"][number], [own.get("name") for own in (*document["materials"], *entries)]
    names = (f"{material.get('name', 'material')} {k}" for k in count(2))
    material["name"] = name = next(name for name in names if name not in taken)
    tables = ("floatProperties", "vectorProperties", "textureProperties", "keywordMap", "tagMap")
    plain = {"shader": _GLTF_SHADER, "renderQueue": -1, **{key: {} for key in tables}}
    missing = [{"name": own.get("name", ""), **plain} for own in document["materials"][len(entries) : number]]
    entry = {**(unity_material(document, original) or plain), "name": name}
    document["extensions"]["VRM"]["materialProperties"] = copy.deepcopy([*entries[:number], *missing, entry])
    for group in blend_shape_groups(document):
        for value in objects_at(group, "materialValues"):
            if original is not None and value.get("materialName") in _names(document, original):
                group["materialValues"].append({**value, "materialName": name})
