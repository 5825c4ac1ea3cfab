"""The types of the parts of glTF's JSON that we read. Once a document conforms, its numbers can be trusted."""

import re
from typing import Any, NamedTuple

from mien.asset.formats.gltf.compression import DRACO, MESHOPT
from mien.asset.material import texture_references
from mien.asset.model import LARGEST, Json
from mien.errors import InputError

_DEEPEST = 100  # levels of JSON; we copy and write it by recursion


class Numbers(NamedTuple):
    length: int


# `int` is a whole number from 0, `float` any number, and a text an index into the document's list of that name.
# [rule] is a list. In an object, "*" stands for every other key.
_NAMED = {"*": "accessors"}
_PLACE = {"bufferView": "bufferViews", "byteOffset": int, "componentType": int}
_RANGE = {"buffer": "buffers", "byteOffset": int, "byteLength": int, "byteStride": int}
_COLOUR = {"baseColorFactor": Numbers(4), "baseColorTexture": {}, "metallicFactor": float, "roughnessFactor": float}
_PRIMITIVE = {
    "attributes": _NAMED,
    "indices": "accessors",
    "material": "materials",
    "mode": int,
    "targets": [_NAMED],
    "extensions": {DRACO: {"bufferView": "bufferViews", "attributes": {"*": int}}},
}
_MATERIAL = {
    "pbrMetallicRoughness": _COLOUR,
    **{f"{kind}Texture": {} for kind in ("normal", "occlusion", "emissive")},
    "emissiveFactor": Numbers(3),
    "alphaMode": str,
    "alphaCutoff": float,
    "extensions": {
        "KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": Numbers(4), "diffuseTexture": {}},
        "KHR_materials_transmission": {"transmissionFactor": float},
        "MSFT_lod": {"ids": ["materials"]},
    },
}
_NODE = {
    "children": ["nodes"],
    "mesh": "meshes",
    "skin": "skins",
    "matrix": Numbers(16),
    "translation": Numbers(3),
    "rotation": Numbers(4),
    "scale": Numbers(3),
    "weights": [float],
}
_ANIMATION = {
    "samplers": [{"input": "accessors", "output": "accessors"}],
    "channels": [{"sampler": int, "target": {"node": "nodes", "path": str}}],
}
_MOVED = {"offset": Numbers(2), "scale": Numbers(2), "rotation": float, "texCoord": int}
_TEXTURE_REFERENCE = {"index": "textures", "texCoord": int, "extensions": {"KHR_texture_transform": _MOVED}}
_DOCUMENT = {
    "extensionsUsed": [str],
    "extensionsRequired": [str],
    "buffers": [{"uri": str}],
    "bufferViews": [{**_RANGE, "extensions": {name: {**_RANGE, "count": int} for name in MESHOPT}}],
    "accessors": [{**_PLACE, "count": int, "type": str, "sparse": {"count": int, "indices": _PLACE, "values": _PLACE}}],
    "images": [{"uri": str, "bufferView": "bufferViews"}],
    "samplers": [dict.fromkeys(("wrapS", "wrapT", "magFilter", "minFilter"), int)],
    "textures": [{"source": "images", "sampler": "samplers", "extensions": {"*": {"source": "images"}}}],
    "materials": [_MATERIAL],
    "meshes": [{"primitives": [_PRIMITIVE], "weights": [float]}],
    "nodes": [_NODE],
    "skins": [{"joints": ["nodes"], "inverseBindMatrices": "accessors"}],
    "animations": [_ANIMATION],
    "scenes": [{"nodes": ["nodes"]}],
    "scene": "scenes",
}


class _TypeMismatchError(Exception):
    """Its arguments are what was wanted, and then the keys that lead there, from the inside out."""


def conform(document: Json) -> None:
    """Raise `InputError` at the first value of a wrong type. 1.0 becomes 1 where an integer belongs."""
    version, least = document["asset"]["version"], document["asset"].get("minVersion", "2.0")
    if not re.match(r"2\b", str(version)) or str(least) not in ("2", "2.0"):
        raise InputError(f"is glTF version {str(version)[:20]}; export it as glTF 2.0")
    if not document.get("scenes"):
        document.pop("scene", None)
    try:
        _conformed(document, _DOCUMENT, document)
        for info in texture_references(document.get("materials")):
            if info["index"] != -1:  # the reader drops that one
                _conformed(info, _TEXTURE_REFERENCE, document)
    except _TypeMismatchError as error:
        wanted, *keys = error.args
        place = "/".join(str(key)[:40] for key in reversed(keys))
        raise InputError(f"is not valid glTF 2.0 ({place} must be {wanted}); check it with glTF-Validator") from None


def _conformed(value: Any, rule: Any, document: Json) -> Any:
    if rule is int or type(rule) is str:
        value = int(value) if type(value) is float and value.is_integer() else value
        if type(value) is not int or not 0 <= value < (2**53 if rule is int else len(document.get(str(rule)) or ())):
            raise _TypeMismatchError("a whole number from 0" if rule is int else f"one of its {rule}")
    elif rule is float:
        if type(value) not in (int, float) or abs(value) > LARGEST:
            raise _TypeMismatchError("a finite 32-bit number")
    elif rule is str:
        if type(value) is not str:
            raise _TypeMismatchError("a text")
    else:
        _conform_items(value, rule, document)
    return value


def _conform_items(tree: Any, rule: Any, document: Json) -> None:
    """A null, or an index of −1, counts as left out."""
    if type(rule) is dict:
        if type(tree) is not dict:
            raise _TypeMismatchError("an object")
        other = rule.get("*")
        rules: list[tuple[Any, Any]] = [(key, rule.get(key, other)) for key in tree]
    elif type(tree) is not list or (type(rule) is Numbers and len(tree) != rule.length):
        raise _TypeMismatchError(f"{rule.length} numbers" if type(rule) is Numbers else "a list")
    else:
        rules = list(enumerate([float if type(rule) is Numbers else rule[0]] * len(tree)))
    for key, own in rules:
        try:
            if own is None:
                _check_depth(tree[key])
            elif type(rule) is dict and (tree[key] is None or (type(own) is str and tree[key] == -1)):
                del tree[key]
            else:
                tree[key] = _conformed(tree[key], own, document)
        except _TypeMismatchError as error:
            raise _TypeMismatchError(*error.args, key) from None


def _check_depth(tree: Any, left: int = _DEEPEST) -> None:
    if isinstance(tree, (dict, list)):
        if not left:
            raise _TypeMismatchError(f"under {_DEEPEST} levels deep")
        for branch in tree.values() if isinstance(tree, dict) else tree:
            _check_depth(branch, left - 1)
