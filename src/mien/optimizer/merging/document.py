"""The glTF document of a merged level: the old nodes, and one more that shows the one mesh."""

import copy
from collections.abc import Sequence

from mien.asset import Asset, rig
from mien.asset.material import CLAMP
from mien.asset.model import Accessor, Json
from mien.optimizer.merging.clips import add_accessor, retargeted
from mien.optimizer.merging.morphs import Target
from mien.optimizer.merging.skinning import Skin

NAME = "merged"
_REPLACED = ("meshes", "skins", "materials", "textures", "images", "samplers", "animations", "scenes")
_OF_OLD_MESHES = ("KHR_materials_variants", "MSFT_lod")  # extensions that name materials or meshes from outside
_TRILINEAR = {"magFilter": 9729, "minFilter": 9987, "wrapS": CLAMP, "wrapT": CLAMP}


def merged_document(asset: Asset, skin: Skin, targets: Sequence[Target]) -> tuple[Json, dict[int, Accessor]]:
    """The document without its materials and textures, and its accessors."""
    document = copy.deepcopy({key: value for key, value in asset.document.items() if key not in _REPLACED})
    nodes, parents, scenes = document["nodes"], asset.parents(), asset.document.get("scenes")
    for entry in (document, *nodes):
        for key in ("mesh", "skin", "weights"):
            entry.pop(key, None)
        for key in _OF_OLD_MESHES:
            entry.get("extensions", {}).pop(key, None)
    scene = (
        scenes[document.get("scene", 0)] if scenes else {"nodes": [k for k in range(len(nodes)) if k not in parents]}
    )
    accessors = {number: asset.accessors[number] for number in asset.accessors.keys() - _of_the_core(asset)}
    document["animations"] = retargeted(asset, targets, len(nodes), accessors)
    node: Json = {"name": NAME, "mesh": 0}
    roots = sorted({[joint, *rig.ancestors(parents, joint)][-1] for joint in skin.joints})
    if skin.joints:
        binds = add_accessor(accessors, skin.binds.transpose(0, 2, 1).reshape(-1, 16), {"type": "MAT4"})
        document["skins"], node["skin"] = [{"joints": skin.joints, "inverseBindMatrices": binds}], 0
    if len(roots) > 1:  # glTF wants the joints of a skin to have a common root
        node["children"] = roots
    shown = [k for k in dict.fromkeys([*scene.get("nodes", []), *roots]) if k not in node.get("children", [])]
    mesh: Json = {"name": NAME, "primitives": []}
    if targets:
        mesh |= {"weights": [own.default for own in targets], "extras": {"targetNames": [own.name for own in targets]}}
    document |= {"scene": 0, "scenes": [{**scene, "nodes": [*shown, len(nodes)]}], "nodes": [*nodes, node]}
    return document | {"meshes": [mesh], "materials": [], "samplers": [dict(_TRILINEAR)]}, accessors


def _of_the_core(asset: Asset) -> set[int]:
    """The accessors of skins, clips, points and lines. Any others belong to extensions."""
    document = asset.document
    numbers = {skin.get("inverseBindMatrices") for skin in document.get("skins", [])}
    for clip in document.get("animations", []):
        numbers |= {sampler[end] for sampler in clip["samplers"] for end in ("input", "output")}
    for primitive in (own for mesh in document["meshes"] for own in mesh["primitives"]):
        tables = (primitive["attributes"], *primitive.get("targets", []))
        numbers |= {primitive.get("indices"), *(number for table in tables for number in table.values())}
    return numbers


def declare_extensions(document: Json) -> None:
    """List the extensions that the document now has. The writer adds those of its storage."""
    used, waiting = set[str](), list[object]([document])
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            used.update(value.get("extensions") or ())
            waiting += [own for key, own in value.items() if key != "extras"]
        elif isinstance(value, list):
            waiting += value
    document["extensionsUsed"] = sorted(used)
    document["extensionsRequired"] = [name for name in document.get("extensionsRequired", []) if name in used]
