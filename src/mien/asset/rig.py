"""What a rig says about its figure: which joints there are, what follows them, and how they bend."""

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset.model import Asset
from mien.asset.pose import default_weights, influences, local_matrices, move_vectors, placement, world_matrices
from mien.geometry.measure import normalised

BEND = np.radians(14)


def node_name(asset: Asset, node: int) -> str:
    return str(asset.document["nodes"][node].get("name", ""))


def joints_of(asset: Asset) -> list[int]:
    """The nodes of every skin, and then those that an animation turns."""
    document = asset.document
    skinned = [joint for skin in document.get("skins", []) for joint in skin["joints"]]
    targets = [channel["target"] for clip in document.get("animations", []) for channel in clip["channels"]]
    turned = [target["node"] for target in targets if target["path"] == "rotation" and "node" in target]
    return list(dict.fromkeys(skinned + turned))


def humanoid_bones(asset: Asset) -> dict[str, int]:
    """The node of each bone in a VRM's humanoid map. VRM 1.0 has an object there, and VRM 0 a list."""
    extensions, count = asset.document.get("extensions", {}), len(asset.document["nodes"])
    try:
        bones = (extensions.get("VRMC_vrm") or extensions["VRM"])["humanoid"]["humanBones"]
        pairs = bones.items() if isinstance(bones, dict) else ((bone["bone"], bone) for bone in bones)
        return {name: int(bone["node"]) for name, bone in pairs if bone.get("node") in range(count)}
    except (AttributeError, KeyError, TypeError):
        return {}


def nodes_named(asset: Asset, *words: str) -> list[int]:
    """The nodes that have one of the words in their name, as in `LeftHand`, `hand.l` or `Bip01 L Hand`."""
    split = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])").findall
    nodes = range(len(asset.document["nodes"]))
    return [node for node in nodes if set(words) & set(map(str.lower, split(node_name(asset, node))))]


def ancestors(parents: Mapping[int, int], node: int) -> Iterator[int]:
    while node in parents:
        yield (node := parents[node])


def subtree(asset: Asset, root: int) -> list[int]:
    """A node and all that hangs from it."""
    nodes = [root]
    for node in nodes:
        nodes += asset.document["nodes"][node].get("children", [])
    return nodes


def carriers(asset: Asset) -> Array:
    """(V,) the node that each vertex of the flattened asset mostly follows: its strongest joint, or its mesh's node."""
    result = []
    for index, node in asset.instances():
        part, skin = asset.parts[index], asset.document["nodes"][node].get("skin")
        if skin is None or "JOINTS_0" not in part.attributes:
            result.append(np.full(len(part.positions), node))
        else:
            joints, weights = influences(part)
            strongest = joints[np.arange(len(joints)), weights.argmax(axis=1)]
            result.append(np.take(asset.document["skins"][skin]["joints"], strongest))
    return np.concatenate(result)


def bends(asset: Asset) -> dict[int, Array]:
    """A test pose: for each joint below another, a rotation by `BEND`, as a rotation vector in world coordinates.

    The axis is random, but seeded by the joint's name, so every version of a figure gets the same one.
    """
    joints, parents, turns = joints_of(asset), asset.parents(), {}
    known = set(joints)
    for number, joint in enumerate(joints):
        if not known.isdisjoint(ancestors(parents, joint)):
            seed = zlib.crc32((node_name(asset, joint) or str(number)).encode(errors="replace"))
            turns[joint] = BEND * normalised(np.random.default_rng(seed).normal(size=(1, 3)))[0]
    return turns


def same_joints(source: Asset, other: Asset) -> dict[int, int] | None:
    """Each of the source's joints in another version of it, by name or else by order. None if the rigs differ."""
    ours, theirs = joints_of(source), joints_of(other)
    names = [node_name(other, node) for node in range(len(other.document["nodes"]))]
    if theirs == ours and all(names[joint] == node_name(source, joint) for joint in ours):
        return dict(zip(ours, theirs, strict=True))
    by_name = {name: node for node, name in enumerate(names)} | {names[joint]: joint for joint in theirs}
    wanted = Counter(node_name(source, joint) for joint in ours)
    if theirs and all(name in by_name and count == 1 for name, count in wanted.items()):
        return {joint: by_name[node_name(source, joint)] for joint in ours}
    if len(theirs) != len(ours):
        return None
    places, own = world_matrices(source)[ours, :3, 3], world_matrices(other)[theirs, :3, 3]
    alike = np.abs(places - own).max(initial=0) <= 0.01 * np.ptp(places, axis=0).max()
    return dict(zip(ours, theirs, strict=True)) if alike else None


def bent(asset: Asset, turns: Mapping[int, Array]) -> Asset:
    """A copy of the asset with these nodes rotated.

    Each rotation vector is in the world coordinates of the rest pose.
    """
    if not turns:
        return asset
    nodes, worlds = list(asset.document["nodes"]), world_matrices(asset)
    matrices, chosen, vectors = local_matrices(nodes), list(turns), np.array(list(turns.values()))
    axes = normalised(move_vectors(np.linalg.pinv(worlds[chosen, :3, :3]), vectors))
    rotations = Rotation.from_rotvec(axes * np.linalg.norm(vectors, axis=1, keepdims=True)).as_matrix()
    matrices[chosen, :3, :3] = matrices[chosen, :3, :3] @ rotations
    for node in chosen:
        nodes[node] = {**nodes[node], "matrix": matrices[node].T.ravel().tolist()}
    return replace(asset, document={**asset.document, "nodes": nodes})


def target_offsets(asset: Asset, vertices: Array) -> Iterator[tuple[str, Array]]:
    """Each morph target's name, and how far it moves these `vertices` of the flattened asset when fully on."""
    worlds, first = world_matrices(asset), 0
    moves: dict[str, list[tuple[Array, Array, Array, Array, float]]] = {}
    for index, node in asset.instances():
        part = asset.parts[index]
        rows = np.flatnonzero((vertices >= first) & (vertices < first + len(part.positions)))
        own, first = vertices[rows] - first, first + len(part.positions)
        if not (part.targets and len(rows)):
            continue
        linear = placement(asset, part, node, worlds)[:, :3, :3]
        linear = linear[own] if len(linear) > 1 else linear
        defaults = default_weights(asset, part, node)
        for name, target, default in zip(asset.target_names(part), part.targets, defaults, strict=True):
            if "POSITION" in target and target["POSITION"].any():
                moves.setdefault(name, []).append((rows, own, linear, target["POSITION"], 1 - default))
    for name, pieces in moves.items():
        offsets = np.zeros((len(vertices), 3))
        for rows, own, linear, given, weight in pieces:
            offsets[rows] = weight * move_vectors(linear, given[own])
        yield name, offsets
