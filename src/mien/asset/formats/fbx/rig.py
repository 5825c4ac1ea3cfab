"""An FBX scene's skins, blend shapes and animations, in glTF's terms."""

from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset.formats.fbx.binding import bake, table
from mien.asset.model import Accessor, Json, check_finite
from mien.errors import warn

_TYPES = {1: "SCALAR", 3: "VEC3", 4: "VEC4", 16: "MAT4"}


def _channels(mesh: Any) -> list[Any]:
    return [channel for deformer in mesh.blend_deformers for channel in deformer.channels if channel.target_shape]


def _clusters(mesh: Any) -> list[Any]:
    return list(mesh.skin_deformers[0].clusters) if len(mesh.skin_deformers) else []


def blend_shapes(mesh: Any) -> list[dict[str, Array]]:
    """Each channel's full shape, as offsets to the mesh's control points."""
    shapes = []
    for channel in _channels(mesh):
        if len(channel.keyframes) > 1:
            warn(f"blend shape {channel.name!r} has in-betweens, which glTF cannot hold; its full shape is kept")
        shape, offsets = channel.target_shape, np.zeros((mesh.num_vertices, 3), np.float32)
        points = table(shape.offset_vertices)
        offsets[points[points < len(offsets)]] = table(shape.position_offsets, 3)[points < len(offsets)]
        shapes.append({"POSITION": offsets})
    return shapes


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
    """Collects the document's skins and animations, and the accessors that they need."""

    def __init__(self, scene: Any) -> None:
        self._scene = scene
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
        self.skins.append({"joints": joints, "inverseBindMatrices": self._accessor(np.reshape(binds, (-1, 16)))})
        return {"skin": len(self.skins) - 1}

    @staticmethod
    def shapes(node: Any) -> Json:
        """The glTF mesh properties for a node's morph targets: their names and default weights."""
        channels = _channels(node.mesh)
        names = {"targetNames": [channel.name for channel in channels]}
        return {"extras": names, "weights": [channel.weight for channel in channels]} if channels else {}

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
                channels.append({"sampler": len(samplers), "target": {"node": node, "path": path}})
                samplers.append({"input": self._accessor(times[:, None], bounded=True), "output": self._accessor(keys)})
            animations += [{"name": stack.name, "channels": channels, "samplers": samplers}] if channels else []
        return animations

    @staticmethod
    def _node_tracks(baked: Any) -> list[tuple[int, str, Array, Array]]:
        return [
            (node.typed_id, path, *_keys(keys))
            for node in baked.nodes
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
        for node in self._scene.nodes:
            channels = _channels(node.mesh) if node.mesh and node.mesh.num_triangles else []
            if own := [curves[channel.element_id][0] for channel in channels if channel.element_id in curves]:
                times = np.unique(np.concatenate(own))
                still = {c.element_id: (np.zeros(1), np.full((1, 1), 100 * c.weight)) for c in channels}
                pairs = [(still | curves)[channel.element_id] for channel in channels]
                weights = np.stack([np.interp(times, at, percent[:, 0]) / 100 for at, percent in pairs], axis=1)
                tracks.append((node.typed_id, "weights", times, weights))
        return tracks


def _keys(keys: Any) -> tuple[Array, Array]:
    return np.array([key.time for key in keys]), np.array([key.value for key in keys])
