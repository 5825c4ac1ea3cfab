"""From an Asset to a GLB, or to a glTF file with its buffer and textures beside it."""

import json
import struct
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path
from urllib.parse import quote

import numpy as np

from mien.arrays import Array
from mien.asset.gltf.buffers import COMPONENTS, SHAPES
from mien.asset.linked import image_type, plain_name, texture_path
from mien.asset.model import Asset, Json, Part

VERTICES, INDICES = 34962, 34963
_CODES = {np.dtype(dtype): code for code, dtype in COMPONENTS.items()}
_TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4"}


def encode_glb(asset: Asset, path: Path) -> dict[Path, bytes]:
    packer = _Packer(asset)
    places = [{"bufferView": packer.view(image)} for image in asset.images]
    document, binary = packer.finish(places, {})
    text = json.dumps(document, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(binary), len(text), b"JSON")
    return {path: b"".join([header, text, struct.pack("<I4s", len(binary), b"BIN\0"), binary])}


def encode_gltf(asset: Asset, path: Path) -> dict[Path, bytes]:
    files = {texture_path(path, index, image): image for index, image in enumerate(asset.images)}
    buffer = path.with_name(plain_name(path.stem) + ".bin")
    document, binary = _Packer(asset).finish([{"uri": quote(f.name)} for f in files], {"uri": quote(buffer.name)})
    return {**files, buffer: binary, path: json.dumps(document, indent=1).encode()}


def _free(taken: Mapping[int, object]) -> Iterator[int]:
    return (index for index in count() if index not in taken)


class _Packer:
    """Lays an asset's arrays into one buffer. What the document refers to keeps its number."""

    def __init__(self, asset: Asset) -> None:
        self._asset = asset
        self._binary = bytearray()
        self._views: dict[int, Json] = {}
        self._accessors: dict[int, Json] = {}
        self._free_views, self._free_accessors = _free(asset.views), _free(asset.accessors)

    def view(self, data: bytes, index: int | None = None, **other: int) -> int:
        index = next(self._free_views) if index is None else index
        self._views[index] = {"buffer": 0, "byteOffset": len(self._binary), "byteLength": len(data), **other}
        self._binary += data + bytes(-len(data) % 4)
        return index

    def _accessor(self, values: Array, description: Json, target: int | None, index: int | None = None) -> int:
        columns = SHAPES[description["type"]][0]
        rows = np.ascontiguousarray(values).reshape(len(values) * columns, -1).view(np.uint8)
        layout = {"target": target} if target else {}
        if (target == VERTICES or columns > 1) and (padding := -rows.shape[1] % 4):
            rows = np.pad(rows, ((0, 0), (0, padding)))
            layout |= {"byteStride": rows.shape[1] * columns} if target else {}
        index = next(self._free_accessors) if index is None else index
        place = {"bufferView": self.view(rows.tobytes(), **layout), "componentType": _CODES[values.dtype]}
        self._accessors[index] = {**description, **place, "count": len(values)}
        return index

    def _sparse_accessor(self, values: Array, rows: Array, description: Json) -> int:
        """Zero, but for the given rows."""
        accessor = {**description, "componentType": _CODES[values.dtype], "count": len(values)}
        if len(rows):
            indices = {"bufferView": self.view(rows.astype("<u4").tobytes()), "componentType": _CODES[np.dtype("<u4")]}
            changes = {"bufferView": self.view(values[rows].tobytes())}
            accessor["sparse"] = {"count": len(rows), "indices": indices, "values": changes}
        self._accessors[index := next(self._free_accessors)] = accessor
        return index

    def _attributes(self, attributes: Mapping[str, Array], sparse: bool = False) -> Json:
        named = {}
        for name, values in attributes.items():
            description: Json = {"type": _TYPES[values.shape[1]]}
            if name == "POSITION":
                description |= {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}
            if sparse and len(rows := np.flatnonzero(values.any(axis=1))) < len(values) / 2:
                named[name] = self._sparse_accessor(values, rows, description)
            else:
                named[name] = self._accessor(values, description, VERTICES)
        return named

    def _primitive(self, part: Part) -> Json:
        indices = part.triangles.reshape(-1, 1).astype(np.uint16 if len(part.positions) < 0xFFFF else np.uint32)
        primitive = {**part.other, "attributes": self._attributes(_well_formed(part.attributes))}
        primitive["indices"] = self._accessor(indices, {"type": "SCALAR"}, INDICES)
        if part.material is not None:
            primitive["material"] = part.material
        if part.targets:
            primitive["targets"] = [self._attributes(target, self._asset.sparse_targets) for target in part.targets]
        return primitive

    def finish(self, image_places: list[Json], buffer_place: Json) -> tuple[Json, bytes]:
        asset, document = self._asset, dict(self._asset.document)
        targets: dict[int, int] = {}
        for primitive in (p for mesh in document["meshes"] for p in mesh["primitives"]):  # points and lines
            for named in (primitive["attributes"], *primitive.get("targets", [])):
                targets |= dict.fromkeys(named.values(), VERTICES)
            targets[primitive.get("indices", -1)] = INDICES
        for index, data in asset.views.items():
            self.view(data, index)
        for index, accessor in asset.accessors.items():
            self._accessor(accessor.values, accessor.description, targets.get(index), index)
        document["meshes"] = [{**mesh, "primitives": list(mesh["primitives"])} for mesh in document["meshes"]]
        for part in asset.parts:
            document["meshes"][part.mesh]["primitives"].append(self._primitive(part))
        while len(self._accessors) <= max(self._accessors):  # arrays have no gaps
            self._accessor(np.zeros((1, 1), np.float32), {"type": "SCALAR"}, None)
        while len(self._views) <= max(self._views):
            self.view(bytes(4))
        images = zip(document.get("images", []), asset.images, image_places, strict=True)
        document |= {
            "asset": {**document["asset"], "generator": "mien"},
            "images": [{**image, "mimeType": f"image/{image_type(data)}", **place} for image, data, place in images],
            "accessors": [entry for _, entry in sorted(self._accessors.items())],
            "bufferViews": [entry for _, entry in sorted(self._views.items())],
            "buffers": [{"byteLength": len(self._binary), **buffer_place}],
        }
        return {key: value for key, value in document.items() if value != []}, bytes(self._binary)


def _well_formed(attributes: Mapping[str, Array]) -> dict[str, Array]:
    """Meet glTF's rules where sources often do not: colours within 0 to 1, and weights that sum to 1."""
    result = {k: np.clip(v, 0, 1) if k.startswith("COLOR_") else v for k, v in attributes.items()}
    if sets := [name for name in result if name.startswith("WEIGHTS_")]:
        result |= {name: np.maximum(result[name], 0) for name in sets}
        total = sum(result[name].sum(axis=1, keepdims=True, dtype=float) for name in sets)
        for name in sets:
            result[name] = (result[name] / np.where(total > 0, total, 1)).astype(np.float32)
    return result
