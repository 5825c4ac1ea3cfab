"""Bakes a source's shading detail, its own normal map included, into a LOD's tangent-space normal map."""

import copy
from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part
from mien.asset.build import PLAIN_GREY
from mien.asset.look import Look, placed, texture_image, texture_references, texture_sources
from mien.asset.model import Json
from mien.asset.tangents import frames_at, normals_of, with_tangents
from mien.geometry.atlas import unwrap
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas, interpolate, normalised
from mien.media import decode_image, encode_image, look_up
from mien.render import Fragments, rasterise_uv

SIZE, LARGEST = 1024, 2048
OVERLAP = 0.02  # the share of texels that may serve two places before a new layout is made


def bake_normals(source: Asset, lod: Asset, pieces: Array) -> Asset:
    """`lod` has the parts of `source`, simplified. The marked `pieces` get a map, one for each material."""
    document, images, parts = copy.deepcopy(lod.document), list(lod.images), list(lod.parts)
    materials = document.setdefault("materials", [])
    chosen = [index for (index, _), marked in zip(lod.instances(), pieces, strict=True) if marked]
    for number in dict.fromkeys(parts[index].material for index in chosen):
        own = [index for index in chosen if parts[index].material == number]
        plain = {"pbrMetallicRoughness": {"baseColorFactor": list(PLAIN_GREY), "metallicFactor": 0}}
        material = plain if number is None else source.document["materials"][number]
        pixels, info, baked = _bake(source, material, [source.parts[i] for i in own], [parts[i] for i in own])
        if number is None or sum(part.material == number for part in parts) > len(own):
            number = len(materials)
            materials.append(copy.deepcopy(material))
        old = materials[number].pop("normalTexture", None)
        materials[number]["normalTexture"] = {**info, "index": _store(document, images, encode_image(pixels), old)}
        for index, part in zip(own, baked, strict=True):
            parts[index] = replace(part, material=number)
    return replace(lod, parts=tuple(parts), document=document, images=tuple(images))


def _store(document: Json, images: list[bytes], image: bytes, old: Json | None) -> int:
    """Add a texture, in the place of the old one's image if nothing else uses that."""
    textures = document.setdefault("textures", [])
    used = {i for info in texture_references(document["materials"]) for i in texture_sources(textures[info["index"]])}
    if (
        old
        and "extensions" not in textures[old["index"]]
        and (slot := textures[old["index"]].get("source", -1)) not in {*used, -1}
    ):
        images[slot] = image
        return int(old["index"])
    return add_texture(document, images, image, "baked normals")


def add_texture(document: Json, images: list[bytes], image: bytes, name: str) -> int:
    document.setdefault("images", []).append({"name": name})
    images.append(image)
    document.setdefault("textures", []).append({"source": len(images) - 1})
    return len(document["textures"]) - 1


def _bake(asset: Asset, material: Json, sources: list[Part], parts: list[Part]) -> tuple[Array, Json, list[Part]]:
    """The map, how the material is to read it, and the parts with their tangents."""
    old = material.get("normalTexture")
    detail = decode_image(data)[..., :3] / np.float32(127.5) - 1 if (data := texture_image(asset, old)) else None
    size = SIZE if detail is None else int(np.clip(max(detail.shape), SIZE, LARGEST))
    given = old or material.get("pbrMetallicRoughness", {}).get("baseColorTexture", {})
    info = {key: given[key] for key in ("texCoord", "extensions") if key in given}
    if not (shared := _has_room(parts, placed(info), size) and _has_room(sources, placed(info), size)):
        parts, info = with_new_uv(parts, size)
    look, pixels = placed(info), np.zeros((size, size, 3))
    parts = [with_tangents(part, look) for part in parts]
    texels, points = texel_points(parts, info, size)
    for source, part, (own, at) in zip(sources, parts, points, strict=True):
        theirs = _counterparts(source, interpolate(part.positions, *at), own, look if shared else None)
        normals = _shading_normals(source, theirs, detail, old or {})
        pixels[own] = np.einsum("nac,nc->na", frames_at(part, at), normals)
    pixels[..., 2] = np.maximum(pixels[..., 2], 0.05)  # glTF allows no normal that points into the surface
    return texels.spread(normalised(pixels)) / 2 + 0.5, info, parts


def texel_points(parts: list[Part], info: Json, size: int) -> tuple[Fragments, list[tuple[Array, tuple[Array, Array]]]]:
    """The texels of a square map that is read as `info` says; and each part's, as a mask and as barycentric points."""
    texels, points, start = rasterise_uv(*_uv_mesh(parts, placed(info)), (size, size)), [], 0
    for part in parts:
        own = (texels.triangle >= start) & (texels.triangle < start + len(part.triangles))
        points.append((own, (part.triangles[texels.triangle[own] - start], texels.weights[own])))
        start += len(part.triangles)
    return texels, points


def _uv(part: Part, look: Look) -> Array:
    return look.texture_uv(part.attributes[look.uv_name])


def _uv_mesh(parts: list[Part], look: Look) -> tuple[Array, Array]:
    """All the parts' corners in UV space, and the triangles among them."""
    corners = np.vstack([_uv(part, look)[part.triangles] for part in parts]).reshape(-1, 2)
    return corners, np.arange(len(corners)).reshape(-1, 3)


def _has_room(parts: list[Part], look: Look, size: int) -> bool:
    """Whether the parts' UVs give every point a texel of its own."""
    if any(look.uv_name not in part.attributes for part in parts):
        return False
    corners, triangles = _uv_mesh(parts, look)
    claimed = areas(np.c_[corners, np.zeros(len(corners))], triangles).sum()
    return bool(
        claimed > 0.02 and claimed < (1 + OVERLAP) * rasterise_uv(corners, triangles, (size, size)).covered.mean()
    )


def with_new_uv(parts: list[Part], size: int) -> tuple[list[Part], Json]:
    """The parts with a further UV set, in which they share one map; and how a material is to read that."""
    number = max(sum(name.startswith("TEXCOORD_") for name in part.attributes) for part in parts)
    result = []
    for part, (old, triangles, uv) in zip(
        parts, unwrap([(p.positions, p.triangles) for p in parts], size), strict=True
    ):
        cut = part.remade(old, triangles)
        result.append(replace(cut, attributes={f"TEXCOORD_{k}": uv for k in range(number + 1)} | dict(cut.attributes)))
    return result, {"texCoord": number}


def _counterparts(source: Part, points: Array, texels: Array, look: Look | None) -> tuple[Array, Array]:
    """The source's point for each marked texel: that of the same UV if they share a layout, or else the closest."""
    corners, weights = np.zeros((len(points), 3), np.int32), np.zeros((len(points), 3))
    lost = np.ones(len(points), bool)
    if look is not None:
        theirs = rasterise_uv(_uv(source, look), source.triangles, texels.shape[::-1])
        corners, weights[:], lost = (
            source.triangles[theirs.triangle[texels]],
            theirs.weights[texels],
            ~theirs.covered[texels],
        )
    if lost.any():
        found = TriangleTree(source.positions, source.triangles).closest(points[lost])
        corners[lost], weights[lost] = found.corners, found.weights
    return corners, weights


def _shading_normals(source: Part, at: tuple[Array, Array], detail: Array | None, info: Json) -> Array:
    look = placed(info)
    if detail is None or look.uv_name not in source.attributes:
        return normalised(interpolate(normals_of(source), *at))
    framed = source if {"TANGENT", "NORMAL"} <= set(source.attributes) else with_tangents(source, look)
    x, y = (interpolate(_uv(source, look), *at) % 1 * detail.shape[1::-1] - 0.5).T
    bumps = look_up(detail, x, y) * (info.get("scale", 1), info.get("scale", 1), 1)
    return normalised(np.einsum("na,nac->nc", bumps, frames_at(framed, at)))
