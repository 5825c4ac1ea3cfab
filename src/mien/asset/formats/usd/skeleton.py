"""One UsdSkel skeleton for all the skins of all levels, and the binding of parts to it.

In glTF each skin has its own inverse bind matrices. In UsdSkel a joint has one bind transform, so each part is moved
into the skeleton's bind pose. Where two skins disagree about a joint by more than such a move, the joint gets a child
in the same place, which holds the second bind transform.

A uniform scale, such as an armature's 100, is taken out of the joints and put into their translations and the meshes.
Blender's bones cannot rest with a scale, and UsdSkel animates scales with only 16 bits.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset.formats.usd.names import Names, as_text, define
from mien.asset.model import Asset, Part
from mien.asset.pose import influences, local_matrices, world_matrices
from mien.asset.rig import ancestors, node_name

_SAME_BIND = 1e-5  # as a share of the skeleton's reach


class Binding(NamedTuple):
    matrix: Array  # (4, 4) from the part's coordinates to the bind pose
    joints: Array  # (V, K) in the skeleton, or (1, 1) for a part that follows one joint
    weights: Array


class Skeleton:
    """Its joints are the asset's nodes, less those that only show a skinned mesh."""

    def __init__(self, levels: Sequence[Asset]) -> None:
        self.asset = max(levels, key=lambda level: len(level.document["nodes"]))  # a merged level may have one more
        self.paths: list[str] = []
        self._parents, self._worlds = self.asset.parents(), world_matrices(self.asset)
        sizes = np.cbrt(np.abs(np.linalg.det(self._worlds[:, :3, :3])))
        self._sizes = np.where(sizes > 0, sizes, 1)
        self._above = np.array([self._sizes[self._parents[k]] if k in self._parents else 1 for k in range(len(sizes))])
        self._locals = _scaling(self._above) @ local_matrices(self.asset.document["nodes"]) @ _scaling(1 / self._sizes)
        self._tolerance = _SAME_BIND * max(1, np.abs(self._worlds[:, :3, 3]).max())
        self._names = Names()
        self._nodes: list[int] = []  # each joint's node
        self._joints: dict[int, list[int]] = {}  # each node's joint, and then those for its further bind transforms
        self._binds: dict[int, Array] = {}
        for node, entry in enumerate(levels[0].document["nodes"]):
            if "skin" not in entry:
                self.joint(node)
        for index, node in levels[0].instances():  # the source's skins set the bind pose, before any rigid part
            if _is_skinned(levels[0], part := levels[0].parts[index], node):
                self.binding(levels[0], part, node)

    def factors(self, path: str) -> Array:
        """(nodes,) what turns a node's "translation", "rotation" or "scale" into its joint's."""
        return {"translation": self._above, "scale": self._above / self._sizes}.get(path, np.ones(len(self._sizes)))

    def joint(self, node: int) -> int:
        """The number of a node's joint. It is added if need be, after its ancestors."""
        if node not in self._joints:
            for own in reversed([node, *ancestors(self._parents, node)]):
                if own not in self._joints:
                    self._add(own, self._parents.get(own))
        return self._joints[node][0]

    def _add(self, node: int, parent: int | None) -> int:
        above = "" if parent is None else self.paths[self._joints[parent][0]] + "/"
        self._joints.setdefault(node, []).append(len(self.paths))
        self._nodes.append(node)
        self.paths.append(above + self._names.new(node_name(self.asset, node), "joint"))
        return len(self.paths) - 1

    def _bind(self, joint: int) -> Array:
        """A joint's bind transform. Where no skin has set one, the joint is at rest under its parent."""
        if joint not in self._binds:
            bind = np.eye(4)
            for node in (self._nodes[joint], *ancestors(self._parents, self._nodes[joint])):
                if (known := self._binds.get(self.joint(node))) is not None:
                    bind = known @ bind
                    break
                bind = self._locals[node] @ bind
            self._binds[joint] = bind if np.linalg.det(bind) else np.eye(4)
        return self._binds[joint]

    def _bound_at(self, node: int, bind: Array, *, is_used: bool) -> int:
        """The joint that follows `node` from this bind transform."""
        first = self.joint(node)
        if not np.linalg.det(bind):
            return first
        self._binds.setdefault(first, bind)
        for joint in self._joints[node]:
            if not is_used or np.abs(self._binds[joint] @ np.linalg.inv(bind) - np.eye(4)).max() <= self._tolerance:
                return joint
        self._binds[joint := self._add(node, node)] = bind
        return joint

    def binding(self, level: Asset, part: Part, node: int) -> Binding:
        """How a part that `node` shows follows the skeleton."""
        if not _is_skinned(level, part, node):
            joint = self.joint(node)
            return Binding(self._bind(joint) @ _scaling(self._sizes[node]), np.array([[joint]]), np.ones((1, 1)))
        skin = level.document["skins"][level.document["nodes"][node]["skin"]]
        nodes, (joints, weights) = skin["joints"], influences(part)
        inverses = np.tile(np.eye(4), (len(nodes), 1, 1))
        if "inverseBindMatrices" in skin:
            inverses[:] = (
                level.accessors[skin["inverseBindMatrices"]].values[: len(nodes)].reshape(-1, 4, 4).swapaxes(1, 2)
            )
        used, numbers = set(np.unique(joints).tolist()), [self.joint(own) for own in nodes]
        inverses = _scaling(self._sizes[nodes]) @ inverses
        known = [k for k in used if numbers[k] in self._binds]
        anchor = min(known or np.flatnonzero(np.linalg.det(inverses)).tolist() or used, key=numbers.__getitem__)
        matrix = self._bind(numbers[anchor]) @ inverses[anchor]
        binds = matrix @ np.linalg.pinv(inverses)
        binds[:, 3] = 0, 0, 0, 1
        chosen = [self._bound_at(own, binds[k], is_used=k in used) for k, own in enumerate(nodes)]
        return Binding(matrix, np.take(chosen, joints), weights)

    def write(self, root: Any) -> Any:
        """Add the Skeleton prim, once every part has been bound."""
        from pxr import UsdSkel, Vt

        count = len(self.paths)
        is_first = np.array([self._joints[node][0] == joint for joint, node in enumerate(self._nodes)])
        rests = np.where(is_first[:, None, None], self._locals[self._nodes], np.eye(4))
        binds = np.array([self._bind(joint) for joint in range(count)])
        names = [as_text(node_name(self.asset, node)) for node in self._nodes]
        names = [
            name if name and names.index(name) == joint else self.paths[joint].rpartition("/")[2]
            for joint, name in enumerate(names)
        ]
        skeleton = UsdSkel.Skeleton(define(root, "Skeleton", "Skeleton"))
        skeleton.CreateJointsAttr(self.paths)
        skeleton.CreateJointNamesAttr(names)
        # USD multiplies row vectors, so its matrices are the transposes of ours.
        skeleton.CreateRestTransformsAttr(Vt.Matrix4dArray.FromNumpy(rests.swapaxes(1, 2).copy()))
        skeleton.CreateBindTransformsAttr(Vt.Matrix4dArray.FromNumpy(binds.swapaxes(1, 2).copy()))
        return skeleton.GetPrim()


def _is_skinned(level: Asset, part: Part, node: int) -> bool:
    return "skin" in level.document["nodes"][node] and "JOINTS_0" in part.attributes


def _scaling(factors: Array) -> Array:
    """(..., 4, 4) matrices that scale uniformly."""
    return np.eye(4) * np.asarray(factors)[..., None, None] ** np.array([1, 1, 1, 0])
