"""Repairs what would mislead the decimator: a scanner's noise, and reversed copies of triangles."""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part, Surface
from mien.asset.formats.gltf.material_links import materials_of
from mien.asset.material import PLAIN_GREY
from mien.asset.vrm import vrm_version
from mien.geometry.adjacency import components
from mien.geometry.denoise import noise_of, smoothed, smoothing_rates
from mien.geometry.measure import area_vectors, vertex_normals
from mien.geometry.weld import compact, distinct_rows, distinct_triangles

DENSE = 20_000  # triangles; a part with fewer is not taken for a raw scan
DOUBLED = 0.45  # if more than this share of a part's triangles are reversed copies, all of it has two sides
PLAIN = {"pbrMetallicRoughness": {"baseColorFactor": list(PLAIN_GREY), "metallicFactor": 0}, "doubleSided": True}


def repaired(asset: Asset, locked: Container[int]) -> Asset:
    """Return the repaired asset, or the same object if it needs no repair. `locked` parts are left as they are."""
    free = {index: part for index, part in enumerate(asset.parts) if index not in locked and len(part.triangles)}
    copies = {index: _copies(part) for index, part in free.items()}
    doubled = {index for index, own in copies.items() if own.mean() > DOUBLED and _sides_agree(free[index])}
    # A variant or a lower level of a material would stay one-sided, and lose the back.
    others = [set(materials_of(asset.document, part)) - {part.material} for part in asset.parts]
    doubled = {index for index in doubled if not others[index]}
    # VRM's toon materials have their own culling setting, which `doubleSided` would not override.
    toon = vrm_version(asset.document) == 0
    materials = {free[index].material for index in doubled if not toon}.difference(*others)
    materials -= {part.material for index, part in enumerate(asset.parts) if index not in doubled}
    parts, document = list(asset.parts), asset.document
    for index, part in free.items():
        if part.material in materials:
            used, numbers = compact(part.triangles[~copies[index]], len(part.positions))
            part = part.remade(used, numbers[part.triangles[~copies[index]]])
        elif copies[index].any():
            part = _with_sides_apart(part, copies[index])
        parts[index] = part if copies[index].any() and part.material not in materials else _denoised(part)
    if materials:
        table = [*document.get("materials", []), *([PLAIN] if None in materials else [])]
        parts = [replace(p, material=len(table) - 1) if p.material is None and None in materials else p for p in parts]
        table = [{**own, "doubleSided": True} if number in materials else own for number, own in enumerate(table)]
        document = {**document, "materials": table}
    same = all(ours is theirs for ours, theirs in zip(parts, asset.parts, strict=True))
    return asset if same else replace(asset, parts=tuple(parts), document=document)


def reversed_copies(positions: Array, normals: Array, triangles: Array) -> Array:
    """Return a (T,) mask of one triangle from each back-to-back pair, on the same side all over a surface."""
    corners = distinct_rows(positions)[1][triangles]
    if len(distinct_triangles(corners)) == len(triangles):
        return np.zeros(len(triangles), bool)
    _, places = distinct_rows(np.sort(corners, axis=1))
    vectors = area_vectors(positions, triangles)
    against = np.einsum("ij,ij->i", vectors, normals[triangles].sum(axis=1)) < 0
    order = np.lexsort((components(triangles, len(positions))[triangles[:, 0]], against, places))
    leaders = order[np.searchsorted(places[order], places)]
    return np.einsum("ij,ij->i", vectors, vectors[leaders]) < 0


def back_vertices(surface: Surface) -> Array:
    """(V,) the vertices that only reversed copies use. They are simplified as a separate surface."""
    copies = reversed_copies(surface.positions, surface.normals, surface.triangles)
    marked = np.zeros(len(surface.positions), bool)
    marked[surface.triangles[copies]] = True
    marked[surface.triangles[~copies]] = False
    return marked


def _copies(part: Part) -> Array:
    normals = part.attributes.get("NORMAL", np.zeros_like(part.positions))
    return reversed_copies(part.positions, normals, part.triangles)


def _sides_agree(part: Part) -> bool:
    """Whether both sides have the same UVs and colours, unlike a coat and its lining."""
    names = [name for name in part.attributes if name.startswith(("POSITION", "TEXCOORD_", "COLOR_"))]
    corners = distinct_rows(*(part.attributes[name] for name in names))[1][part.triangles]
    return len(distinct_triangles(corners)) < (1 - DOUBLED) * len(corners)


def _with_sides_apart(part: Part, copies: Array) -> Part:
    """Give the reversed copies vertices of their own."""
    shared = np.intersect1d(part.triangles[copies], part.triangles[~copies])
    if not len(shared):
        return part
    vertices = np.r_[np.arange(len(part.positions)), shared]
    numbers = np.arange(len(part.positions), dtype=np.int32)
    numbers[shared] = len(numbers) + np.arange(len(shared))
    return part.remade(vertices, np.where(copies[:, None], numbers[part.triangles], part.triangles))


def _denoised(part: Part) -> Part:
    """Smooth a dense part that has no rig, if it is noisy. The UVs are smoothed too, or the texture would slide."""
    if len(part.triangles) < DENSE or part.targets or "JOINTS_0" in part.attributes:
        return part
    firsts, sites = distinct_rows(part.positions)
    points, corners = part.positions[firsts].astype(float), sites[part.triangles]
    if not (noise := noise_of(points, corners)):
        return part
    rates, steps = smoothing_rates(points, corners, noise)
    points = smoothed(points, corners, rates, steps)
    made = {"POSITION": points[sites]}
    if "NORMAL" in part.attributes:
        made["NORMAL"] = vertex_normals(points, corners)[sites]
    for name in (name for name in part.attributes if name.startswith("TEXCOORD_")):
        own, wedges = distinct_rows(sites, part.attributes[name])
        made[name] = smoothed(part.attributes[name][own], wedges[part.triangles], rates[sites[own]], steps)[wedges]
    return replace(part, attributes={**part.attributes, **{name: own.astype(np.float32) for name, own in made.items()}})
