"""STL, binary and ASCII. Facet normals are ignored and equal corners are joined."""

import re
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset.formats.build import Builder
from mien.asset.formats.text import parse_rows
from mien.asset.material import PLAIN_GREY
from mien.asset.model import Asset, check_triangle_count
from mien.errors import InputError
from mien.geometry.weld import distinct_rows

_HEADER = 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def read_stl(path: Path, data: bytes) -> Asset:
    # Many binary files start with "solid" too, but their triangle count holds a zero byte, which text never does.
    is_text = b"\0" not in data[:_HEADER] and b"solid" in data[:_HEADER].lower()
    corners = _text_corners(data.lower()) if is_text else _binary_corners(data)
    builder = Builder(path)
    if len(corners):
        firsts, vertices = distinct_rows(corners)
        material = builder.material("default", PLAIN_GREY)
        builder.part(path.stem, {"POSITION": (corners[firsts], vertices.reshape(-1, 3))}, material)
    return builder.asset()


def _binary_corners(data: bytes) -> Array:
    count = int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    check_triangle_count(count)
    if len(data) < _HEADER + count * _FACET.itemsize:
        raise InputError("holds fewer triangles than its header says; the file is cut short")
    return np.frombuffer(data, _FACET, count, _HEADER)["corners"].reshape(-1, 3)


def _text_corners(text: bytes) -> Array:
    rows = re.findall(rb"[\r\n][ \t]*vertex([^\r\n]*)", text)
    check_triangle_count(len(rows) // 3)
    values, counts = parse_rows(rows, "vertex")
    if text.rfind(b"endsolid") < text.rfind(b"endloop") or len(rows) % 3 or (counts != 3).any():
        raise InputError("a facet or the closing `endsolid` is incomplete; the file is cut short")
    return values.reshape(-1, 3)
