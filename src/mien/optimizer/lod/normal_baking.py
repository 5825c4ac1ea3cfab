"""Bakes a source's shading detail, its own normal map included, into a LOD's tangent-space normal map.

Each material is baked at full size first. That map is then stored at several sizes and qualities, and the option
with the least error + λ × bytes is chosen, with one λ for all materials. One option leaves the material as it is.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part, flatten
from mien.asset.formats.gltf.material_links import add_material, materials_of, moving_materials
from mien.asset.formats.gltf.texture_formats import with_formats_declared
from mien.asset.formats.gltf.write import file_of
from mien.asset.material import PLAIN_GREY, Material, placed, texture_image, texture_references, texture_sources
from mien.asset.model import Json
from mien.asset.order import in_cache_order
from mien.asset.tangents import frames_at, normals_of, with_tangents
from mien.asset.vrm import (
    MTOON,
    is_toon,
    set_unity_normal_map,
    thumbnails,
    unity_material,
    unity_placement,
    unity_references,
    vrm_version,
)
from mien.errors import warn
from mien.geometry.atlas import unwrap
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas, interpolate, lengths, normalised
from mien.io.files import total_bytes
from mien.io.images import decode_image, encode_image, look_up, shrunk
from mien.optimizer.lod.facets import faceted_pieces, with_facets
from mien.render import Fragments, rasterise_uv

SIZE, LARGEST, SMALLEST = 1024, 2048, 32  # a map is baked at SIZE to LARGEST texels a side, and halved down to SMALLEST
QUALITIES = (95, 88, 75)  # of JPEG; below these, its blocks would show in highlights
# The share of texels that may serve two places before a new layout is made. It is higher where there is a map already,
# since an artist's layout gives the face more texels than a new one would.
OVERLAP, OVERLAP_IF_MAPPED = 0.02, 0.15
STEEPEST = 0.1  # the cosine beyond which a source's normal is taken to be of another layer, or of the far side
SAMPLES = 50_000  # about how many texels a stored map's error is measured on
# λ: the radians by which the mean error of a level's normals must fall, to justify one more byte for each triangle.
# It trades bytes against shading, and makes the maps of coarser levels smaller. It was chosen on a scan and two
# characters, as a value that keeps most of what lossless maps gain.
LAMBDA = 1e-4
COMPRESSED = 0.3  # about the share of a vertex's bytes that is left under meshopt


class _CannotBakeError(Exception):
    """A baked map would show wrongly on a material. The argument says why."""


@dataclass(frozen=True, eq=False)
class _Option:
    image: bytes | None  # None leaves the material and its parts as they are
    bytes: float  # about what it adds to the file, with the tangents and any new UVs
    error: float  # what it adds to the mean error of the level's normals, in radians


@dataclass(frozen=True, eq=False)
class _Baked:
    """One material's parts with their tangents, the glTF texture info of its map, and the ways to store the map."""

    parts: dict[int, Part]
    info: Json
    options: list[_Option]

    def best(self, lam: float) -> _Option:
        return min(self.options, key=lambda option: option.error + lam * option.bytes)


def bake_normals(source: Asset, lod: Asset, pieces: Array) -> Asset:
    """Bake a normal map for each material of the marked `pieces` that gains enough by one. Warn if none does.

    `lod` has the parts of `source`, simplified. Flat-shaded pieces stay flat-shaded. The result is no larger than the
    source, unless it would be larger even without any map.
    """
    faceted = faceted_pieces(source, flatten(source)) & pieces
    if (plain := with_facets(source, lod, faceted)) is not lod:
        pieces = pieces & ~faceted  # a map would only blur the edges of their facets
    chosen = [index for (index, _), marked in zip(lod.instances(), pieces, strict=True) if marked]
    shares, bakes, refused = _shares(lod), [], False
    for number in dict.fromkeys(lod.parts[index].material for index in chosen):
        try:
            if _is_lit(plain, number):
                bakes.append(_bake(source, plain, {i: shares[i] for i in chosen if lod.parts[i].material == number}))
        except _CannotBakeError as reason:
            name, refused = str(_material(plain, number).get("name", number or 0))[:80], True
            warn(f"{source.file or 'the asset'}: no normals are baked for material {name!r}, since {reason}")
    result = _within(plain, bakes, _most_bytes(source, plain))
    if result.images == plain.images and (bakes or not refused):
        warn(
            f"{source.file or 'the asset'}: no normals are baked at {lod.triangle_count:,} triangles, since a map "
            "would add too little for its bytes or make the level larger than its source"
        )
    return result


def _material(asset: Asset, number: int | None) -> Json:
    plain = {"pbrMetallicRoughness": {"baseColorFactor": list(PLAIN_GREY), "metallicFactor": 0}}
    return plain if number is None else asset.document["materials"][number]


def _is_lit(asset: Asset, number: int | None) -> bool:
    """VRM 1's toon material is lit, and names the unlit one only as its fallback."""
    extensions = _material(asset, number).get("extensions", {})
    shader = unity_material(asset.document, number).get("shader")
    return MTOON in extensions or not ("KHR_materials_unlit" in extensions or "Unlit" in str(shader))


def _check_bakeable(asset: Asset, number: int | None, info: Json) -> None:
    """Refuse a material that would lose its normal map, or would not read a new one where `info` places it."""
    document = asset.document
    old: Json = _material(asset, number).get("normalTexture", {})
    if old and texture_image(asset, old) is None:
        raise _CannotBakeError("its own normal map cannot be decoded")
    if number in moving_materials(document):
        raise _CannotBakeError("an animation or an expression moves its textures")
    if unity_material(document, number):
        theirs = unity_references(document, number).get("normalTexture") or old
        if theirs.get("index") != old.get("index") or not _same_place(unity_placement(document, number), info):
            raise _CannotBakeError("its VRM shader does not read the textures as its glTF material does")


def _same_place(one: Json, other: Json) -> bool:
    first, second = placed(one), placed(other)
    return first.uv_name == second.uv_name and np.allclose(first.uv_transform, second.uv_transform, atol=1e-5)


def _check_new_uv(asset: Asset, parts: Sequence[Part]) -> None:
    """Refuse parts that cannot take a further UV set, and the tangents that go with it."""
    document, number = asset.document, parts[0].material
    further = vrm_version(document) == 0 and any("TEXCOORD_0" in part.attributes for part in parts)
    if further or is_toon(document, number):
        raise _CannotBakeError("it needs a further UV set, which VRM's shaders do not read")
    others = {other for part in parts for other in materials_of(document, part) if other != number}
    if any("normalTexture" in document["materials"][other] for other in others):
        raise _CannotBakeError("its variants or lower levels have normal maps that need the old tangents")


def _shares(lod: Asset) -> dict[int, Array]:
    """How much each triangle of each part counts; all of them add up to 1.

    A level has small triangles where viewers look, so a triangle counts by its side and not by its area.
    """
    surface = flatten(lod)
    sides = np.sqrt(areas(surface.positions, surface.triangles))
    return {index: sides[surface.pieces == piece] / sides.sum() for piece, (index, _) in enumerate(lod.instances())}


def _written_bytes(level: Asset) -> int:
    return len(file_of(in_cache_order(level)))


def _most_bytes(source: Asset, plain: Asset) -> float:
    """Return the most bytes that the level may have, which is the size of the source's files.

    If the `plain` level is already larger, the limit is the source's size as a GLB. If it is larger than that too,
    there is no limit.
    """
    least, given = _written_bytes(plain), total_bytes(source.sources)
    most = given if given >= least else len(file_of(source))
    return most if most >= least else np.inf


def _within(plain: Asset, bakes: Sequence[_Baked], most: float) -> Asset:
    """Add the best maps for λ to the level, and raise λ until the level has at most `most` bytes."""
    lam = LAMBDA / plain.triangle_count

    def added() -> float:
        return sum(bake.best(lam).bytes for bake in bakes)

    least = sum(min(option.bytes for option in bake.options) for bake in bakes)
    while True:
        level = _with_maps(plain, bakes, lam)
        if (excess := _written_bytes(level) - most) <= 0:
            return level
        if added() <= least:
            return plain
        wanted = max(added() - excess, least)
        while added() > wanted:
            lam *= 1.1


def _with_maps(plain: Asset, bakes: Sequence[_Baked], lam: float) -> Asset:
    document, images, parts = copy.deepcopy(plain.document), list(plain.images), list(plain.parts)
    for bake in bakes:
        if (image := bake.best(lam).image) is None:
            continue
        number = parts[next(iter(bake.parts))].material
        if number is None or sum(number in materials_of(document, part) for part in parts) > len(bake.parts):
            number = add_material(document, number, _material(plain, None))
        texture = _store(document, images, image, number)
        document["materials"][number]["normalTexture"] = {**bake.info, "index": texture}
        set_unity_normal_map(document, number, texture)
        for index, part in bake.parts.items():
            parts[index] = replace(part, material=number)
    return replace(plain, parts=tuple(parts), document=with_formats_declared(document, images), images=tuple(images))


def _store(document: Json, images: list[bytes], image: bytes, material: int) -> int:
    """Add a texture for a material's normal map, in the place of the old one's image if nothing else uses that."""
    textures, old = document.setdefault("textures", []), document["materials"][material].pop("normalTexture", None)
    references = list(texture_references(document["materials"]))
    for number in range(len(document["materials"])):
        named = unity_references(document, number).items()
        references += [info for slot, info in named if (number, slot) != (material, "normalTexture")]
    used = {source for info in references for source in texture_sources(textures[info["index"]])} | thumbnails(document)
    slots = set(texture_sources(textures[old["index"]])) if old else set()
    if not old or len(slots) != 1 or slots & used:
        return add_texture(document, images, image, "baked normals")
    images[slots.pop()] = image
    return int(old["index"])


def add_texture(document: Json, images: list[bytes], image: bytes, name: str) -> int:
    document.setdefault("images", []).append({"name": name})
    images.append(image)
    document.setdefault("textures", []).append({"source": len(images) - 1})
    return len(document["textures"]) - 1


def _bake(source: Asset, lod: Asset, shares: dict[int, Array]) -> _Baked:
    """Bake the parts that `shares` lists, which have one material."""
    sources, unbaked = ([asset.parts[index] for index in shares] for asset in (source, lod))
    parts, material = unbaked, _material(lod, unbaked[0].material)
    old = material.get("normalTexture", {})
    detail = _directions(data) if (data := texture_image(source, old)) else None
    size = SIZE if detail is None else int(np.clip(max(detail.shape), SIZE, LARGEST))
    given = old or material.get("pbrMetallicRoughness", {}).get("baseColorTexture", {})
    info = {key: given[key] for key in ("texCoord", "extensions") if key in given}
    _check_bakeable(lod, unbaked[0].material, info)
    overlap = OVERLAP if detail is None else OVERLAP_IF_MAPPED
    if not (shared := all(_has_room(own, placed(info), size, overlap) for own in (parts, sources))):
        _check_new_uv(lod, parts)
        parts, info = with_new_uv(parts, size)
    mapping = placed(info)
    pixels = np.zeros((size, size, 3), np.float32)
    parts = [with_tangents(part, mapping) for part in parts]
    texels, points = texel_points(parts, info, size)
    for finer, part, (own, at) in zip(sources, parts, points, strict=True):
        theirs = _counterparts(finer, interpolate(part.positions, *at), own, mapping if shared else None)
        pixels[own] = np.einsum("nac,nc->na", frames_at(part, at), _shading_normals(finer, theirs, detail, old))
    pixels[pixels[..., 2] < STEEPEST] = (0, 0, 1)
    if shared and detail is not None:
        twice = _claimed_twice(sources, mapping, size)
        pixels[twice] = shrunk(detail, (size, size))[twice] * _strength(old)
    pixels = texels.spread(normalised(pixels))

    places, weights = _samples(texels, np.concatenate(list(shares.values())))
    before = _unbaked_normals(parts, unbaked, texels.triangle[places], texels.weights[places], detail, old)

    def error(normals: Array) -> float:
        return float(weights @ lengths(normals - pixels[places]))

    options = [_Option(None, 0, error(before))]
    extra = (_vertex_bytes(parts) - _vertex_bytes(unbaked)) * (COMPRESSED if lod.storage == "meshopt" else 1)
    extra -= sum(len(lod.images[k]) for k in texture_sources(lod.document["textures"][old["index"]])[:1]) if old else 0
    for image, normals in _stored_maps(pixels, places) if len(weights) else ():
        options.append(_Option(image, extra + len(image), error(normals)))
    return _Baked(dict(zip(shares, parts, strict=True)), info, options)


def _directions(image: bytes) -> Array:
    return decode_image(image)[..., :3] / np.float32(127.5) - 1


def _vertex_bytes(parts: Sequence[Part]) -> int:
    """Morph targets count where they move a vertex."""
    moved = (values[values.any(axis=1)] for part in parts for target in part.targets for values in target.values())
    return sum(values.nbytes for values in (*moved, *(own for part in parts for own in part.attributes.values())))


def _samples(texels: Fragments, shares: Array) -> tuple[tuple[Array, Array], Array]:
    """Pick some covered texels. Return their rows and columns, and weights that sum to each triangle's share."""
    rows, columns = np.nonzero(texels.covered)
    taken = np.random.default_rng(0).random(len(rows)) * len(rows) < SAMPLES
    places = rows[taken], columns[taken]
    triangles = texels.triangle[places]
    return places, shares[triangles] / np.bincount(triangles)[triangles]


def _unbaked_normals(
    parts: list[Part], unbaked: list[Part], triangles: Array, weights: Array, detail: Array | None, info: Json
) -> Array:
    """(N, 3) how the `unbaked` parts are shaded, in the tangent frames of `parts`, which have the same triangles."""
    normals, start = np.zeros((len(triangles), 3)), 0
    for part, plain in zip(parts, unbaked, strict=True):
        own = (triangles >= start) & (triangles < start + len(part.triangles))
        ours, theirs = ((each.triangles[triangles[own] - start], weights[own]) for each in (part, plain))
        normals[own] = np.einsum("nac,nc->na", frames_at(part, ours), _shading_normals(plain, theirs, detail, info))
        start += len(part.triangles)
    return normals


def _stored_maps(pixels: Array, places: tuple[Array, Array]) -> Iterator[tuple[bytes, Array]]:
    """The map as a file of each size and quality, with the (N, 3) normals that it then gives at those texels."""
    side = len(pixels)
    while side >= SMALLEST:
        colours = normalised(shrunk(pixels, (side, side))) / 2 + 0.5
        y, x = ((own + 0.5) * side / len(pixels) - 0.5 for own in places)
        for quality in QUALITIES:
            image = encode_image(colours, "JPEG", quality=quality, subsampling=0, optimize=True)
            yield image, normalised(look_up(_directions(image), x, y))
        side //= 2


def texel_points(parts: list[Part], info: Json, size: int) -> tuple[Fragments, list[tuple[Array, tuple[Array, Array]]]]:
    """Rasterise the parts into a square map. Also return each part's texels, as a mask and as barycentric points."""
    texels, points, start = rasterise_uv(*_uv_mesh(parts, placed(info)), (size, size)), [], 0
    for part in parts:
        own = (texels.triangle >= start) & (texels.triangle < start + len(part.triangles))
        points.append((own, (part.triangles[texels.triangle[own] - start], texels.weights[own])))
        start += len(part.triangles)
    return texels, points


def _uv(part: Part, mapping: Material) -> Array:
    return mapping.texture_uv(part.attributes[mapping.uv_name])


def _uv_mesh(parts: list[Part], mapping: Material) -> tuple[Array, Array]:
    """All the parts' corners in UV space, and the triangles among them."""
    corners = np.vstack([_uv(part, mapping)[part.triangles] for part in parts]).reshape(-1, 2)
    return corners, np.arange(len(corners)).reshape(-1, 3)


def _has_room(parts: list[Part], mapping: Material, size: int, overlap: float) -> bool:
    """Whether the parts' UVs give every point a texel of its own, except for a share of at most `overlap`."""
    if any(mapping.uv_name not in part.attributes for part in parts):
        return False
    corners, triangles = _uv_mesh(parts, mapping)
    claimed = areas(np.c_[corners, np.zeros(len(corners))], triangles).sum()
    return bool(
        claimed > 0.02 and claimed < (1 + overlap) * rasterise_uv(corners, triangles, (size, size)).covered.mean()
    )


def _claimed_twice(parts: list[Part], mapping: Material, size: int) -> Array:
    """(size, size) the texels that serve two places, and so can be baked for neither."""
    corners, triangles = _uv_mesh(parts, mapping)
    first, last = (rasterise_uv(corners, own, (size, size)) for own in (triangles, triangles[::-1].copy()))
    return first.covered & (first.triangle != len(triangles) - 1 - last.triangle)


def with_new_uv(parts: list[Part], size: int) -> tuple[list[Part], Json]:
    """Give the parts a further UV set in which they share one map. Also return the texture info that selects it."""
    number = max(sum(name.startswith("TEXCOORD_") for name in part.attributes) for part in parts)
    result = []
    for part, (old, triangles, uv) in zip(
        parts, unwrap([(p.positions, p.triangles) for p in parts], size), strict=True
    ):
        cut = part.remade(old, triangles)
        result.append(replace(cut, attributes={f"TEXCOORD_{k}": uv for k in range(number + 1)} | dict(cut.attributes)))
    return result, {"texCoord": number}


def _counterparts(source: Part, points: Array, texels: Array, mapping: Material | None) -> tuple[Array, Array]:
    """The source's point for each marked texel: that of the same UV if they share a layout, or else the closest."""
    corners, weights = np.zeros((len(points), 3), np.int32), np.zeros((len(points), 3))
    lost = np.ones(len(points), bool)
    if mapping is not None:
        theirs = rasterise_uv(_uv(source, mapping), source.triangles, texels.shape[::-1])
        corners = source.triangles[theirs.triangle[texels]]
        weights[:] = theirs.weights[texels]
        lost = ~theirs.covered[texels]
    if lost.any():
        found = TriangleTree(source.positions, source.triangles).closest(points[lost])
        corners[lost], weights[lost] = found.corners, found.weights
    return corners, weights


def _shading_normals(source: Part, at: tuple[Array, Array], detail: Array | None, info: Json) -> Array:
    mapping = placed(info)
    if detail is None or mapping.uv_name not in source.attributes:
        return normalised(interpolate(normals_of(source), *at))
    framed = source if {"TANGENT", "NORMAL"} <= set(source.attributes) else with_tangents(source, mapping)
    x, y = (interpolate(_uv(source, mapping), *at) % 1 * detail.shape[1::-1] - 0.5).T
    bumps = look_up(detail, x, y) * _strength(info)
    return normalised(np.einsum("na,nac->nc", bumps, frames_at(framed, at)))


def _strength(info: Json) -> tuple[float, float, float]:
    """What a material multiplies its map's normals by."""
    return info.get("scale", 1), info.get("scale", 1), 1
