"""Lays arrays into a glTF's buffer. Arrays of one kind share a buffer view, which is compressed as a whole."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset.formats.gltf.buffers import COMPONENTS, FILLER, SHAPES
from mien.asset.formats.gltf.compression import MESHOPT
from mien.asset.model import Json

VERTICES, INDICES = 34962, 34963
CODES = {np.dtype(dtype): code for code, dtype in COMPONENTS.items()}
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4"}
SPARSE_JSON = 130  # about the bytes that an accessor's `sparse` object takes
WORTH_COMPRESSING = 256  # bytes; below this, the extension's JSON costs more than it saves


class Stored(NamedTuple):
    """An array as a file holds it."""

    values: Array  # (N, K) what a reader gets, in the accessor's component type
    normalized: bool = False
    filter: str | None = None  # one of meshopt's, with the (N, stride) bytes that it decodes into the values
    rows: Array | None = None


class Kind(NamedTuple):
    name: str  # arrays with the same name have alike values, and compress best together
    stride: int
    target: int | None = None
    mode: str = "ATTRIBUTES"
    filter: str | None = None


@dataclass
class Stream:
    view: int
    content: bytearray = field(default_factory=bytearray)


def _free(taken: Container[int]) -> Iterator[int]:
    return (index for index in count() if index not in taken)


def _rows(stored: Stored, *, padded: bool, columns: int = 1) -> Array:
    if stored.rows is not None:
        return stored.rows
    rows = np.ascontiguousarray(stored.values).reshape(len(stored.values) * columns, -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 4))) if padded or columns > 1 else rows
    return rows.reshape(len(stored.values), -1)


def short_floats(values: Array) -> list[float]:
    """With the fewest digits that give the same single-precision numbers."""
    numbers = [float(str(value)) for value in values]
    return [int(number) if number.is_integer() and abs(number) < 1e15 else number for number in numbers]


class Streams:
    def __init__(
        self, views: Container[int], accessors: Container[int], *, compress: bool, compress_sparse: bool
    ) -> None:
        """The numbers in `views` and `accessors` are reserved: only a call with that `index` takes one."""
        self._compress, self._free_views, self._free_accessors = compress, _free(views), _free(accessors)
        self._compress_sparse = compress_sparse
        self._streams: dict[Kind, Stream] = {}
        self._blobs: dict[int, bytes] = {}
        self._accessors: dict[int, Json] = {}
        self._known: dict[tuple[object, ...], int] = {}
        self._index_lists: dict[bytes, Json] = {}

    def blob(self, data: bytes, index: int | None = None) -> int:
        """Store bytes in a buffer view of their own, which is never compressed. Returns its number."""
        self._blobs[index := next(self._free_views) if index is None else index] = data
        return index

    def _place(self, kind: Kind, rows: Array) -> Json:
        if kind not in self._streams:
            self._streams[kind] = Stream(next(self._free_views))
        offset = len((stream := self._streams[kind]).content)
        stream.content += rows.tobytes()
        return {"bufferView": stream.view, **({"byteOffset": offset} if offset else {})}

    def accessor(
        self, name: str, stored: Stored, *, target: int | None = None, bounded: bool = False,
        moving: Array | None = None, given: Json | None = None, index: int | None = None,
    ) -> int:  # fmt: skip
        """Store an array, and return the number of its accessor.

        Equal arrays share one accessor, unless `index` is set. `given` holds properties to keep, such as its name.

        For a morph target, `moving` lists the vertices that any target of its primitive moves. It may then be sparse.
        """
        values = stored.values
        key = name, target, values.shape, values.dtype, stored.normalized, values.tobytes()
        if index is None and key in self._known:
            return self._known[key]
        entry: Json = dict(given or {"type": TYPES[values.shape[1]]}) | {
            "componentType": CODES[values.dtype],
            "count": len(values),
        }
        if stored.normalized:
            entry["normalized"] = True
        if bounded:
            entry |= {"min": short_floats(values.min(axis=0)), "max": short_floats(values.max(axis=0))}
        rows = _rows(stored, padded=target == VERTICES, columns=SHAPES[entry["type"]][0])
        if moving is None or values.any():  # an empty target needs no data
            mode = "TRIANGLES" if name == "triangles" else "ATTRIBUTES"
            sparse = None if moving is None else self._sparse(name, stored, moving)
            entry |= sparse or self._place(Kind(name, rows.shape[1], target, mode, stored.filter), rows)
        self._accessors[number := next(self._free_accessors) if index is None else index] = entry
        if index is None:
            self._known[key] = number
        return number

    def _sparse(self, name: str, stored: Stored, moving: Array) -> Json | None:
        """The accessor's `sparse` entry, or None if that is no smaller.

        It lists either the vertices that this target moves, or a run of `moving`, which all targets share.
        """
        if self._compress and not self._compress_sparse:
            return None
        rows, changed = _rows(stored, padded=False), np.flatnonzero(stored.values.any(axis=1))
        if self._compress and rows.shape[1] % 4:  # meshopt takes no such stride
            return None
        dtype = np.dtype("<u2" if moving[-1] <= 0xFFFF else "<u4")
        kind, index_kind = Kind(name, rows.shape[1], filter=stored.filter), Kind("rows", dtype.itemsize, mode="INDICES")
        first, last = np.searchsorted(moving, changed[[0, -1]]).tolist()
        own = self._size(kind, rows[changed]) + self._size(index_kind, changed.astype(dtype))
        shared = self._size(kind, rows[moving[first : last + 1]])
        dense = _rows(stored, padded=True)
        if min(own, shared) + SPARSE_JSON >= self._size(kind._replace(stride=dense.shape[1]), dense):
            return None
        listed, first, last = (changed, 0, len(changed) - 1) if own < shared else (moving, first, last)
        if (key := listed.astype(dtype).tobytes() + dtype.str.encode()) not in self._index_lists:
            self._index_lists[key] = self._place(index_kind, listed.astype(dtype))
        indices = self._index_lists[key] | {"componentType": CODES[dtype]}
        if first:
            indices["byteOffset"] = indices.get("byteOffset", 0) + first * dtype.itemsize
        values = self._place(kind, rows[listed[first : last + 1]])
        return {"sparse": {"count": last + 1 - first, "indices": indices, "values": values}}

    def _size(self, kind: Kind, rows: Array) -> int:
        return len(_compressed(kind, bytearray(rows.tobytes()))) if self._compress else rows.nbytes

    def finish(self, buffer_place: Json) -> tuple[Json, bytes]:
        """The document's `accessors`, `bufferViews` and `buffers`, and the bytes of the first buffer."""
        while len(self._accessors) <= max(self._accessors):  # arrays have no gaps
            self._accessors[next(self._free_accessors)] = FILLER
        while len(self._blobs) + len(self._streams) <= max(self._blobs, default=-1):
            self.blob(bytes(4))
        binary, views, decoded = bytearray(), {}, 0

        def stored(data: bytes | bytearray) -> Json:
            place = {"buffer": 0, "byteOffset": len(binary), "byteLength": len(data)}
            binary.extend(data + bytes(-len(data) % 4))
            return place

        for kind, stream in self._streams.items():
            size, layout = len(stream.content), {"target": kind.target} if kind.target else {}
            layout |= {"byteStride": kind.stride} if kind.target == VERTICES else {}
            fits = kind.stride in (2, 4) if kind.mode != "ATTRIBUTES" else kind.stride % 4 == 0
            if not (kind.filter or (self._compress and fits and size > WORTH_COMPRESSING)):
                views[stream.view] = stored(stream.content) | layout
                continue
            packed = stored(_compressed(kind, stream.content)) | {
                "byteStride": kind.stride,
                "count": size // kind.stride,
            }
            packed |= {"mode": kind.mode, **({"filter": kind.filter} if kind.filter else {})}
            place = {"buffer": 1, "byteOffset": decoded, "byteLength": size}
            views[stream.view], decoded = (
                {**place, **layout, "extensions": {MESHOPT[0]: packed}},
                decoded + size + -size % 4,
            )
        views |= {index: stored(data) for index, data in self._blobs.items()}
        fallback = [{"byteLength": decoded, "extensions": {MESHOPT[0]: {"fallback": True}}}] if decoded else []
        return {
            "accessors": [entry for _, entry in sorted(self._accessors.items())],
            "bufferViews": [entry for _, entry in sorted(views.items())],
            "buffers": [{"byteLength": len(binary), **buffer_place}, *fallback],
        }, bytes(binary)


def _compressed(kind: Kind, content: bytearray) -> bytes:
    import meshopt

    if kind.mode == "ATTRIBUTES":
        return meshopt.encode_gltf_buffer(np.frombuffer(content, np.uint8).reshape(-1, kind.stride), kind.mode)
    return meshopt.encode_gltf_buffer(np.frombuffer(content, f"<u{kind.stride}").astype(np.uint32), kind.mode)
