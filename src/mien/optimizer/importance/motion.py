"""Encodes a rig's motion as a few vertex channels, so that the decimator can measure errors in poses.

Every morph target, and every joint's turn about each axis, is a field of offsets. A random
projection folds them all into a few channels and keeps their summed squared error, on average
(Johnson and Lindenstrauss 1984), so the cost does not grow with the number of targets.
"""

import zlib
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface, flatten
from mien.asset.pose import influences, move_vectors, placement, world_matrices
from mien.face.landmarks.anatomy import Anatomy
from mien.geometry.measure import transform
from mien.optimizer.importance.weights import DISTANCE

CHANNELS = 10  # more would estimate the error in poses more exactly, and make each collapse slower
TURN = 0.3  # radians; how far a joint is assumed to turn
POSES = 12  # the most blends of morph targets that are drawn, to find the surfaces that they uncover


def motion_channels(asset: Asset, local: Surface, from_world: Array, seed: int) -> Array:
    """Return (V, CHANNELS) offsets in the units of `local`, or (V, 0) if nothing moves."""
    channels = np.zeros((len(local.positions), CHANNELS if asset.is_rigged else 0), np.float32)
    worlds = from_world @ world_matrices(asset)
    for piece, (index, node) in enumerate(asset.instances() if asset.is_rigged else ()):
        part, (vertices, _) = asset.parts[index], local.piece(piece)
        linear = placement(asset, part, node, worlds)[:, :3, :3]
        for name, target in zip(asset.target_names(part), part.targets, strict=True):
            mix = _mix(name, seed)
            if "POSITION" in target:
                channels[vertices] += move_vectors(linear, target["POSITION"]) @ mix[:3]
            if "NORMAL" in target:
                channels[vertices] += target["NORMAL"] @ mix[3:] / np.sqrt(DISTANCE)
        if "skin" in asset.document["nodes"][node] and "JOINTS_0" in part.attributes:
            skin = asset.document["skins"][asset.document["nodes"][node]["skin"]]
            maps, points = _joint_maps(asset, skin["joints"], worlds, seed), local.positions[vertices]
            for joints, weights in zip(*(a.T for a in influences(part)), strict=True):
                moved = np.einsum("vi,vic->vc", np.c_[points, np.ones(len(points))], maps[joints])
                channels[vertices] += weights[:, None] * moved
    return channels


@lru_cache(maxsize=4096)  # every part and every descendant joint asks again
def _mix(name: str, seed: int) -> Array:
    """Return a (6, CHANNELS) projection. The name seeds it, so that parts which share a target or a joint agree."""
    random = np.random.default_rng([zlib.crc32(name.encode(errors="replace")), abs(seed)])
    return np.linalg.qr(random.standard_normal((CHANNELS, 6)))[0].T


def _joint_maps(asset: Asset, joints: list[int], worlds: Array, seed: int) -> Array:
    """Return (J, 4, CHANNELS) affine maps from a joint's points to their channels, as it and its ancestors turn."""
    parents = asset.parents()
    moving = {joint for skin in asset.document["skins"] for joint in skin["joints"]}
    maps = np.zeros((len(joints), 4, CHANNELS))
    for total, node in zip(maps, joints, strict=True):
        while node in parents:
            if parents[node] in moving:  # turning a root moves the whole mesh rigidly, which causes no error
                mix = TURN * _mix(f"joint {node}", seed)[:3]
                total += np.vstack([mix, -transform(worlds[node], np.zeros(3)) @ mix])
            node = parents[node]
    return maps


def target_names(asset: Asset) -> list[str]:
    return list(dict.fromkeys(name for part in asset.parts for name in asset.target_names(part)))


def poses(anatomy: Anatomy) -> Iterator[Surface]:
    """Yield the surface in each known expression, and in blends that together use every morph target."""
    names = target_names(anatomy.asset)
    blends = [dict.fromkeys(names[first::POSES], 1.0) for first in range(min(POSES, len(names)))]
    for morphs in (*anatomy.expressions.values(), *blends):
        yield flatten(anatomy.asset, morphs)
