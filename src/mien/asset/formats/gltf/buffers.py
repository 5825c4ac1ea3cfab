"""Reading a glTF file's buffers and accessors."""

import base64
from pathlib import Path
from urllib.parse import unquote, unquote_to_bytes

import numpy as np

from mien.arrays import Array
from mien.asset.formats.gltf.compression import MESHOPT, decode_meshopt
from mien.asset.formats.gltf.container import CUT_SHORT
from mien.asset.formats.linked import find_linked, warn_unread
from mien.asset.formats.root import HOW_TO_WIDEN, Root
from mien.asset.model import Json, check_decoded, check_indices
from mien.errors import InputError
from mien.io.files import read_bytes

COMPONENTS = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
FILLER = {"type": "SCALAR", "componentType": 5126, "count": 1}  # the accessor that we write where a number is unused
SHAPES = {
    "SCALAR": (1, 1),
    "VEC2": (1, 2),
    "VEC3": (1, 3),
    "VEC4": (1, 4),
    "MAT2": (2, 2),
    "MAT3": (3, 3),
    "MAT4": (4, 4),
}


def data_uri(uri: str) -> bytes | None:
    """The content of a `data:` URI, or None for any other."""
    if uri[:5].lower() != "data:":
        return None
    kind, _, content = uri.partition(",")
    return base64.b64decode(unquote(content)) if kind.lower().endswith(";base64") else unquote_to_bytes(content)


def fractions(values: Array) -> Array:
    """What the integers of a normalised accessor stand for."""
    return np.maximum(values / np.iinfo(values.dtype).max, -1).astype(np.float32)


def wrong_size(name: str) -> InputError:
    return InputError(f"a primitive's {name[:80]} has the wrong size; check it with glTF-Validator")


class Buffers:
    """Reads views and accessors on demand, checking each against its bounds first."""

    def __init__(self, path: Path, document: Json, chunk: memoryview | None, size: int) -> None:
        self.sources = [path]
        self._document, self._chunk = document, chunk
        self._buffers: dict[int, memoryview] = {}
        self._unpacked: dict[int, memoryview] = {}
        self._files: dict[Path, bytes] = {}
        self._stored, self._decoded = size, 0

    def _buffer(self, index: int) -> memoryview:
        if index not in self._buffers:
            uri = self._document["buffers"][index].get("uri")
            data: bytes | memoryview | None = None if index else self._chunk
            if uri is not None and (data := data_uri(uri)) is None:
                data = self._linked(unquote(uri))
            if data is None:
                raise InputError(CUT_SHORT)
            self._buffers[index] = memoryview(data)
        return self._buffers[index]

    def _linked(self, name: str) -> bytes:
        owner, what = self.sources[0], f"its buffer {name[:80]!r}"
        path = find_linked(owner.parent, name, root := Root(owner.parent))
        if path is None and root.refused:
            raise InputError(f"{what} lies outside its folder; {HOW_TO_WIDEN}")
        if path is None:
            raise InputError(f"{what} is missing; put it in the same folder")
        warn_unread(owner, what, root, path)
        if (real := path.resolve()) not in self._files:
            self.sources.append(path)
            self._files[real] = read_bytes(path)
            self._stored += len(self._files[real])
        return self._files[real]

    def claim(self, size: int) -> None:
        """Count bytes that are about to be decoded against the limits."""
        self._decoded += size
        check_decoded(self._decoded, self._stored)

    def _range(self, place: Json) -> memoryview:
        start, length = place.get("byteOffset", 0), place["byteLength"]
        data = self._buffer(place["buffer"])[start : start + length]
        if len(data) != length:
            raise InputError(CUT_SHORT)
        return data

    def view(self, index: int) -> memoryview:
        view = self._document["bufferViews"][index]
        packed = next(filter(None, map(view.get("extensions", {}).get, MESHOPT)), None)
        if packed and index not in self._unpacked:
            data = self._range(packed)
            self.claim(packed["count"] * packed["byteStride"])
            self._unpacked[index] = decode_meshopt(data, packed)
        return self._unpacked[index] if packed else self._range(view)

    def copy(self, index: int) -> bytes:
        self.claim(len(data := self.view(index)))
        return bytes(data)

    def indices(self, index: int, count: int) -> Array:
        """(N,) numbers of some of `count` vertices."""
        values = self.accessor(index)
        if values.shape[1] != 1 or values.dtype.kind == "f":
            raise InputError("a primitive's indices are not single integers; check it with glTF-Validator")
        check_indices(values, count)
        return values[:, 0]

    def accessor(self, index: int) -> Array:
        """(count, components) in the stored type; matrices by columns."""
        accessor = self._document["accessors"][index]
        dtype, shape = np.dtype(COMPONENTS[accessor["componentType"]]), SHAPES[accessor["type"]]
        stored = self._elements(accessor, accessor["count"], dtype, shape) if "bufferView" in accessor else None
        self.claim(accessor["count"] * shape[0] * shape[1] * 4)
        size = accessor["count"], shape[0] * shape[1]
        values = np.zeros(size, dtype) if stored is None else stored.copy().reshape(size)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._elements(sparse["indices"], sparse["count"], index_type, (1, 1)).ravel()
            check_indices(rows, len(values))
            values[rows] = self._elements(sparse["values"], sparse["count"], dtype, shape).reshape(-1, size[1])
        return values

    def _elements(self, place: Json, count: int, dtype: "np.dtype[np.generic]", shape: tuple[int, int]) -> Array:
        """(count, columns, rows), still in the buffer."""
        data, start = self.view(place["bufferView"]), place.get("byteOffset", 0)
        column = shape[1] * dtype.itemsize
        column += -column % 4 if shape[0] > 1 else 0  # a matrix's columns start on four-byte bounds
        stride = self._document["bufferViews"][place["bufferView"]].get("byteStride") or column * shape[0]
        end = start + (count - 1) * stride + (shape[0] - 1) * column + shape[1] * dtype.itemsize
        if stride < column * shape[0]:
            raise InputError("a buffer view's byteStride is less than its elements; check it with glTF-Validator")
        if end > len(data):
            raise InputError(CUT_SHORT)
        return np.ndarray((count, *shape), dtype, data, start, (stride, column, dtype.itemsize))
