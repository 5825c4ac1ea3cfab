"""Which container a video file is, and whether it is whole by the sizes that it gives its parts."""

import os
import struct
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

from mien.errors import InputError

_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675  # Matroska's elements that hold the frames


def container_of(head: bytes) -> str:
    """FFmpeg's name for the format that starts so. None of these leads it to other files."""
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip"):
        return "mov"
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return "matroska"
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        return "avi"
    if _packet_size(head):
        return "mpegts"
    raise InputError("is not an MP4, MOV, MKV, WebM, AVI or MPEG-TS video; convert it to one")


def is_whole(file: BinaryIO, container: str, *, is_short: bool) -> bool:
    """`is_short` says that fewer frames were read than it declares, which few containers do reliably."""
    size = os.fstat(file.fileno()).st_size
    try:
        return _WHOLE[container](file, size) and not (is_short and container == "mov" and _shows_all(file, size))
    except struct.error:  # it ends inside a header
        return False


def _read(file: BinaryIO, at: int, layout: str) -> tuple[Any, ...]:
    file.seek(at)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _boxes(file: BinaryIO, at: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each QuickTime box's kind, and where its content starts and ends."""
    while at + 8 <= end:
        (length, kind), header = _read(file, at, ">I4s"), 8
        if length == 1:
            (length,), header = _read(file, at + 8, ">Q"), 16
        yield kind, at + header, (at := at + max(length, header) if length else end)


def _whole_mov(file: BinaryIO, size: int) -> bool:
    """Phones append data of their own, so only the boxes that hold the video must fit."""
    last, is_fragmented = b"", False
    for last, _, end in _boxes(file, 0, size):
        is_fragmented |= last == b"moof"
        if (end > size and last in (b"mdat", b"moov", b"moof")) or (is_fragmented and last == bytes(4)):
            return False
    return last != b"moof"


def _shows_all(file: BinaryIO, size: int) -> bool:
    """Whether the count is of frames that are shown: the movie is in one piece, and no edit list hides a part."""

    def inside(span: tuple[int, ...], *kinds: bytes) -> list[tuple[int, ...]]:
        found: list[tuple[int, ...]] = [box[1:] for box in _boxes(file, *span) if box[0] == kinds[0]]
        return [box for outer in found for box in inside(outer, *kinds[1:])] if kinds[1:] else found

    def clock(header: int) -> tuple[int, ...]:
        """Ticks a second, and the duration in them."""
        return _read(file, header, ">20xIQ" if _read(file, header, "B")[0] else ">12xII")

    for header, _ in inside((0, size), b"moov", b"mvhd")[:1]:
        for track in inside((0, size), b"moov", b"trak"):
            for (edits, _), (media, _) in zip(
                inside(track, b"edts", b"elst"), inside(track, b"mdia", b"mdhd"), strict=False
            ):
                (is_long, count), (ticks, duration) = _read(file, edits, ">B3xI"), clock(media)
                shown = _read(file, edits + 8, ">Q" if is_long else ">I")[0] / max(clock(header)[0], 1)
                if count > 1 or duration / max(ticks, 1) - shown > 0.1:
                    return False
    return not inside((0, size), b"moof")


def _whole_matroska(file: BinaryIO, size: int) -> bool:
    """Steps from block to block. A live recording gives its segment and clusters no size."""
    at, end = 0, size
    while at < end:
        numbers = []
        for _ in ("identifier", "size"):
            if (width := 9 - _read(file, at, "B")[0].bit_length()) > 8:
                return False
            numbers.append(int.from_bytes(_read(file, at, f"{width}s")[0]))
            at += width
        kind, length = numbers[0], numbers[1] - (1 << 7 * width)
        if kind not in (_SEGMENT, _CLUSTER):
            at += length
        elif kind == _SEGMENT and 0 < length < (1 << 7 * width) - 1:
            end = at + length
    return at == end <= size


def _whole_avi(file: BinaryIO, size: int) -> bool:
    """Steps from chunk to chunk. A file over a gigabyte is several RIFFs in a row."""
    at = end = 0
    while at < end or (at + 4 <= size and _read(file, at, "4s") == (b"RIFF",)):
        kind, length, listed = *_read(file, at, "<4sI"), file.read(4)
        if not kind.replace(b" ", b"").isalnum():
            return False
        if kind == b"RIFF":
            end = at + 8 + length if 0 < length < 2**32 - 1 else size  # a pipe's writer cannot go back to give it
        at += 12 if kind == b"RIFF" or (kind, listed) == (b"LIST", b"movi") else 8 + length + length % 2
    return max(at - 1, end) <= size


def _packet_size(head: bytes) -> int:
    """Of a transport stream, or else 0. A camcorder puts four bytes before each packet."""
    return next((size for size in (188, 192) if head[size - 188 :: size][:4] == b"GGGG"), 0)


def _whole_mpegts(file: BinaryIO, size: int) -> bool:
    """Every packet starts with the same byte. A cut between two packets cannot be told from the end."""
    if not (packet := _packet_size(file.read(1024))) or size % packet:
        return False
    file.seek(0)
    return not any(part[packet - 188 :: packet].strip(b"G") for part in iter(lambda: file.read(4096 * packet), b""))


_WHOLE: dict[str, Callable[[BinaryIO, int], bool]] = {
    "mov": _whole_mov,
    "matroska": _whole_matroska,
    "avi": _whole_avi,
    "mpegts": _whole_mpegts,
}
