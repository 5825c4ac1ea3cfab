"""Carries VRM's toon shading over to a merged material. Its settings are those of the largest piece."""

from mien.asset.model import Json
from mien.asset.vrm import MTOON

_UNMOVED = [0, 0, 1, 1]  # a texture's offset and scale in VRM 0


def with_toon(material: Json, largest: Json) -> Json:
    """The merged material with the VRM 1 toon settings of `largest`, if that has any. The atlas colours its shade."""
    if (given := largest.get("extensions", {}).get(MTOON)) is None:
        return material
    toon = {key: value for key, value in given.items() if not key.endswith("Texture") and "uvAnimation" not in key}
    toon["shadeMultiplyTexture"] = dict(material["pbrMetallicRoughness"]["baseColorTexture"])
    if "outlineWidthMultiplyTexture" in given:  # without its mask, the outline would cover the eyes and the mouth
        toon["outlineWidthMode"] = "none"
    return {**material, "extensions": {**material.get("extensions", {}), MTOON: toon}}


def material_properties(material: Json, largest: Json) -> Json:
    """VRM 0's entry for a merged material. `largest` is the entry of its largest piece, and may be empty."""
    entry = {"name": material["name"], "renderQueue": largest.get("renderQueue", -1)}
    if largest.get("shader") != "VRM/MToon":
        tables = ("floatProperties", "vectorProperties", "textureProperties", "keywordMap", "tagMap")
        return entry | {"shader": "VRM_USE_GLTFSHADER"} | {table: {} for table in tables}
    colour = material["pbrMetallicRoughness"]["baseColorTexture"]
    maps = {"_MainTex": colour, "_ShadeTexture": colour}
    maps |= {"_BumpMap": material.get("normalTexture"), "_EmissionMap": material.get("emissiveTexture")}
    numbers = {"_Cutoff": material.get("alphaCutoff", 0.5), "_CullMode": 0 if material["doubleSided"] else 2}
    numbers |= {"_BumpScale": 1, "_UvAnimScrollX": 0, "_UvAnimScrollY": 0, "_UvAnimRotation": 0}
    if "_OutlineWidthTexture" in largest.get("textureProperties", {}):
        numbers["_OutlineWidth"] = 0
    vectors = {"_Color": [1, 1, 1, 1], "_EmissionColor": [*material.get("emissiveFactor", (0, 0, 0)), 1]}
    return largest | entry | {
        "floatProperties": largest.get("floatProperties", {}) | numbers,
        "vectorProperties": largest.get("vectorProperties", {}) | vectors | dict.fromkeys(maps, _UNMOVED),
        "textureProperties": {name: info["index"] for name, info in maps.items() if info},
        "keywordMap": largest.get("keywordMap", {}) | {"_NORMALMAP": "normalTexture" in material},
    }  # fmt: skip
