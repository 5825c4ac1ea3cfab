"""The container of Niantic's SPZ: a header and tables of bytes, under gzip up to version 3 and zstd from 4."""

import gzip
import struct
import sys
import zlib
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset.formats.splats.checks import check_count
from mien.asset.model import check_decoded
from mien.asset.splats.harmonics import MAX_DEGREE
from mien.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAGIC = b"NGSP"
DAMAGED = "holds other data than its SPZ header says; the file is cut short or damaged"
_HEADER = struct.Struct("<4sIIBBBB")
_LONG_HEADER = 32  # bytes, from version 4
_HAS_EXTENSIONS = 2
_MAX_EXTENSIONS = 64 << 20  # bytes
_MAX_SPLATS_PER_BYTE = 1024 / 9  # Niantic's own bound


class Header(NamedTuple):
    version: int
    splats: int
    degree: int
    fraction_bits: int
    flags: int = 0
    streams: int = 0

    def sizes(self) -> list[int]:
        """Bytes of the positions, opacities, colours, scales, rotations and higher harmonics."""
        widths = (
            6 if self.version == 1 else 9,
            1,
            3,
            3,
            3 if self.version < 3 else 4,
            3 * self.degree * (self.degree + 2),
        )
        return [width * self.splats for width in widths]


def pack(header: Header, tables: list[Array]) -> bytes:
    """Encode a file of version 3 or lower."""
    return gzip.compress(b"".join([_HEADER.pack(MAGIC, *header), *(t.tobytes() for t in tables)]), 6, mtime=0)


def unpack(data: bytes) -> tuple[Header, list[Array], dict[int, bytes]]:
    """The header, the six (N, K) tables, and the extensions by number. No more is inflated than the header names."""
    try:
        header, tables, extensions = (_unpack_zstd if data.startswith(MAGIC) else _unpack_gzip)(data)
        if list(map(len, tables)) != header.sizes():
            raise InputError(DAMAGED)
        records = _records(extensions) if header.flags & _HAS_EXTENSIONS else {}
    except (struct.error, zlib.error, zstd.ZstdError) as error:
        raise InputError(DAMAGED) from error
    return header, [np.frombuffer(table, np.uint8).reshape(header.splats, -1) for table in tables], records


def _header(start: bytes, file_size: int) -> Header:
    if not start.startswith(MAGIC):
        raise InputError("has no SPZ header; it is cut short or another kind of file")
    header = Header(*_HEADER.unpack_from(start)[1:])
    if not 1 <= header.version <= 4:
        raise InputError(f"is SPZ version {header.version}; save it as version 4 or less")
    check_count(header.splats)
    if header.degree > 4 or header.fraction_bits > 24 or header.splats > _MAX_SPLATS_PER_BYTE * file_size:
        raise InputError(DAMAGED)
    check_decoded(4 * header.splats * (11 + 3 * (min(header.degree, MAX_DEGREE) + 1) ** 2), file_size)  # as floats
    return header


def _unpack_gzip(data: bytes) -> tuple[Header, list[bytes], bytes]:
    stream = zlib.decompressobj(16 + zlib.MAX_WBITS)
    header = _header(stream.decompress(data, _HEADER.size) if data.startswith(b"\x1f\x8b") else b"", len(data))
    tables = [stream.decompress(stream.unconsumed_tail, size) if size else b"" for size in header.sizes()]
    extensions = stream.decompress(stream.unconsumed_tail, _MAX_EXTENSIONS if header.flags & _HAS_EXTENSIONS else 1)
    if not stream.eof:
        raise InputError(DAMAGED)
    return header, tables, extensions


def _unpack_zstd(data: bytes) -> tuple[Header, list[bytes], bytes]:
    header = _header(data, len(data))
    (contents,) = struct.unpack_from("<I", data, _HEADER.size)
    lengths = struct.unpack_from(f"<{2 * header.streams}Q", data, contents)[::2]
    spans = pairwise(accumulate(lengths, initial=contents + 16 * header.streams))
    tables = []
    for size in header.sizes():
        start, end = next(spans, (0, 0)) if size else (0, 0)
        stream = zstd.ZstdDecompressor()
        tables.append(stream.decompress(data[start:end], size + 1))
        if size and not stream.eof:
            raise InputError(DAMAGED)
    return header, tables, data[_LONG_HEADER:contents]


def _records(data: bytes) -> dict[int, bytes]:
    records, offset = {}, 0
    while offset < len(data):
        kind, length = struct.unpack_from("<II", data, offset)
        if not kind:
            raise InputError(DAMAGED)
        records[kind] = data[offset + 8 : (offset := offset + 8 + length)]
    return records
