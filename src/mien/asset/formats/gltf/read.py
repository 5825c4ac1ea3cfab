"""Reads a glTF or GLB file into an Asset."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from mien.arrays import Array
from mien.asset.formats.build import without_textures
from mien.asset.formats.gltf.buffers import FILLER, Buffers, data_uri, fractions, wrong_size
from mien.asset.formats.gltf.compression import DRACO, MESHOPT, decode_draco
from mien.asset.formats.gltf.container import split_container
from mien.asset.formats.gltf.schema import conform
from mien.asset.formats.gltf.texture_formats import with_formats_declared
from mien.asset.formats.linked import blank_image, checked_texture, read_texture
from mien.asset.material import check_materials, texture_sources
from mien.asset.model import (
    Accessor,
    Asset,
    Json,
    Part,
    check_finite,
    check_indices,
    check_triangle_count,
    check_vertex_count,
)
from mien.asset.pose import default_weights, placement, world_matrices
from mien.asset.vrm import drop_unity_textures
from mien.errors import InputError, warn
from mien.geometry.polygons import unstrip
from mien.geometry.weld import compact

TRIANGLES, STRIP, FAN = 4, 5, 6
WIDTHS = {
    "POSITION": (3,),
    "NORMAL": (3,),
    "TANGENT": (3, 4),
    "TEXCOORD": (2,),
    "COLOR": (3, 4),
    "JOINTS": (4,),
    "WEIGHTS": (4,),
}
_STORAGE = ("bufferView", "byteOffset", "sparse", "extensions")
_INSTANCING = "EXT_mesh_gpu_instancing"
# Extensions that we read, or that say nothing of where the triangles are.
_HARMLESS = re.compile(r".*_(materials?|textures?|lights|techniques|animation|gaussian)_|KHR_mesh_quantization|VRM")


def read_gltf(path: Path, data: bytes) -> Asset:
    with opened(path, data) as (document, buffers):
        asset = _read(document, buffers)
        _check_pose(asset)
        check_materials(asset)
    used, required = (asset.document[key] for key in ("extensionsUsed", "extensionsRequired"))
    for name in dict.fromkeys([*required, *([_INSTANCING] if _INSTANCING in used else [])]):
        if not _HARMLESS.match(name):
            warn(f"{path}: {name[:80]} is kept but not applied, so other viewers may show the model otherwise")
    return asset


@contextmanager
def opened(path: Path, data: bytes) -> Iterator[tuple[Json, Buffers]]:
    """A file's JSON and buffers. An error that malformed JSON causes in the block becomes an `InputError`."""
    document, chunk = split_container(data)
    try:
        conform(document)
        yield document, Buffers(path, document, chunk, len(data))
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        detail = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)[:120]
        raise InputError(f"is not valid glTF 2.0 ({detail}); check it with glTF-Validator") from error


def _read(document: Json, buffers: Buffers) -> Asset:
    meshes = document.get("meshes", [])
    primitives = [(index, p) for index, mesh in enumerate(meshes) for p in mesh["primitives"] if is_surface(p)]
    check_triangle_count(sum(_declared_triangles(document, p) for _, p in primitives))
    users = Counter(p["attributes"]["POSITION"] for _, p in primitives)
    parts = [
        _part(document, buffers, mesh, p, shared=users[p["attributes"]["POSITION"]] > 1)
        for mesh, p in primitives
        if _declared_triangles(document, p)
    ]
    kept = {key: value for key, value in document.items() if key not in ("buffers", "bufferViews", "accessors")}
    kept["meshes"] = [{**mesh, "primitives": [p for p in mesh["primitives"] if not is_surface(p)]} for mesh in meshes]
    if "nodes" not in kept:  # a library of meshes: show them all
        kept["nodes"] = [{"mesh": index} for index in range(len(meshes))]
    others = [p for mesh in kept["meshes"] for p in mesh["primitives"]]
    if any(DRACO in p.get("extensions", {}) for p in others):
        raise InputError("has Draco-compressed points or lines; export it without them")
    undone = {DRACO, *MESHOPT, *([] if others else ["KHR_mesh_quantization"])}
    for key in ("extensionsUsed", "extensionsRequired"):
        kept[key] = [name for name in kept.get(key, []) if name not in undone]
    images = _images(kept, buffers)
    fillers = {index for index, accessor in enumerate(document.get("accessors", [])) if accessor == FILLER}
    consumed = {index for _, p in primitives for index in _accessors_of(p)} | fillers
    consumed -= set(_accessors_in_use(kept))
    spare = set(range(len(document.get("bufferViews", [])))) - set(_views_read(document))
    accessors = {
        index: _accessor(buffers, index, accessor)
        for index, accessor in enumerate(document.get("accessors", []))
        if index not in consumed
    }
    views = {index: buffers.copy(index) for index in sorted(spare)}
    used = set(document.get("extensionsUsed", []))
    storage = "meshopt" if used & {DRACO, *MESHOPT} else "quantized" if "KHR_mesh_quantization" in used else "plain"
    parts = [part for part in parts if len(part.triangles)]
    return Asset(tuple(parts), kept, images, accessors, views, tuple(buffers.sources), storage)


def _accessor(buffers: Buffers, index: int, accessor: Json) -> Accessor:
    if not accessor["count"]:
        raise InputError(f"its accessor {index} is empty; check it with glTF-Validator")
    return Accessor(buffers.accessor(index), {k: v for k, v in accessor.items() if k not in _STORAGE})


def is_surface(primitive: Json) -> bool:
    return primitive.get("mode", TRIANGLES) in (TRIANGLES, STRIP, FAN) and "POSITION" in primitive["attributes"]


def _declared_triangles(document: Json, primitive: Json) -> int:
    count = document["accessors"][primitive.get("indices", primitive["attributes"]["POSITION"])]["count"]
    return max(count // 3 if primitive.get("mode", TRIANGLES) == TRIANGLES else count - 2, 0)


def _part(document: Json, buffers: Buffers, mesh: int, primitive: Json, shared: bool) -> Part:
    """A primitive that has its vertices `shared` with others keeps only those that it uses."""
    extensions = dict(primitive.get("extensions", {}))
    draco = extensions.pop(DRACO, None)
    faces, decoded = decode_draco(buffers.view(draco["bufferView"]), draco) if draco else (None, {})
    positions = document["accessors"][primitive["attributes"]["POSITION"]]
    if faces is not None:
        buffers.claim(faces.nbytes + sum(values.nbytes for values in decoded.values()))
    elif not positions.keys() & {"bufferView", "sparse"}:
        packing = next(iter([*extensions, *positions.get("extensions", {})]), "a way that is not read")
        raise InputError(f"its positions are missing, or packed by {packing[:80]}; export it without compression")
    count = len(decoded["POSITION"]) if "POSITION" in decoded else positions["count"]

    def attributes(named: Json, decoded: dict[str, Array]) -> dict[str, Array]:
        return {
            name: _attribute(
                name, decoded[name] if name in decoded else buffers.accessor(index), document["accessors"][index], count
            )
            for name, index in named.items()
        }

    values = _complete(attributes(primitive["attributes"], decoded))
    if faces is not None:  # Draco gives a list of triangles, whatever the mode
        check_indices(faces, count)
        triangles = _triangles(faces.ravel(), TRIANGLES)
    else:
        indices = buffers.indices(primitive["indices"], count) if "indices" in primitive else np.arange(count)
        triangles = _triangles(indices, primitive.get("mode"))
    targets = tuple(attributes(target, {}) for target in primitive.get("targets", []))
    other = {key: value for key, value in (("extensions", extensions), ("extras", primitive.get("extras"))) if value}
    part = Part(triangles, values, mesh, primitive.get("material"), targets, other)
    if not shared:
        return part
    used, numbers = compact(triangles, count)
    return part.remade(used, numbers[triangles])


def _triangles(indices: Array, mode: int | None) -> Array:
    indices = indices.view(np.int32) if indices.dtype == np.uint32 else indices.astype(np.int32)
    if mode == STRIP:
        return unstrip(indices)
    if mode == FAN:
        return np.c_[indices[1:-1], indices[2:], np.full(len(indices) - 2, indices[0])]
    return indices[: len(indices) // 3 * 3].reshape(-1, 3)


def _attribute(name: str, values: Array, accessor: Json, count: int) -> Array:
    """Undo quantisation. Joints and applications' own integers stay integers."""
    kind = name.partition("_")[0]
    if len(values) != count or values.shape[1] not in WIDTHS.get(kind, (1, 2, 3, 4)):
        raise wrong_size(name)
    if kind == "JOINTS":
        check_indices(values, 1 << 16, "joint")
        return values if values.dtype == np.uint8 else values.astype(np.uint16)
    if accessor.get("normalized"):
        return fractions(values)
    return values.astype(np.float32, copy=False) if kind in WIDTHS else values


def _complete(attributes: dict[str, Array]) -> dict[str, Array]:
    """As glTF requires: tangents have a handedness, and joints have weights, of which none is negative."""
    if (tangents := attributes.get("TANGENT")) is not None and tangents.shape[1] == 3:
        attributes["TANGENT"] = np.pad(tangents, ((0, 0), (0, 1)), constant_values=1)
    for name in [name.replace("JOINTS_", "WEIGHTS_") for name in attributes if name.startswith("JOINTS_")]:
        np.maximum(attributes[name], 0, out=attributes[name])
    return attributes


def _images(document: Json, buffers: Buffers) -> tuple[bytes, ...]:
    """Read the images. A missing one is removed from its materials, and a blank image keeps its number."""
    owner = buffers.sources[0]
    images, linked = [], dict[str, bytes | None]()
    for index, image in enumerate(document.get("images", [])):
        data = data_uri(image["uri"]) if "uri" in image else buffers.copy(image["bufferView"])
        if data is not None:
            images.append(checked_texture(data, f"{owner}: image {index}"))
            continue
        if (name := unquote(image["uri"])) in linked:
            buffers.claim(len(linked[name] or b""))  # it will be written once for each
        else:
            linked[name] = read_texture(owner, name, buffers.sources)
        images.append(linked[name])
    storage = ("uri", "bufferView", "mimeType")
    document["images"] = [{k: v for k, v in image.items() if k not in storage} for image in document.get("images", [])]
    files = tuple(image or blank_image() for image in images)
    document |= with_formats_declared(document, files)
    textures = enumerate(document.get("textures", []))
    lost = {index for index, texture in textures if not all(images[i] for i in texture_sources(texture))}
    document["materials"] = [without_textures(material, {*lost, -1}) for material in document.get("materials", [])]
    drop_unity_textures(document, lost)
    return files


def _accessors_of(primitive: Json) -> Iterator[int]:
    for named in (primitive["attributes"], *primitive.get("targets", [])):
        yield from named.values()
    yield primitive.get("indices", -1)


def _accessors_in_use(document: Json) -> Iterator[int]:
    """Accessors that the rest of the document needs, even if a part shares them."""
    for mesh in document["meshes"]:
        for primitive in mesh["primitives"]:
            yield from _accessors_of(primitive)
    for animation in document.get("animations", []):
        for sampler in animation["samplers"]:
            yield from (sampler["input"], sampler["output"])


def _views_read(document: Json) -> Iterator[int]:
    """Buffer views whose content becomes arrays and images."""
    packed = [p.get("extensions", {}).get(DRACO, {}) for mesh in document.get("meshes", []) for p in mesh["primitives"]]
    for user in (*document.get("accessors", []), *document.get("images", []), *packed):
        sparse = user.get("sparse", {})
        for place in (user, sparse.get("indices", {}), sparse.get("values", {})):
            yield place.get("bufferView", -1)


def _check_pose(asset: Asset) -> None:
    """Refuse an asset that cannot be posed now, so that later work does not fail halfway."""
    instances, worlds = asset.instances(), world_matrices(asset)
    check_triangle_count(sum(len(asset.parts[index].triangles) for index, _ in instances))
    check_vertex_count(sum(len(asset.parts[index].positions) for index, _ in instances))
    for index, node in instances:
        part = asset.parts[index]
        reach = check_finite(part.positions, "coordinates")
        for weight, target in zip(default_weights(asset, part, node), part.targets, strict=True):
            reach += weight and abs(weight) * sum(check_finite(v, "morph targets") for v in target.values())
        matrices = placement(asset, part, node, worlds)
        check_finite(matrices, "transforms")
        check_finite(np.r_[reach, np.abs(matrices).max(axis=0) @ (reach, reach, reach, 1)], "posed coordinates")
