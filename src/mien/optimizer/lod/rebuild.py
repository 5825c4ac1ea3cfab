"""Turns a simplified mesh back into an asset: every attribute, morph target and skin, in each part's own space."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part, Surface
from mien.asset.pose import default_weights, influences, mirrors, move_normals, move_points, placement, world_matrices
from mien.asset.tangents import perpendicular
from mien.geometry.decimate import Decimated, Matches
from mien.geometry.measure import interpolate, nearest_corner, normalised
from mien.geometry.weld import compact
from mien.optimizer.lod.morph_fitting import refit_targets
from mien.optimizer.lod.problem import COLOURS, UV, is_coloured


def rebuild(asset: Asset, local: Surface, from_world: Array, mesh: Decimated, locked: Array) -> Asset:
    """Replace the asset's parts by the simplified `mesh`, whose groups are the pieces of `local`.

    `local` is the asset's surface after the map `from_world`. Pieces that the mesh lacks stay as they are.
    """
    parts, worlds = list(asset.parts), from_world @ world_matrices(asset)
    # All vertices at one position take the rig data of one of them, so that no pose opens a seam.
    leaders = mesh.leaders(by_group=True)
    for piece, (index, node) in enumerate(asset.instances()):
        triangles = mesh.triangles[mesh.groups[mesh.triangles[:, 0]] == piece]
        if not len(triangles):
            continue
        used, numbers = compact(triangles, len(mesh.positions))
        corners, weights = mesh.corners[used] - local.starts[piece], mesh.weights[used]
        mover = numbers[leaders[used]]
        part = _interpolated(parts[index], corners, weights, mover)
        if mesh.matches and part.targets:
            own = Matches(*(column[mesh.groups[mesh.matches.corners[:, 0]] == piece] for column in mesh.matches))
            own = own._replace(source_corners=own.source_corners - local.starts[piece], corners=numbers[own.corners])
            held = np.isin(mesh.sites[used], mesh.sites[mesh.groups != piece]) | locked[mesh.nearest()[used]]
            part = refit_targets(parts[index], part, own, mesh.sites[used], held)
        matrices = placement(asset, part, node, worlds)
        nearest = nearest_corner(corners[mover], weights[mover])
        exact = (local.positions[nearest + local.starts[piece]] == mesh.positions[used]).all(axis=1)
        values, inverse = mesh.values[used].astype(float), np.linalg.pinv(matrices)
        positions, normals = move_points(inverse, mesh.positions[used]), move_normals(inverse, values[:, :3])
        for weight, target in zip(default_weights(asset, part, node), part.targets, strict=True):
            positions = positions - weight * target.get("POSITION", 0)
            normals = normals - weight * target.get("NORMAL", 0)
        fitted = {
            "POSITION": np.where(exact[:, None], parts[index].positions[nearest], positions),
            "NORMAL": normalised(normals),
        }
        if (material := local.materials[piece]).uv_name in part.attributes:
            fitted[material.uv_name] = material.own_uv(values[:, UV])
        if "COLOR_0" in part.attributes and is_coloured(local):
            fitted["COLOR_0"] = np.clip(values[:, COLOURS][:, : part.attributes["COLOR_0"].shape[1]], 0, 1)
        if "TANGENT" in part.attributes:
            tangents = part.attributes["TANGENT"]
            fitted["TANGENT"] = np.c_[
                perpendicular(tangents[:, :3], fitted["NORMAL"]), np.where(tangents[:, -1] < 0, -1, 1)
            ]
        attributes = {**part.attributes, **{name: array.astype(np.float32) for name, array in fitted.items()}}
        triangles = numbers[triangles[:, ::-1] if mirrors(matrices) else triangles]
        parts[index] = replace(part, triangles=triangles, attributes=attributes)
    return replace(asset, parts=tuple(parts))


def _interpolated(part: Part, corners: Array, weights: Array, mover: Array) -> Part:
    """Interpolate the part's attributes and targets at barycentric points. Rig data comes from each one's `mover`."""

    def carried(attributes: Mapping[str, Array]) -> dict[str, Array]:
        result = {}
        for name, values in attributes.items():
            at = (corners[mover], weights[mover]) if name == "POSITION" else (corners, weights)
            result[name] = (
                interpolate(values, *at).astype(np.float32) if values.dtype.kind == "f" else values[nearest_corner(*at)]
            )
        return result

    attributes = carried(part.attributes)
    if "JOINTS_0" in attributes and "WEIGHTS_0" in attributes:
        joints, shares = _blend_influences(*influences(part), corners[mover], weights[mover])
        for k in range(joints.shape[1] // 4):
            attributes[f"JOINTS_{k}"] = joints[:, 4 * k : 4 * k + 4].astype(part.attributes["JOINTS_0"].dtype)
            attributes[f"WEIGHTS_{k}"] = shares[:, 4 * k : 4 * k + 4].astype(np.float32)
    return replace(part, attributes=attributes, targets=tuple(map(carried, part.targets)), coarseness=None)


def _blend_influences(joints: Array, shares: Array, corners: Array, weights: Array) -> tuple[Array, Array]:
    """Blend three vertices' skin weights. Return the strongest joints, each once, with weights that sum to 1."""
    width = joints.shape[1]
    most = max(1, int((shares > 0).sum(axis=1).max()))  # no more joints than in the source, as engines limit them
    joints = joints[corners].reshape(len(corners), -1)
    shares = (shares[corners] * weights[..., None]).reshape(len(corners), -1)
    first = (joints[:, :, None] == joints[:, None, :]).argmax(axis=2)
    totals = np.zeros_like(shares)
    np.add.at(totals, (np.arange(len(joints))[:, None], first), shares)
    order = np.argsort(-totals, axis=1, kind="stable")[:, :width]
    joints, totals = np.take_along_axis(joints, order, axis=1), np.take_along_axis(totals, order, axis=1)
    totals[:, most:] = 0
    totals[totals < 1e-6] = 0
    return np.where(totals > 0, joints, 0), totals / totals.sum(axis=1, keepdims=True)
