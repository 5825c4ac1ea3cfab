"""Reading a glTF file's container, buffers and accessors."""

import base64
import json
import struct
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from mien.arrays import Array
from mien.asset.gltf.compression import MESHOPT, decode_meshopt
from mien.asset.linked import find_linked
from mien.asset.model import Json, check_indices
from mien.errors import InputError
from mien.files import MAX_BYTES, read_bytes

COMPONENTS = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
SHAPES = {
    "SCALAR": (1, 1),
    "VEC2": (1, 2),
    "VEC3": (1, 3),
    "VEC4": (1, 4),
    "MAT2": (2, 2),
    "MAT3": (3, 3),
    "MAT4": (4, 4),
}
CUT_SHORT = "holds less data than it declares; the file is cut short or damaged"


def split_container(data: bytes) -> tuple[Json, memoryview | None]:
    """The JSON, and a GLB's binary chunk."""
    chunks = {b"JSON": memoryview(data)}
    if data.startswith(b"glTF"):
        chunks, offset = {}, 12
        if len(data) < 20 or (end := struct.unpack_from("<I", data, 8)[0]) > len(data):
            raise InputError(CUT_SHORT)
        if data[4] != 2:
            raise InputError(f"is glTF version {data[4]}; export it as glTF 2.0")
        while offset + 8 <= end:
            length, kind = struct.unpack_from("<I4s", data, offset)
            chunks.setdefault(kind, memoryview(data)[offset + 8 : offset + 8 + length])
            offset += 8 + length
    return _parsed(bytes(chunks.get(b"JSON", b""))), chunks.get(b"BIN\0")


def read_json(path: Path) -> Json:
    """The JSON alone. A GLB's binary chunk stays on disk."""
    with path.open("rb") as file:
        start = file.read(20)
        length = min(int.from_bytes(start[12:16], "little"), path.stat().st_size)
        return _parsed(file.read(length) if start.startswith(b"glTF") else read_bytes(path))


def _parsed(text: bytes) -> Json:
    try:
        return json.loads(text.rstrip(b"\0"), parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        raise InputError("has no valid glTF JSON; it is cut short or another kind of file") from error


def _finite(text: str) -> float:
    if not np.isfinite(value := float(text)):
        raise InputError(f"holds {text}, which is not a finite number; mend or export it again")
    return value


def data_uri(uri: str) -> bytes | None:
    """The content of a `data:` URI, or None for any other."""
    return base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else None


def fractions(values: Array) -> Array:
    """What the integers of a normalised accessor stand for."""
    return np.maximum(values / np.iinfo(values.dtype).max, -1).astype(np.float32)


class Buffers:
    """Reads views and accessors on demand, checking each against its bounds first."""

    def __init__(self, path: Path, document: Json, chunk: memoryview | None) -> None:
        self.sources = [path]
        self._document, self._chunk = document, chunk
        self._buffers: dict[int, memoryview] = {}
        self._unpacked: dict[int, memoryview] = {}
        self._decoded = 0

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            uri = self._document["buffers"][index].get("uri")
            data = self._chunk if uri is None else data_uri(uri) or self._linked(unquote(uri))
            if data is None:
                raise InputError(CUT_SHORT)
            self._buffers[index] = memoryview(data)
        return self._buffers[index]

    def _linked(self, name: str) -> bytes:
        folder = self.sources[0].parent
        path = find_linked(folder, name)
        if path is None:
            raise InputError(f"its buffer {name[:80]!r} is missing; put it in the same folder")
        if not path.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"its buffer {name[:80]!r} lies outside its folder; move it in")
        self.sources.append(path)
        return read_bytes(path)

    def claim(self, size: int) -> None:
        """Count bytes that are about to be decoded against the limit."""
        self._decoded += size
        if size < 0 or self._decoded > MAX_BYTES:
            raise InputError("its data would be over the limit of 4 GiB when decoded; split or reduce it")

    def _range(self, place: Json) -> memoryview:
        start, length = place.get("byteOffset", 0), place["byteLength"]
        data = self._buffer(place["buffer"])[start : start + length]
        if start < 0 or len(data) != length:
            raise InputError(CUT_SHORT)
        return data

    def view(self, index: int) -> memoryview:
        view = self._document["bufferViews"][index]
        packed = next(filter(None, map(view.get("extensions", {}).get, MESHOPT)), None)
        if packed and index not in self._unpacked:
            self.claim(packed["count"] * packed["byteStride"])
            self._unpacked[index] = decode_meshopt(self._range(packed), packed)
        return self._unpacked[index] if packed else self._range(view)

    def accessor(self, index: int) -> Array:
        """(count, components) in the stored type; matrices by columns."""
        accessor = self._document["accessors"][index]
        dtype, shape = np.dtype(COMPONENTS[accessor["componentType"]]), SHAPES[accessor["type"]]
        self.claim(accessor["count"] * shape[0] * shape[1] * 4)
        if "bufferView" in accessor:
            values = self._elements(accessor, accessor["count"], dtype, shape)
        else:
            values = np.zeros((accessor["count"], shape[0] * shape[1]), dtype)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._elements(sparse["indices"], sparse["count"], index_type, (1, 1))[:, 0]
            check_indices(rows, len(values))
            values[rows] = self._elements(sparse["values"], sparse["count"], dtype, shape)
        return values

    def _elements(self, place: Json, count: int, dtype: "np.dtype[np.generic]", shape: tuple[int, int]) -> Array:
        data, start = self.view(place["bufferView"]), place.get("byteOffset", 0)
        column = shape[1] * dtype.itemsize
        column += -column % 4 if shape[0] > 1 else 0  # a matrix's columns start on four-byte bounds
        stride = self._document["bufferViews"][place["bufferView"]].get("byteStride") or column * shape[0]
        end = start + (count - 1) * stride + (shape[0] - 1) * column + shape[1] * dtype.itemsize
        if start < 0 or stride < 0 or end > len(data):
            raise InputError(CUT_SHORT)
        strided = np.ndarray((count, *shape), dtype, data, start, (stride, column, dtype.itemsize))
        return strided.copy().reshape(count, shape[0] * shape[1])
