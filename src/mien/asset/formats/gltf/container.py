"""A glTF or GLB file's JSON and binary chunk."""

import json
import struct
from math import isfinite
from pathlib import Path

from mien.asset.model import Json
from mien.errors import InputError
from mien.io.files import opened_file

CUT_SHORT = "holds less data than it declares; the file is cut short or damaged"
_CHUNKS = 8  # that are looked at; the JSON and the binary one must be the first two


def split_container(data: bytes) -> tuple[Json, memoryview | None]:
    """The JSON, and a GLB's binary chunk."""
    chunks = {b"JSON": memoryview(data)}
    if data.startswith(b"glTF"):
        chunks, offset = {}, 12
        if len(data) < 20 or (end := struct.unpack_from("<I", data, 8)[0]) > len(data):
            raise InputError(CUT_SHORT)
        if data[4] != 2:
            raise InputError(f"is glTF version {data[4]}; export it as glTF 2.0")
        for _ in range(_CHUNKS):
            if offset + 8 <= end:
                length, kind = struct.unpack_from("<I4s", data, offset)
                chunks.setdefault(kind, memoryview(data)[offset + 8 : offset + 8 + length])
                offset += 8 + length
    return parsed(bytes(chunks.get(b"JSON", b""))), chunks.get(b"BIN\0")


def json_text(path: Path) -> bytes:
    """A GLB's binary chunk stays on disk."""
    with opened_file(path) as file:
        start = file.read(20)
        length = min(int.from_bytes(start[12:16], "little"), path.stat().st_size)
        return file.read(length) if start.startswith(b"glTF") else start + file.read()


def parsed(text: bytes) -> Json:
    try:
        return json.loads(text.rstrip(b"\0"), parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        raise InputError("has no valid glTF JSON; it is cut short or another kind of file") from error


def _finite(text: str) -> float:
    if not isfinite(value := float(text)):
        raise InputError(f"holds {text[:40]}, which is not a finite number; mend or export it again")
    return value
