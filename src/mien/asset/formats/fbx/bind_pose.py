"""One bind pose for all the skins of a file.

glTF has only each skin's inverse bind matrices, in its meshes' own coordinates. FBX has the place in the world of each
joint and each mesh at binding, and importers take a joint to have one such place, whichever mesh it moves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset.formats.fbx.document import Document
from mien.asset.formats.fbx.hierarchy import Hierarchy
from mien.asset.formats.fbx.records import Long, Record, fields
from mien.asset.model import Asset
from mien.asset.rig import ancestors


class Binding(NamedTuple):
    to_world: Array  # (4, 4) from the asset's vertices to the file's world, at binding
    joints: Sequence[int] = ()  # nodes
    links: Sequence[Array] = ()  # (4, 4) the place of each joint at binding


class BindPose:
    def __init__(self, document: Document, hierarchy: Hierarchy) -> None:
        self._document, self._hierarchy = document, hierarchy
        self._links: dict[int, Array] = {}
        self._meshes: dict[Long, Array] = {}

    def of_skin(self, asset: Asset, node: int) -> Binding:
        """Bind a node's skin where its joints are bound already, or else where the node stands."""
        hierarchy, skin = self._hierarchy, asset.document["skins"][asset.document["nodes"][node]["skin"]]
        joints = skin["joints"]
        to_joints = np.array([hierarchy.scaling(joint) for joint in joints])
        if "inverseBindMatrices" in skin:
            stored = asset.accessors[skin["inverseBindMatrices"]].values[: len(joints)]
            to_joints = to_joints @ stored.reshape(-1, 4, 4).transpose(0, 2, 1)
        first = next((k for k, joint in enumerate(joints) if joint in self._links), 0)
        to_world = self._link(joints[first]) @ to_joints[first]
        if joints[first] not in self._links:
            # A quantised file scales its vertices in the bind matrices, and then the node's place says nothing.
            standing = hierarchy.world(node) @ hierarchy.scaling(node)
            if np.isclose(np.linalg.det(standing), np.linalg.det(to_world), rtol=1e-2, atol=0):
                to_world = standing
        links = list(to_world @ np.linalg.pinv(to_joints))
        self._links = dict(zip(joints, links, strict=True)) | self._links
        return Binding(to_world, joints, links)

    def of_rigid(self, node: int) -> Binding:
        """Bind a node's mesh wholly to what moves it, if anything does. Call this after `of_skin`."""
        hierarchy, carrier = self._hierarchy, self._hierarchy.carrier(node)
        to_carrier = hierarchy.world(node, below=carrier) @ hierarchy.scaling(node)
        if carrier is None:
            return Binding(to_carrier)
        link = self._links.setdefault(carrier, self._link(carrier))
        return Binding(link @ to_carrier, [carrier], [link])

    def _link(self, node: int) -> Array:
        """A node's place at binding. One that no skin binds keeps its place in its parent."""
        if node in self._links:
            return self._links[node]
        bound = next((own for own in ancestors(self._hierarchy.parents, node) if own in self._links), None)
        link = (np.eye(4) if bound is None else self._links[bound]) @ self._hierarchy.world(node, below=bound)
        return link if np.linalg.det(link) else np.eye(4)  # a node may be scaled to nothing until a clip shows it

    def add_skin(
        self, geometry: Long, model: Long, world: Array, binding: Binding, influences: Sequence[Array]
    ) -> None:
        """Skin the mesh of a model that stands at `world`. `influences` are its points' (V, K) joints and weights."""
        document, (joints, weights) = self._document, influences
        skin = document.add("Deformer", "", "Skin", fields(Version=101, Link_DeformAcuracy=50.0))
        document.connect(skin, geometry)
        self._meshes[model] = world
        for number, (joint, link) in enumerate(zip(binding.joints, binding.links, strict=True)):
            own = np.where(joints == number, weights, 0).sum(axis=1)
            points = np.flatnonzero(own > 0).astype(np.int32)
            records = [*fields(Version=100), Record("UserData", ["", ""])]
            records += fields(Indexes=points, Weights=own[points]) if len(points) else []
            records += fields(Transform=(np.linalg.pinv(link) @ world).T, TransformLink=link.T)
            cluster = document.add("Deformer", self._hierarchy.name(joint), "Cluster", records, label="SubDeformer")
            document.connect(cluster, skin)
            document.connect(self._hierarchy.models[joint], cluster)

    def write(self) -> None:
        """Add the pose. Autodesk's SDK wants the joints' ancestors in it too."""
        models, parents = self._hierarchy.models, self._hierarchy.parents
        nodes = {own for joint in self._links for own in (joint, *ancestors(parents, joint))}
        places = {models[node]: self._link(node) for node in sorted(nodes) if node in models} | self._meshes
        if places:
            entries = [Record("PoseNode", children=fields(Node=own, Matrix=place.T)) for own, place in places.items()]
            header = fields(Type="BindPose", Version=100, NbPoseNodes=len(entries))
            self._document.add("Pose", "BindPose", "BindPose", [*header, *entries])
