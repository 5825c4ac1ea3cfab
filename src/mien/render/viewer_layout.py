"""Meshes and splats in the layouts that web/viewer/meshes.js and web/viewer/splats.js draw."""

from collections.abc import Container, Mapping
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset import Surface
from mien.asset.splats.model import Splats
from mien.io.images import to_bytes, to_srgb
from mien.render.texture import pack_materials


def mesh_arrays(surface: Surface) -> dict[str, Array]:
    return {
        "positions": surface.positions.astype("<f4"),
        "normals": np.round(surface.normals * 32767).astype("<i2"),
        "uv": surface.uv.astype("<f4"),
        "colours": to_bytes(np.c_[to_srgb(surface.colours[:, :3]), surface.colours[:, 3]]),
        "triangles": surface.triangles.astype("<u4"),
    }


def mesh_images(surface: Surface, side: int, known: Container[bytes | None] = ()) -> dict[bytes | None, Array]:
    """The (H, W, 4) pixels of each encoded colour texture that is not `known`, halved until at most `side` long."""
    materials = pack_materials(surface.materials)
    return {
        material.image: next(level for level in levels if max(level.shape[:2]) <= side)
        for piece, material in enumerate(surface.materials)
        if material.image not in known and (levels := materials.mip_maps(piece))
    }


def mesh_pieces(surface: Surface, textures: Mapping[bytes | None, int]) -> list[dict[str, Any]]:
    """Each piece's triangles and material. `textures` numbers the encoded images; number 0 must be white."""
    counts = np.bincount(surface.pieces, minlength=len(surface.materials))
    return [
        {
            "first": int(first),
            "count": int(count),
            "texture": textures.get(material.image, 0),
            "colour": material.colour,
        }
        | {"wrap": material.wrap, "cutoff": material.cutoff, "twoSided": material.two_sided}
        for material, first, count in zip(surface.materials, np.cumsum(counts) - counts, counts, strict=True)
    ]


def splat_arrays(splats: Splats, heat: Array | float = 0) -> dict[str, Array]:
    """The arrays that the splat viewer draws. `heat` is the (N, 3) colours of the saliency heat map."""
    axes = Rotation.from_quat(splats.rotations).as_matrix().transpose(0, 2, 1) * splats.scales[..., None]
    opacities, colours = np.tile(splats.opacities[:, None], 3), np.broadcast_to(heat, splats.positions.shape)
    rows = np.clip(np.hstack([axes, opacities[:, None], colours[:, None], splats.harmonics]), -6e4, 6e4)
    return {"centres": splats.positions.astype("<f4"), "rows": rows.astype("<f2")}
