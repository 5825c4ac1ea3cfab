"""The binary encoding of FBX 7.4: nested records of typed values, between a header and a footer."""

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.errors import OutputError

VERSION = 7400
# Autodesk's SDK derives the file's and the footer's ids from the creation time, and checks them. These three agree.
CREATION_TIME = "1970-01-01 10:00:00:000"
FILE_ID = bytes.fromhex("28b32aebb624ccc2bfc8b02aa92bfcf1")
_FOOTER_ID = bytes.fromhex("fabcab09d0c8d466b176fb831cf7267e")
_LAST_BYTES = bytes.fromhex("f85a8c6adef5d97eece90ce3758f290b")
_END_OF_LIST = bytes(13)
_ARRAY_CODES = {"float64": b"d", "float32": b"f", "int64": b"l", "int32": b"i"}
_LEAST_COMPRESSED = 128  # bytes


class Long(int):
    """An integer that is stored in 64 bits, as ids and times are."""


Value = bool | int | float | str | bytes | Array


class Record(NamedTuple):
    name: str
    values: Sequence[Value] = ()
    children: Sequence["Record"] | None = None  # an empty list is still written, with its end mark


def fields(**values: Value) -> list[Record]:
    """A record with one value for each keyword."""
    return [Record(name, [value]) for name, value in values.items()]


def encode_records(records: Sequence[Record]) -> bytes:
    """The whole file."""
    data = bytearray(b"Kaydara FBX Binary  \0\x1a\0" + struct.pack("<I", VERSION))
    for record in records:
        _append(data, record)
    data += _END_OF_LIST + _FOOTER_ID + bytes(4)
    data += bytes(16 - len(data) % 16) + struct.pack("<I", VERSION) + bytes(120) + _LAST_BYTES
    return bytes(data)


def _append(data: bytearray, record: Record) -> None:
    start, values = len(data), b"".join(map(_encoded, record.values))
    data += bytes(12) + bytes([len(record.name)]) + record.name.encode() + values
    if record.children is not None:
        for child in record.children:
            _append(data, child)
        data += _END_OF_LIST
    if len(data) >= 2**32:
        raise OutputError("would be over FBX's limit of 4 GiB; split or reduce it")
    struct.pack_into("<3I", data, start, len(data), len(record.values), len(values))


def _encoded(value: Value) -> bytes:
    if isinstance(value, bool):
        return b"C" + bytes([value])
    if isinstance(value, int):
        return struct.pack("<cq", b"L", value) if isinstance(value, Long) else struct.pack("<ci", b"I", value)
    if isinstance(value, float):
        return struct.pack("<cd", b"D", value)
    if isinstance(value, str):
        text = value.encode(errors="replace")
        return struct.pack("<cI", b"S", len(text)) + text
    if isinstance(value, bytes):
        return struct.pack("<cI", b"R", len(value)) + value
    raw = np.asarray(value, value.dtype.newbyteorder("<")).tobytes()
    compressed = len(raw) >= _LEAST_COMPRESSED
    stored = zlib.compress(raw) if compressed else raw
    return struct.pack("<c3I", _ARRAY_CODES[value.dtype.name], value.size, compressed, len(stored)) + stored
