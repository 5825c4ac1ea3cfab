"""Joins the morph targets of all parts by name, without those that move by less than a pixel."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface, rig
from mien.asset.pose import default_weights, move_vectors, placement, world_matrices
from mien.geometry.measure import lengths
from mien.optimizer.merging.channels import Curve, curves_of
from mien.optimizer.merging.vrm import expression_weights


@dataclass(eq=False)
class Target:
    """One morph target of the merged mesh."""

    name: str
    default: float
    curves: dict[int, Curve]  # its weight in each clip that sets it
    members: set[tuple[int, int]] = field(default_factory=set)  # the nodes and target numbers that it replaces
    pieces: list[tuple[slice, dict[str, Array]]] = field(default_factory=list)  # vertices, and their offsets
    reach: float = 0  # the farthest that it moves a vertex in the world

    def offsets(self, name: str, count: int) -> Array:
        """(count, 3) for all vertices of the surface."""
        result = np.zeros((count, 3), np.float32)
        for vertices, own in self.pieces:
            result[vertices] = own.get(name, 0)
        return result


def joined_targets(asset: Asset, surface: Surface, from_world: Array, pixel: float) -> list[Target]:
    """The targets that show, in the coordinates that (V, 4, 4) `from_world` leads to.

    Targets of one name stay apart if their default weights, clips or VRM expressions differ.
    """
    worlds, targets, expressions = world_matrices(asset), dict[object, Target](), expression_weights(asset)
    animated: dict[int, dict[int, Curve]] = defaultdict(dict)
    for clip, node, _, curve in curves_of(asset, "weights"):
        animated[node][clip] = curve
    for piece, (index, node) in enumerate(asset.instances()):
        part, (vertices, _) = asset.parts[index], surface.piece(piece)
        if not part.targets:
            continue
        linear = placement(asset, part, node, worlds)[:, :3, :3]
        change = from_world[vertices, :3, :3] @ linear
        of_normals = np.linalg.pinv(change).transpose(0, 2, 1) * np.cbrt(np.abs(np.linalg.det(change)))[:, None, None]
        names, maps = asset.target_names(part), {"POSITION": change, "NORMAL": of_normals}
        for k, (given, default) in enumerate(zip(part.targets, default_weights(asset, part, node), strict=True)):
            if "POSITION" not in given or not given["POSITION"].any():
                continue
            curves = {
                clip: Curve(c.times, c.values[:, k]) for clip, c in animated[node].items() if k < c.values.shape[1]
            }
            moves = [(clip, *map(np.ndarray.tobytes, c)) for clip, c in curves.items() if (c.values != default).any()]
            unnamed = names[k] == str(k) or names.count(names[k]) > 1
            key = names[k], (node, k) if unnamed else None, default, tuple(moves), expressions.get((node, k))
            target = targets.setdefault(key, Target(names[k], default, curves))
            span = max([1, *(np.abs(curve.values - default).max() for curve in curves.values())])
            target.reach = max(target.reach, span * lengths(move_vectors(linear, given["POSITION"])).max())
            target.members.add((node, k))
            target.pieces.append((vertices, {n: move_vectors(m, given[n]) for n, m in maps.items() if n in given}))
    kept, taken = [target for target in targets.values() if target.reach >= pixel], set()
    for target in kept:
        node = min(target.members)[0]
        while target.name in taken:
            target.name += f".{rig.node_name(asset, node) or node}"
        taken.add(target.name)
    return kept
