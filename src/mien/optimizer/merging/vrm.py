"""Renumbers what VRM 0 and VRM 1 say about meshes, morph targets, materials and images."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from mien.asset import Asset
from mien.asset.model import Json
from mien.asset.vrm import blend_shape_groups, object_at, objects_at, thumbnails, unity_material, vrm1_expressions
from mien.optimizer.lod.normal_baking import add_texture
from mien.optimizer.merging.toon import material_properties


def expression_weights(asset: Asset) -> dict[tuple[int, int], frozenset[tuple[int, object]]]:
    """For each node and target number, the expressions that set it and their weights."""
    found: dict[tuple[int, int], set[tuple[int, object]]] = defaultdict(set)
    for number, (expression, key) in enumerate(_all_expressions(asset.document)):
        for bind in objects_at(expression, key):
            for member in _members(asset, bind):
                found[member].add((number, bind.get("weight")))
    return {member: frozenset(own) for member, own in found.items()}


def renumber_vrm(
    asset: Asset, document: Json, images: list[bytes], targets: Mapping[tuple[int, int], int],
    largest: Sequence[int | None]
) -> None:  # fmt: skip
    """Mend the VRM extensions of `document`, which is the merged `asset` and has its mesh on the last node.

    `targets` has the new number for each node and old target number that is kept. `largest` has for each new material
    the old one of its largest piece. The thumbnail is added to `images`.
    """
    node, extensions = len(document["nodes"]) - 1, document.get("extensions", {})
    for expression, key in _all_expressions(document):
        place = {"mesh": 0} if key == "binds" else {"node": node}
        binds = {
            targets[member]: {**bind, **place, "index": targets[member]}
            for bind in objects_at(expression, key)
            for member in _members(asset, bind)
            if member in targets
        }
        if key == "binds":
            expression |= {key: list(binds.values()), "materialValues": []}
        else:  # VRM 1 forbids empty lists
            for name in (key, "materialColorBinds", "textureTransformBinds"):
                expression.pop(name, None)
            expression |= {key: list(binds.values())} if binds else {}
    icons = [asset.images[number] for number in thumbnails(asset.document)]
    if old := object_at(extensions, "VRM"):
        _annotate(old, {"mesh": 0}, "firstPersonFlag", "Auto", len(asset.document["meshes"]))
        entries = (unity_material(asset.document, number) for number in largest)
        old["materialProperties"] = list(map(material_properties, document["materials"], entries))
        if object_at(old, "meta").pop("texture", None) is not None and icons:
            old["meta"]["texture"] = add_texture(document, images, icons[0], "thumbnail")
    if new := object_at(extensions, "VRMC_vrm"):
        _annotate(new, {"node": node}, "type", "auto", len({own for _, own in asset.instances()}))
        if object_at(new, "meta").pop("thumbnailImage", None) is not None and icons:
            new["meta"]["thumbnailImage"] = len(images)
            document["images"].append({"name": "thumbnail"})
            images.append(icons[0])


def _all_expressions(document: Json) -> list[tuple[Json, str]]:
    """Each expression, with the key of its list of morph targets."""
    older = [(group, "binds") for group in blend_shape_groups(document)]
    return older + [(expression, "morphTargetBinds") for expression in vrm1_expressions(document)]


def _members(asset: Asset, bind: Json) -> list[tuple[int, int]]:
    """The nodes and target number that a bind sets. VRM 0 names a mesh, and VRM 1 a node."""
    showing = [k for k, node in enumerate(asset.document["nodes"]) if node.get("mesh", -1) == bind.get("mesh")]
    return [(node, bind.get("index", -1)) for node in ([bind["node"]] if "node" in bind else showing)]


def _annotate(vrm: Json, place: Json, key: str, automatic: str, count: int) -> None:
    """Say how the merged mesh shows in first person: as all `count` meshes did or, if they differ, without its head.

    A mesh that has no annotation is `automatic`.
    """
    if given := objects_at(object_at(vrm, "firstPerson"), "meshAnnotations"):
        flags = {own.get(key, automatic) for own in given}
        alike = len(flags) == 1 and len(given) >= count
        vrm["firstPerson"]["meshAnnotations"] = [{**place, key: flags.pop() if alike else automatic}]
