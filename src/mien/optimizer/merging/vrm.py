"""Renumbers what VRM 0 and VRM 1 say about meshes, morph targets, materials and images."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from mien.asset import Asset
from mien.asset.material import texture_image
from mien.asset.model import Json
from mien.optimizer.lod.normal_baking import add_texture
from mien.optimizer.merging.toon import material_properties


def expression_weights(asset: Asset) -> dict[tuple[int, int], frozenset[tuple[int, float]]]:
    """For each node and target number, the expressions that set it and their weights."""
    found = defaultdict(set)
    for number, (expression, key) in enumerate(_expressions(asset.document)):
        for bind in expression.get(key, []):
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
    for expression, key in _expressions(document):
        place = {"mesh": 0} if key == "binds" else {"node": node}
        binds = {
            targets[member]: {**bind, **place, "index": targets[member]}
            for bind in expression.pop(key, [])
            for member in _members(asset, bind)
            if member in targets
        }
        if key == "binds":
            expression |= {key: list(binds.values()), "materialValues": []}
        else:  # VRM 1 forbids empty lists
            expression.pop("materialColorBinds", None)
            expression.pop("textureTransformBinds", None)
            expression |= {key: list(binds.values())} if binds else {}
    if (old := extensions.get("VRM")) is not None:
        _annotate(old, {"mesh": 0}, "firstPersonFlag", "Auto")
        given = dict(enumerate(old.get("materialProperties", [])))
        pairs = zip(document["materials"], largest, strict=True)
        old["materialProperties"] = [
            material_properties(own, {} if k is None else given.get(k, {})) for own, k in pairs
        ]
        number = old.get("meta", {}).pop("texture", None)
        if number in range(len(asset.document.get("textures", []))) and (
            own := texture_image(asset, {"index": number})
        ):
            old["meta"]["texture"] = add_texture(document, images, own, "thumbnail")
    if (new := extensions.get("VRMC_vrm")) is not None:
        _annotate(new, {"node": node}, "type", "auto")
        if (number := new.get("meta", {}).pop("thumbnailImage", None)) in range(len(asset.images)):
            new["meta"]["thumbnailImage"] = len(images)
            document["images"].append({"name": "thumbnail"})
            images.append(asset.images[number])


def _expressions(document: Json) -> Iterator[tuple[Json, str]]:
    """Each expression, with the key of its list of morph targets."""
    extensions = document.get("extensions", {})
    for group in extensions.get("VRM", {}).get("blendShapeMaster", {}).get("blendShapeGroups", []):
        yield group, "binds"
    for kind in ("preset", "custom"):
        for expression in extensions.get("VRMC_vrm", {}).get("expressions", {}).get(kind, {}).values():
            yield expression, "morphTargetBinds"


def _members(asset: Asset, bind: Json) -> list[tuple[int, int]]:
    """The nodes and target number that a bind sets. VRM 0 names a mesh, and VRM 1 a node."""
    showing = [k for k, node in enumerate(asset.document["nodes"]) if node.get("mesh", -1) == bind.get("mesh")]
    return [(node, bind.get("index", -1)) for node in ([bind["node"]] if "node" in bind else showing)]


def _annotate(vrm: Json, place: Json, key: str, automatic: str) -> None:
    """Say how the merged mesh shows in first person: as all its parts did or, if they differ, without its head."""
    if flags := {own.get(key, automatic) for own in vrm.get("firstPerson", {}).get("meshAnnotations", [])}:
        vrm["firstPerson"]["meshAnnotations"] = [{**place, key: flags.pop() if len(flags) == 1 else automatic}]
