"""An asset's nodes as FBX models, in centimetres."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset.formats.fbx.document import ROOT, Document, Names, animatable, fixed, properties
from mien.asset.formats.fbx.euler import euler_angles
from mien.asset.formats.fbx.records import Long, Record, fields
from mien.asset.keyframes import rest_transforms
from mien.asset.model import Asset, Json
from mien.asset.pose import local_matrices
from mien.asset.rig import ancestors

CENTIMETRES = 100.0  # in a metre. Unreal takes a file's numbers as centimetres unless it is told to convert them.
PROPERTIES = {"translation": "Lcl Translation", "rotation": "Lcl Rotation", "scale": "Lcl Scaling"}
_INHERIT_AS_MATRICES = 1


class Place(NamedTuple):
    """A node's transform in its parent."""

    translation: Array = np.zeros(3)
    rotation: Array = np.array([0.0, 0, 0, 1])
    scale: Array = np.ones(3)

    def as_node(self) -> Json:
        return self._asdict()


def add_model(document: Document, name: str, kind: str, parent: Long, place: Place | None = None) -> Long:
    """Add a node of a `kind` such as "Mesh". A "Null" or a "LimbNode" gets its attribute too."""
    translation, rotation, scale = place or Place()
    values = translation, euler_angles(Rotation.from_quat(rotation))[0], scale
    own = properties(
        fixed("InheritType", "enum", _INHERIT_AS_MATRICES),
        fixed("DefaultAttributeIndex", "int", 0),
        *(animatable(key, key, *value) for key, value in zip(PROPERTIES.values(), values, strict=True)),
    )
    model = document.add("Model", name, kind, [*fields(Version=232), own, *fields(Shading=True, Culling="CullingOff")])
    document.connect(model, parent)
    if flags := {"Null": "Null", "LimbNode": "Skeleton"}.get(kind):
        document.connect(document.add("NodeAttribute", name, kind, [Record("TypeFlags", [flags])]), model)
    return model


class Hierarchy:
    """The nodes that all levels of an asset share.

    An FBX file's own root has no name, and reading one puts the file's units and axes there. Such a root is folded into
    the nodes below it, so that a trip through FBX adds no node. In any other asset the joints' sizes are folded into
    what hangs from them, since a bone in Blender has no scale at rest.
    """

    def __init__(self, levels: Sequence[Asset]) -> None:
        source = levels[0].document
        self.nodes: list[Json] = list(source["nodes"])
        self.parents = levels[0].parents()
        places: list[Place] = []
        for level in levels:
            rest = rest_transforms(level)
            places += list(map(Place, rest["translation"], rest["rotation"], rest["scale"]))[len(places) :]
            self.nodes += level.document["nodes"][len(self.nodes) :]
        targets = [channel["target"] for clip in source.get("animations", []) for channel in clip["channels"]]
        self.animated = {own["node"] for own in targets if own["path"] in PROPERTIES and "node" in own}
        self.joints = {node for own in levels for skin in own.document.get("skins", []) for node in skin["joints"]}
        self.names = Names()
        self.models: dict[int, Long] = {}

        self._sheared = not np.allclose(_matrices(places), local_matrices(self.nodes), rtol=1e-4, atol=1e-4)
        roots = [node for node in range(len(source["nodes"])) if node not in self.parents]
        self._root = roots[0] if len(roots) == 1 and self._only_converts(roots[0], places[roots[0]]) else None
        root = Place() if self._root is None else places[self._root]
        self._turn = Rotation.from_quat(root.rotation)
        folded = self.joints if self._root is None else {self._root}
        self._sizes = {node: float(np.cbrt(abs(places[node].scale.prod()))) or 1.0 for node in folded}
        self.places = [
            Place(*(self.converted(node, *pair) for pair in place.as_node().items()))
            for node, place in enumerate(places)
        ]
        if self._root is not None:
            self.places[self._root] = Place()
        self.locals = _matrices(self.places)

    def _only_converts(self, node: int, place: Place) -> bool:
        bare = not self.nodes[node].get("name") and "mesh" not in self.nodes[node]
        uniform = place.scale[0] > 0 and np.allclose(place.scale, place.scale[0], atol=0)
        return bool(bare and uniform and not place.translation.any() and node not in self.joints | self.animated)

    def scaling(self, node: int) -> Array:
        """(4, 4) from a node's coordinates in the asset to those in the file."""
        unit = self._unit(node, *ancestors(self.parents, node))
        return np.diag([unit, unit, unit, 1])

    def _unit(self, *nodes: int) -> float:
        return CENTIMETRES * math.prod(self._sizes.get(node, 1) for node in nodes)

    def converted(self, node: int, path: str, values: Array) -> Array:
        """A node's translations, quaternions or scales, as the file holds them."""
        turn = self._turn if self.parents.get(node, -1) == self._root else None
        if path == "translation":
            return (values if turn is None else turn.apply(values)) * self._unit(*ancestors(self.parents, node))
        if path == "scale":
            return values / self._sizes.get(node, 1)
        return values if turn is None else (turn * Rotation.from_quat(values)).as_quat()

    def world(self, node: int, below: int | None = None) -> Array:
        """(4, 4) from a node's coordinates to the world's, or to those of the node `below` which it hangs."""
        matrix = np.eye(4)
        for above in (node, *ancestors(self.parents, node)):
            if above == below:
                break
            matrix = self.locals[above] @ matrix
        return matrix

    def carrier(self, node: int) -> int | None:
        """The nearest of a node and its ancestors that is a joint or is animated."""
        line = (node, *ancestors(self.parents, node))
        return next((own for own in line if own in self.joints or own in self.animated), None)

    def name(self, node: int) -> str:
        return str(self.nodes[node].get("name") or f"node{node}")

    def write(self, document: Document, meshes: set[int], replaced: set[int]) -> None:
        """Add the models. The nodes in `meshes` will hold one; those in `replaced` are left out unless needed."""
        lines = {node: list(ancestors(self.parents, node)) for node in range(len(self.nodes))}
        needed = self.joints | self.animated | set(self.parents.values())
        kept = [node for node in lines if node != self._root and (node in needed or node not in replaced)]
        names = {node: self.names(self.name(node)) for node in sorted(kept, key=lambda own: own not in self.joints)}
        above_joints = {above for joint in self.joints for above in lines[joint]}
        for node in sorted(kept, key=lambda own: len(lines[own])):
            is_tip = node not in above_joints and "mesh" not in self.nodes[node] and self.joints & set(lines[node])
            kind = "Mesh" if node in meshes else "LimbNode" if node in self.joints or is_tip else "Null"
            parent = self.models.get(self.parents.get(node, -1), ROOT)
            self.models[node] = add_model(document, names[node], kind, parent, self.places[node])
        if self._sheared:
            document.lose("the shear of nodes")


def _matrices(places: Sequence[Place]) -> Array:
    return local_matrices([place.as_node() for place in places])
