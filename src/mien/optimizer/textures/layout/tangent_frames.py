"""Keeps normal maps correct when their UVs change, by updating the tangent frames."""

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part
from mien.asset.formats.gltf.material_links import materials_of
from mien.asset.material import named_references, placed
from mien.asset.model import Json
from mien.asset.tangents import frames_at, with_tangents
from mien.asset.vrm import vrm_version
from mien.geometry.measure import normalised, signed_areas
from mien.geometry.weld import distinct_rows
from mien.optimizer.textures.layout.islands import owners_at
from mien.optimizer.textures.layout.uv_group import UvGroup
from mien.render import rasterise_uv

DIRECTED = ("normalTexture", "clearcoatNormalTexture", "anisotropyTexture")  # maps that are read in the tangent frame
_AGREEMENT = 0.97  # two rotations may share a texel if the cosine of their difference is above this


def directed_maps(asset: Asset, part: Part) -> dict[str, Json]:
    materials = [asset.document["materials"][number] for number in reversed(materials_of(asset.document, part))]
    return {slot: info for slot, info in named_references(materials) if slot in DIRECTED}


def ignores_tangents(asset: Asset) -> bool:
    """Whether importers derive tangents from the UVs even where the file stores them, as VRM tells them to."""
    return vrm_version(asset.document) is not None


def with_own_frames(asset: Asset, part: Part) -> Part:
    """If the part's material needs tangents, store those that a viewer would derive from its current UVs."""
    maps = directed_maps(asset, part)
    sampling = placed(next((maps[slot] for slot in DIRECTED if slot in maps), {}))
    stored = {"TANGENT", "NORMAL"} <= set(part.attributes) and not ignores_tangents(asset)
    if not maps or stored or sampling.uv_name not in part.attributes:
        return part
    mirrored = signed_areas(part.attributes[sampling.uv_name][part.triangles]) > 0
    firsts, corners = distinct_rows(part.triangles.ravel(), np.repeat(mirrored, 3))  # a mirror's seam needs two frames
    if len(firsts) > len(np.unique(part.triangles)):
        part = part.remade(part.triangles.ravel()[firsts], corners.reshape(-1, 3))
    return with_tangents(part, sampling)


def reframed(
    asset: Asset, group: UvGroup, parts: list[Part], uv: Array, *, stacked: bool
) -> tuple[list[Part], Array | None]:
    """Return `parts`, one for each channel, with tangents for their new UVs, and the rotations from the old frames.

    If triangles that share a texel need different rotations, or if something else relies on the frames, the parts keep
    their frames and the rotations are None.
    """
    normal = {(use.part, use.sampling.uv_name, use.slot) for use in group.uses if use.role == "normal"}
    needed = {
        (use.part, use.sampling.uv_name, slot)
        for use in group.channels
        for slot in directed_maps(asset, asset.parts[use.part])
    }
    roles = {(use.image, use.role == "normal") for use in group.uses}
    anisotropic = "KHR_materials_anisotropy" in asset.document.get("extensionsUsed", [])
    morphed = any("TANGENT" in target for part in parts for target in part.targets)
    if not normal or normal != needed or len(roles) > len(group.images) or anisotropic or morphed:
        return parts, None
    framed = [
        with_tangents(part, use.sampling) if directed_maps(asset, part) else part
        for part, use in zip(parts, group.channels, strict=True)
    ]
    rotations = np.concatenate([_rotations(old, new)[new.triangles] for old, new in zip(parts, framed, strict=True)])
    return (parts, None) if stacked and not _agree(rotations, group, uv) else (framed, rotations)


def _rotations(old: Part, new: Part) -> Array:
    """(V, 3) the cosine and sine of the old tangent in the new frame, and −1 where one frame mirrors the other."""
    if old is new:
        return np.tile([1.0, 0, 1], (len(old.positions), 1))
    at = np.arange(len(old.positions))[:, None], np.ones((len(old.positions), 1))
    change = np.einsum("nac,nbc->nab", frames_at(old, at)[:, :2], frames_at(new, at)[:, :2])
    return np.c_[change[:, 0], np.sign(np.linalg.det(change))]


def _agree(rotations: Array, group: UvGroup, uv: Array) -> bool:
    under = owners_at(rasterise_uv(uv, group.triangles, (1024, 1024)).triangle, uv[group.triangles].mean(axis=1))
    means = normalised(rotations[..., :2].mean(axis=1))
    same = ((means * means[under]).sum(axis=1) > _AGREEMENT) & (rotations[:, 0, 2] == rotations[under, 0, 2])
    return bool(group.mass[(under >= 0) & ~same].sum() < 0.02)
