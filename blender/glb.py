"""Reads the arrays of a plain GLB. Blender's importer would add a second armature, materials and images."""

import json
import struct
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}


class Piece(NamedTuple):
    """A node's primitives, joined, in glTF's axes."""

    triangles: Array  # (T, 3)
    attributes: dict[str, Array]  # (V, C) by name; zero in primitives that lack one
    offsets: list[Array]  # (V, 3) for each morph target
    joints: list[str]  # the names of the skin's joints


def read_pieces(path: Path) -> dict[str, Piece]:
    """The nodes that have a mesh, by name and in node order, which is the order of mien's saliency arrays."""
    file = _File(path.read_bytes())
    return {node["name"]: file.piece(node) for node in file.document.get("nodes", ()) if "mesh" in node}


class _File:
    def __init__(self, data: bytes) -> None:
        (length,) = struct.unpack_from("<I", data, 12)
        self.document, self.binary = json.loads(data[20 : 20 + length]), memoryview(data)[28 + length :]

    def piece(self, node: dict[str, Any]) -> Piece:
        primitives = self.document["meshes"][node["mesh"]]["primitives"]
        counts = [self.document["accessors"][one["attributes"]["POSITION"]]["count"] for one in primitives]
        starts = np.cumsum([0, *counts])

        def joined(tables: list[dict[str, int]], name: str, width: int) -> Array:
            rows = np.zeros((starts[-1], width), np.float32)
            for table, start, count in zip(tables, starts, counts, strict=False):
                if name in table:
                    rows[start : start + count] = self.array(table[name])
            return rows

        tables = [one["attributes"] for one in primitives]
        kinds = {name: self.document["accessors"][index]["type"] for table in tables for name, index in table.items()}
        targets = zip(*(one.get("targets", ()) for one in primitives), strict=True)
        corners = [self.array(one["indices"]).astype(int) + starts[k] for k, one in enumerate(primitives)]
        joints = self.document["skins"][node["skin"]]["joints"] if "skin" in node else ()
        return Piece(
            np.vstack(corners).reshape(-1, 3),
            {name: joined(tables, name, _WIDTHS[kind]) for name, kind in kinds.items() if not name.startswith("COLOR")},
            [joined(list(target), "POSITION", 3) for target in targets],
            [self.document["nodes"][joint].get("name", "") for joint in joints],
        )

    def array(self, index: int) -> Array:
        accessor = self.document["accessors"][index]
        kind, shape = np.dtype(_TYPES[accessor["componentType"]]), (accessor["count"], _WIDTHS[accessor["type"]])
        values = self._view(accessor, kind, shape).copy() if "bufferView" in accessor else np.zeros(shape, kind)
        if sparse := accessor.get("sparse"):
            rows = self._view(sparse["indices"], _TYPES[sparse["indices"]["componentType"]], (sparse["count"], 1))
            values[rows[:, 0]] = self._view(sparse["values"], kind, (sparse["count"], shape[1]))
        return values / np.iinfo(kind).max if accessor.get("normalized") else values

    def _view(self, place: dict[str, Any], kind: Any, shape: tuple[int, int]) -> Array:
        view, size = self.document["bufferViews"][place["bufferView"]], np.dtype(kind).itemsize
        start = view.get("byteOffset", 0) + place.get("byteOffset", 0)
        return np.ndarray(shape, kind, self.binary, start, (view.get("byteStride", size * shape[1]), size))
