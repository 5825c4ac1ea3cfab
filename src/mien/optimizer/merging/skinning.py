"""Joins skinned, rigid and static parts in one skin, without the joints that move them by less than a pixel."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mien.arrays import Array
from mien.asset import Asset, Surface, rig
from mien.asset.pose import influences, local_matrices, world_matrices
from mien.geometry.measure import lengths
from mien.optimizer.merging.channels import curves_of

TURN = 1.0  # how far a joint is taken to move a point, over their distance; this is a turn of 60°


@dataclass(frozen=True, eq=False)
class Skin:
    joints: list[int]  # nodes; none if nothing can move
    binds: Array  # (J, 4, 4) inverse bind matrices
    attributes: dict[str, Array]  # `JOINTS_0`, `WEIGHTS_0`, ... for the vertices of the surface
    from_world: Array  # (V, 4, 4) from the rest pose to the merged mesh's coordinates


def joined_skin(asset: Asset, surface: Surface, pixel: float, hidden: Collection[int]) -> Skin:
    """`surface` is the asset at rest, and `pixel` is a length in its units. `hidden` nodes count as joints."""
    worlds, parents, count = world_matrices(asset), asset.parents(), len(surface.positions)
    slides = _slides(asset, worlds)
    movable = {*rig.joints_of(asset), *rig.humanoid_bones(asset).values(), *slides, *hidden}
    if not movable:
        return Skin([], np.zeros((0, 4, 4)), {}, np.broadcast_to(np.eye(4), (count, 4, 4)))
    weights = _weights(asset, surface, movable)
    lines = {node: [node, *rig.ancestors(parents, node)] for node in range(len(worlds))}
    below = (weights @ _links(lines, len(worlds))).tocsc()  # how much of each vertex follows each node
    candidates, kept = movable | set(weights.indices.tolist()), set()
    for node in candidates:
        own = slice(*below.indptr[node : node + 2])
        shift, growth = slides.get(node, (0, 0))
        moves = max(TURN, growth) * lengths(surface.positions[below.indices[own]] - worlds[node, :3, 3]) + shift
        if len(moves) and ((below.data[own] * moves).max() >= pixel or candidates.isdisjoint(lines[node][1:])):
            kept.add(node)
    joints = sorted(kept)
    heirs = {node: [joints.index(own) for own in line if own in kept][:1] for node, line in lines.items()}
    weights = weights @ _links(heirs, len(worlds))[:, : len(joints)]
    binds = _binds(asset, worlds, joints)
    placed = (weights @ (worlds[joints] @ binds).reshape(-1, 16)).reshape(-1, 4, 4)
    return Skin(joints, binds, _attributes(weights), np.linalg.pinv(placed))


def _links(targets: Mapping[int, list[int]], count: int) -> sparse.csr_array:
    """A square matrix with a 1 from each node to each of its targets."""
    rows, columns = np.array([(node, other) for node, own in targets.items() for other in own]).T
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), (count, count))


def _slides(asset: Asset, worlds: Array) -> dict[int, tuple[float, float]]:
    """For each animated node, how far the clips shift it in the world, and by what share they change its size."""
    nodes, parents = asset.document["nodes"], asset.parents()
    rests, slides = local_matrices(nodes), dict[int, tuple[float, float]]()
    for _, node, path, curve in curves_of(asset, "translation", "rotation", "scale"):
        shift, growth = slides.get(node, (0, 0))
        if path == "translation":
            above = worlds[parents[node], :3, :3] if node in parents else np.eye(3)
            shift = max(shift, lengths((curve.values - rests[node, :3, 3]) @ above.T).max())
        elif path == "scale":
            growth = max(growth, np.abs(curve.values / nodes[node].get("scale", 1) - 1).max())
        slides[node] = shift, growth
    return slides


def _weights(asset: Asset, surface: Surface, movable: Collection[int]) -> sparse.csr_array:
    """(V, nodes) skin weights. A part without a skin follows the nearest node that can move, or else a still root."""
    nodes, parents, rows = asset.document["nodes"], asset.parents(), []
    roots = (root for node in sorted(movable) for root in rig.ancestors(parents, node) if root not in parents)
    still = [root for root in roots if root not in movable][:1]
    for piece, (index, node) in enumerate(asset.instances()):
        part = asset.parts[index]
        if "skin" in nodes[node] and "JOINTS_0" in part.attributes:
            joints, shares = influences(part)
            joints = np.take(asset.document["skins"][nodes[node]["skin"]]["joints"], joints)
        else:
            line = [node, *rig.ancestors(parents, node)]
            carrier = next(iter([own for own in line if own in movable] or still), line[-1])
            joints, shares = np.full((len(part.positions), 1), carrier), np.ones((len(part.positions), 1))
        vertices, slots = np.nonzero(shares > 0)
        rows.append((shares[vertices, slots], vertices + surface.starts[piece], joints[vertices, slots]))
    shares, vertices, joints = map(np.concatenate, zip(*rows, strict=True))
    return sparse.csr_array((shares, (vertices, joints)), (len(surface.positions), len(nodes)))


def _binds(asset: Asset, worlds: Array, joints: list[int]) -> Array:
    """One inverse bind matrix for each joint.

    The skins' own bind pose is kept, since binding again in another pose would change how the joints bend. Each skin
    is moved as a whole to fit those before it, and the first is moved to where it rests in the world.
    """
    nodes, known = asset.document["nodes"], dict[int, Array]()
    largest_first = sorted(asset.instances(), key=lambda pair: -len(asset.parts[pair[0]].positions))
    for index, node in largest_first:
        if "skin" in nodes[node] and "JOINTS_0" in asset.parts[index].attributes:
            skin = asset.document["skins"][nodes[node]["skin"]]
            given = np.tile(np.eye(4), (len(skin["joints"]), 1, 1))
            if "inverseBindMatrices" in skin:
                given = asset.accessors[skin["inverseBindMatrices"]].values.reshape(-1, 4, 4).transpose(0, 2, 1)
            slots, shares = influences(asset.parts[index])
            own = {skin["joints"][slot]: given[slot].astype(float) for slot in np.unique(slots[shares > 0])}
            anchor = next((joint for joint in own if joint in known), next(iter(own)))
            change = np.linalg.pinv(own[anchor]) @ known.get(anchor, np.linalg.pinv(worlds[anchor]))
            known = {joint: bind @ change for joint, bind in own.items()} | known
            known = {joint: bind @ change for joint, bind in zip(skin["joints"], given, strict=False)} | known
    binds = np.array([known[joint] if joint in known else np.linalg.pinv(worlds[joint]) for joint in joints])
    binds[:, 3] = 0, 0, 0, 1
    return binds


def _attributes(weights: sparse.csr_array) -> dict[str, Array]:
    """The weights in glTF's sets of four, the strongest first."""
    counts = np.diff(weights.indptr)
    vertices = np.repeat(np.arange(len(counts)), counts)
    order, slots = np.lexsort((-weights.data, vertices)), np.arange(len(vertices)) - weights.indptr[vertices]
    shape = len(counts), -(-counts.max() // 4) * 4
    joints, shares = np.zeros(shape, np.uint16), np.zeros(shape, np.float32)
    joints[vertices, slots], shares[vertices, slots] = weights.indices[order], weights.data[order]
    tables = {"JOINTS": joints, "WEIGHTS": shares}
    return {f"{name}_{k}": own[:, 4 * k : 4 * k + 4] for k in range(shape[1] // 4) for name, own in tables.items()}
