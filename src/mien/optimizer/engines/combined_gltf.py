"""Puts all the levels of an asset into one glTF scene, with one skeleton, one set of clips and each image once.

A further level's meshes get nodes of their own, beside the source's and with `_LOD1`, `_LOD2` and so on after the name.
Every mesh and its node say in `extras` which level they belong to, and when that level is to be shown.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace

from mien.asset import Asset
from mien.asset.material import texture_references
from mien.asset.model import Accessor, Json


def combined(levels: Sequence[Asset], facts: Sequence[Json]) -> Asset:
    """`levels[0]` is the source, and the others have its nodes. `facts` has the `extras` for each level."""
    scene = _Scene(levels[0], facts[0])
    for number in range(1, len(levels)):
        scene.add(levels[number], number, facts[number])
    return scene.asset()


def _number_of(entries: list[Json], entry: Json) -> int:
    """The number of an entry in one of the document's lists. It is appended unless the list has an equal one."""
    if entry not in entries:
        entries.append(entry)
    return entries.index(entry)


def _marked(entry: Json, facts: Json) -> Json:
    extras = entry.get("extras")
    return {**entry, "extras": {**(extras if isinstance(extras, dict) else {}), **facts}}


class _Scene:
    def __init__(self, source: Asset, facts: Json) -> None:
        self._source, self._document = source, copy.deepcopy(source.document)
        self._parts, self._images, self._accessors = list(source.parts), list(source.images), dict(source.accessors)
        for key in ("images", "samplers", "textures", "materials", "skins"):
            self._document.setdefault(key, [])
        nodes, meshes = self._document["nodes"], self._document["meshes"]
        for number in {node for _, node in source.instances()}:
            nodes[number] = _marked(nodes[number], facts)
            meshes[nodes[number]["mesh"]] = _marked(meshes[nodes[number]["mesh"]], facts)

    def asset(self) -> Asset:
        return replace(
            self._source, parts=tuple(self._parts), document=self._document, images=tuple(self._images),
            accessors=self._accessors,
        )  # fmt: skip

    def add(self, level: Asset, number: int, facts: Json) -> None:
        shown = dict.fromkeys(node for _, node in level.instances())
        parents = level.parents()
        copies = {node: self._node(level, node, parents.get(node), f"_LOD{number}", facts) for node in shown}
        self._channels(level, copies)
        for key in ("extensionsUsed", "extensionsRequired"):
            self._document[key] = list(dict.fromkeys([*self._document.get(key, []), *level.document.get(key, [])]))

    def _node(self, level: Asset, number: int, parent: int | None, suffix: str, facts: Json) -> int:
        """Add a sibling of the node, with the level's mesh. Lights, cameras and children stay with the source's."""
        given, nodes, meshes = level.document["nodes"][number], self._document["nodes"], self._document["meshes"]
        node = {key: given[key] for key in ("translation", "rotation", "scale", "matrix", "weights") if key in given}
        node |= {"name": f"{given.get('name') or f'mesh{number}'}{suffix}", "mesh": len(meshes), "extras": facts}
        if "skin" in given:
            node["skin"] = self._skin(level, level.document["skins"][given["skin"]])
        mesh = level.document["meshes"][given["mesh"]]
        meshes.append(_marked({**mesh, "name": node["name"], "primitives": []}, facts))
        self._parts += [
            replace(part, mesh=node["mesh"], material=self._material(level, part.material))
            for part in level.parts
            if part.mesh == given["mesh"]
        ]
        if parent is not None:
            nodes[parent].setdefault("children", []).append(len(nodes))
        elif scenes := self._document.get("scenes"):
            scenes[self._document.get("scene", 0)].setdefault("nodes", []).append(len(nodes))
        nodes.append(node)
        return len(nodes) - 1

    def _accessor(self, level: Asset, number: int) -> int:
        accessor: Accessor = level.accessors[number]
        if self._accessors.get(number) is accessor:
            return number
        self._accessors[new := max(self._accessors, default=-1) + 1] = accessor
        return new

    def _skin(self, level: Asset, skin: Json) -> int:
        if "inverseBindMatrices" in skin:
            skin = {**skin, "inverseBindMatrices": self._accessor(level, skin["inverseBindMatrices"])}
        return _number_of(self._document["skins"], skin)

    def _material(self, level: Asset, number: int | None) -> int | None:
        if number is None:
            return None
        material = copy.deepcopy(level.document["materials"][number])
        for info in texture_references(material):
            info["index"] = self._texture(level, level.document["textures"][info["index"]])
        return _number_of(self._document["materials"], material)

    def _texture(self, level: Asset, given: Json) -> int:
        texture = copy.deepcopy(given)
        if "sampler" in texture:
            texture["sampler"] = _number_of(self._document["samplers"], level.document["samplers"][texture["sampler"]])
        for entry in (texture, *texture.get("extensions", {}).values()):
            if "source" in entry:
                if (image := level.images[entry["source"]]) not in self._images:
                    self._images.append(image)
                    self._document["images"].append(level.document["images"][entry["source"]])
                entry["source"] = self._images.index(image)
        return _number_of(self._document["textures"], texture)

    def _channels(self, level: Asset, copies: dict[int, int]) -> None:
        """Make each clip move the new nodes, and set their morph weights, as it does the level's own."""
        remaining = list(self._document.get("animations", []))
        for theirs in level.document.get("animations", []):
            # A merged level may have lost a clip, and names may repeat, so the next clip of that name is taken.
            while remaining and remaining[0].get("name") != theirs.get("name"):
                remaining.pop(0)
            clip = remaining.pop(0)
            for channel in theirs["channels"]:
                if channel["target"].get("node") in copies:
                    sampler = theirs["samplers"][channel["sampler"]]
                    sampler = sampler | {end: self._accessor(level, sampler[end]) for end in ("input", "output")}
                    target = {**channel["target"], "node": copies[channel["target"]["node"]]}
                    clip["channels"].append({"sampler": _number_of(clip["samplers"], sampler), "target": target})
