"""An FBX scene's skins and animations, in glTF's terms."""

from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset.formats.fbx.binding import bake, table, ufbx
from mien.asset.formats.fbx.shapes import channels_of
from mien.asset.model import Accessor, Json, check_finite

_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


def _clusters(mesh: Any) -> list[Any]:
    return list(mesh.skin_deformers[0].clusters) if len(mesh.skin_deformers) else []


def has_dual_quaternions(mesh: Any) -> bool:
    """Whether any of a mesh's points is skinned with dual quaternions, in whole or in part."""
    return any(
        skin.skinning_method == ufbx.SkinningMethod.DUAL_QUATERNION
        or (skin.skinning_method == ufbx.SkinningMethod.BLENDED_DQ_LINEAR and table(skin.dq_weights, dtype=float).any())
        for skin in mesh.skin_deformers
    )


def _joints(mesh: Any) -> tuple[list[Any], list[int]]:
    """The first cluster of each bone, and each cluster's place among those."""
    clusters = _clusters(mesh)
    firsts = {cluster.bone_node.typed_id: cluster for cluster in reversed(clusters)}
    bones = sorted(firsts)
    return [firsts[bone] for bone in bones], [bones.index(cluster.bone_node.typed_id) for cluster in clusters]


def skin_weights(mesh: Any) -> dict[str, Array]:
    """JOINTS_n and WEIGHTS_n for the control points. An unweighted point follows an extra joint after the bones."""
    joints, places = _joints(mesh)
    if not joints:
        return {}
    dense = np.zeros((mesh.num_vertices, len(joints) + 1), np.float32)
    for place, cluster in zip(places, _clusters(mesh), strict=True):
        points, weights = table(cluster.vertices), table(cluster.weights, dtype=float)
        np.add.at(dense[:, place], points[points < len(dense)], np.maximum(weights[points < len(dense)], 0))
    dense[~dense.any(axis=1), -1] = 1
    width = -(-int((dense > 0).sum(axis=1).max()) // 4) * 4
    dense = np.pad(dense, ((0, 0), (0, 3)))
    order = np.argsort(-dense, axis=1, kind="stable")[:, :width]
    weights = np.take_along_axis(dense, order, axis=1) / dense.sum(axis=1, keepdims=True)
    order = np.where(weights > 0, order, 0).astype(np.uint16)
    tables = {"JOINTS": order, "WEIGHTS": weights}
    return {f"{name}_{k}": values[:, 4 * k : 4 * k + 4] for k in range(width // 4) for name, values in tables.items()}


class Rig:
    """Collects the document's skins and animations, and the accessors that they need.

    `numbers` gives the glTF number of each node that is kept, and `drawn` lists the nodes whose meshes are.
    """

    def __init__(self, scene: Any, numbers: dict[int, int], drawn: list[Any]) -> None:
        self._scene, self._numbers = scene, numbers
        self._channels = {node.typed_id: channels_of(node.mesh) for node in drawn}
        self.skins: list[Json] = []
        self.accessors: dict[int, Accessor] = {}

    def _accessor(self, values: Array, bounded: bool = False) -> int:
        check_finite(values, "animations or bind matrices")
        values = np.ascontiguousarray(values, np.float32)
        bounds = {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()} if bounded else {}
        self.accessors[len(self.accessors)] = Accessor(values, {"type": _TYPES[values.shape[1]], **bounds})
        return len(self.accessors) - 1

    def bind(self, node: Any) -> Json:
        """Add the skin of a node's mesh, if it has one, and return the node's glTF properties for it."""
        clusters, _ = _joints(node.mesh)
        if not clusters:
            return {}
        joints = [cluster.bone_node.typed_id for cluster in clusters]
        binds = [np.c_[np.array(cluster.geometry_to_bone), (0, 0, 0, 1)] for cluster in clusters]
        if any(vertex.num_weights == 0 for vertex in node.mesh.skin_deformers[0].vertices):
            joints, binds = [*joints, node.typed_id], [*binds, np.eye(4)]
        joints = [self._numbers[joint] for joint in joints]
        self.skins.append({"joints": joints, "inverseBindMatrices": self._accessor(np.reshape(binds, (-1, 16)))})
        return {"skin": len(self.skins) - 1}

    def shapes(self, node: Any) -> Json:
        """The glTF mesh properties for a node's morph targets: their names and default weights."""
        channels = self._channels[node.typed_id]
        names = {"targetNames": [name for channel in channels for name in channel.names]}
        weights = [weight for channel in channels for weight in channel.weights(np.array([channel.value]))[0].tolist()]
        return {"extras": names, "weights": weights} if channels else {}

    def animations(self) -> list[Json]:
        """Each take, baked to linear keys."""
        animations = []
        for stack in self._scene.anim_stacks:
            baked = bake(self._scene, stack)
            tracks = (*self._node_tracks(baked), *self._shape_tracks(baked))
            samplers: list[Json] = []
            channels = []
            for node, path, times, values in tracks:
                times, firsts = np.unique(np.maximum(times, 0).astype(np.float32), return_index=True)
                keys = values[firsts].reshape(-1, 1) if path == "weights" else values[firsts]
                channels.append({"sampler": len(samplers), "target": {"node": self._numbers[node], "path": path}})
                samplers.append({"input": self._accessor(times[:, None], bounded=True), "output": self._accessor(keys)})
            animations += [{"name": stack.name, "channels": channels, "samplers": samplers}] if channels else []
        return animations

    def _node_tracks(self, baked: Any) -> list[tuple[int, str, Array, Array]]:
        return [
            (node.typed_id, path, *_keys(keys))
            for node in baked.nodes
            if node.typed_id in self._numbers
            for path in ("translation", "rotation", "scale")
            if len(keys := getattr(node, f"{path}_keys"))
        ]

    def _shape_tracks(self, baked: Any) -> list[tuple[int, str, Array, Array]]:
        curves = {
            element.element_id: _keys(prop.keys)
            for element in baked.elements
            for prop in element.props
            if prop.name == "DeformPercent" and len(prop.keys)
        }
        tracks = []
        for node, channels in self._channels.items():
            own = {c: (curves[c.id][0], curves[c.id][1][:, 0] / 100) for c in channels if c.id in curves}
            if own:
                times = np.unique(np.concatenate([np.r_[keys[0], c.bends(*keys)] for c, keys in own.items()]))
                weights = [c.weights(np.interp(times, *own.get(c, ([0], [c.value])))) for c in channels]
                tracks.append((node, "weights", times, np.hstack(weights)))
        return tracks


def _keys(keys: Any) -> tuple[Array, Array]:
    return np.array([key.time for key in keys]), np.array([key.value for key in keys])
