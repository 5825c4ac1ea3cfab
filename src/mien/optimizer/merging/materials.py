"""Makes the one material of an alpha mode, with the maps that still show in its atlas."""

import json
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from mien.arrays import Array
from mien.asset.material import texture_references
from mien.asset.model import Json
from mien.geometry.measure import areas, lengths, normalised
from mien.io.images import to_srgb
from mien.optimizer.merging.baking import baked
from mien.optimizer.merging.layout import Layout, Piece

# A map is left out if it differs from a constant by less than these, on all but `RARE` percent of the texels.
FINISH, TILT, RARE = 0.08, 0.1, 1  # in metalness, roughness or occlusion; in radians
DARK = 0.002  # a linear emission that does not show
LEAST_CUTOFF = 0.1  # below this, a byte of alpha is too coarse for the masks that are scaled to fit
# These are baked into the atlas, or depend on what is.
_BAKED = tuple(
    f"KHR_materials_{name}"
    for name in ("pbrSpecularGlossiness", "emissive_strength", "transmission", "volume", "dispersion")
)

Store = Callable[[str, Array], Json]  # takes a name and (H, W, C) values from 0 to 1, and returns a texture reference


def surface_areas(pieces: Sequence[Piece]) -> Array:
    return np.array([areas(piece.positions, piece.look.part.triangles).sum() for piece in pieces])


def merged_material(pieces: Sequence[Piece], layout: Layout, store: Store) -> Json:
    """The material for pieces of one alpha mode. It is two-sided if any of them is."""
    looks = [piece.look for piece in pieces]
    mode, extensions = looks[0].mode, _common_extensions(pieces)
    material: Json = {"name": mode.lower(), "alphaMode": mode, "doubleSided": any(look.two_sided for look in looks)}
    colour = baked("colour", pieces, layout)
    if mode == "MASK":
        material["alphaCutoff"] = cutoff = float(np.clip(min(look.cutoff for look in looks), LEAST_CUTOFF, 1))
        colour[..., 3] *= np.array([cutoff / look.cutoff for look in looks])[layout.owners]
    colour[..., :3] = to_srgb(colour[..., :3])
    base = {"baseColorTexture": store(f"{mode.lower()} colour", colour[..., : 3 if mode == "OPAQUE" else 4])}
    material["pbrMetallicRoughness"] = base
    _add_finish(material, pieces, layout, store)
    if any(look.layers["normal"].texture for look in looks):
        normals = normalised(baked("normal", pieces, layout)[..., :3])
        if _shows(lengths(normals[layout.covered][:, :2]), TILT):
            material["normalTexture"] = store(f"{mode.lower()} normals", normals / 2 + 0.5)
    if any(any(look.layers["emissive"].factor[:3]) for look in looks):
        glow = baked("emissive", pieces, layout)[..., :3]
        if (peak := float(glow.max())) > DARK:
            material["emissiveFactor"] = [min(peak, 1)] * 3
            material["emissiveTexture"] = store(f"{mode.lower()} emission", to_srgb(glow / peak))
        if peak > 1:
            extensions["KHR_materials_emissive_strength"] = {"emissiveStrength": peak}
    return material | ({"extensions": extensions} if extensions else {})


def _add_finish(material: Json, pieces: Sequence[Piece], layout: Layout, store: Store) -> None:
    """Occlusion, roughness and metalness share one image. Where they hardly vary, factors stand in for it."""
    base, values = material["pbrMetallicRoughness"], baked("metal", pieces, layout)[..., :3]
    values[..., 0] = baked("occlusion", pieces, layout)[..., 0]
    usual = np.r_[1, np.median(values[layout.covered][:, 1:], axis=0)].clip(0, 1)
    differences = np.abs(values[layout.covered] - usual)
    shaded, varied = _shows(differences[:, 0], FINISH), _shows(differences[:, 1:].max(axis=1), FINISH)
    info = store(f"{material['name']} finish", values) if shaded or varied else {}
    if shaded:
        material["occlusionTexture"] = dict(info)
    if varied:
        base["metallicRoughnessTexture"] = info
    else:
        base |= {"roughnessFactor": round(float(usual[1]), 3), "metallicFactor": round(float(usual[2]), 3)}


def _shows(differences: Array, least: float) -> bool:
    return bool(np.percentile(differences, 100 - RARE) > least)


def _common_extensions(pieces: Sequence[Piece]) -> Json:
    """The material extensions without textures that most of the surface has with the same values."""
    surface, shares = surface_areas(pieces), Counter[tuple[str, str]]()
    for piece, area in zip(pieces, surface, strict=True):
        for name, values in piece.look.material.get("extensions", {}).items():
            if name.startswith("KHR_materials_") and name not in _BAKED and not any(texture_references(values)):
                shares[name, json.dumps(values, sort_keys=True)] += area
    return {name: json.loads(values) for (name, values), area in shares.items() if area > surface.sum() / 2}
