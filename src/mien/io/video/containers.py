"""Parses video containers: finds a file's format and whether it is mirrored, and checks that it is complete."""

import os
import struct
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from mien.errors import InputError

SEGMENT, CLUSTER = 0x18538067, 0x1F43B675  # the Matroska elements that hold the frames
_TRACKS, _TRACK, _VIDEO, _PROJECTION = 0x1654AE6B, 0xAE, 0xE0, 0x7670
_PROJECTION_TYPE, _YAW, _PITCH = 0x7671, 0x7673, 0x7674


class Box(NamedTuple):
    """A box of an MP4 or QuickTime file (ISO 14496-12). Positions are in bytes from the start of the file."""

    kind: bytes
    start: int
    body: int  # where the header ends
    end: int  # as the header declares it; in a damaged file it may lie before `body` or past the file's end


class Element(NamedTuple):
    """An element of a Matroska or WebM file. Positions are in bytes from the start of the file."""

    kind: int
    body: int  # where the header ends
    end: int  # as the header declares it
    has_size: bool  # a live recording does not give the size of its segment and clusters


def boxes(file: BinaryIO, start: int, end: int) -> Iterator[Box]:
    """Yield the boxes between two positions, without their children. Raises `struct.error` if a header is cut off."""
    while start + 8 <= end:
        length, kind = _read(file, start, ">I4s")
        body, box_end = start + 8, start + length if length else end
        if length == 1:  # a 64-bit length follows
            (length,) = _read(file, body, ">Q")
            body, box_end = start + 16, start + length
        yield Box(kind, start, body, box_end)
        start = max(box_end, body) if length else end


def element_at(file: BinaryIO, start: int) -> Element | None:
    """Read an element's header, or return None if it is not valid. Raises `struct.error` if it is cut off."""
    numbers, at = [], start
    for _ in ("identifier", "size"):
        width = 9 - _read(file, at, "B")[0].bit_length()
        if width > 8:
            return None
        numbers.append(int.from_bytes(_read(file, at, f"{width}s")[0]))
        at += width
    all_ones = (1 << 7 * width) - 1
    size = numbers[1] & all_ones
    return Element(numbers[0], at, at + size, has_size=size != all_ones)


def container_of(head: bytes) -> str:
    """Return FFmpeg's name for the format that starts with these bytes.

    None of the accepted formats can make FFmpeg open other files.
    """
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
    """Return whether the file is complete.

    `is_short` says that fewer frames were read than the file declares. This counts as damage only in the MP4 files
    whose declared count is reliable.
    """
    size = os.fstat(file.fileno()).st_size
    try:
        return _WHOLE[container](file, size) and not (is_short and container == "mov" and _shows_all(file, size))
    except struct.error:  # it ends inside a header
        return False


def is_mirrored(file: BinaryIO, container: str) -> bool:
    """Return whether the first video track is to be shown as its mirror image, besides any rotation."""
    size = os.fstat(file.fileno()).st_size
    try:
        return (
            _mirrored_mov(file, size) if container == "mov" else container == "matroska" and _mirrored_mkv(file, size)
        )
    except struct.error:  # it ends inside a header, which `is_whole` reports
        return False


def _mirrored_mov(file: BinaryIO, size: int) -> bool:
    """The display matrix is the product of the track's and the movie's, and mirrors if its determinant is negative."""
    for track in _inside(file, (0, size), b"moov", b"trak"):
        if any(_read(file, at, "8x4s") == (b"vide",) for at, _ in _inside(file, track, b"mdia", b"hdlr")):
            headers = [(at, 40) for at, _ in _inside(file, track, b"tkhd")[:1]]
            headers += [(at, 36) for at, _ in _inside(file, (0, size), b"moov", b"mvhd")[:1]]
            # Version 1 of either header has three times of 64 bits before the matrix.
            matrices = [_read(file, at + skip + 12 * _read(file, at, "B")[0], ">2i4x2i") for at, skip in headers]
            return sum(a * d < b * c for a, b, c, d in matrices) == 1
    return False


def _mirrored_mkv(file: BinaryIO, size: int) -> bool:
    """Matroska mirrors a flat picture by half a turn of yaw. Like FFmpeg, this ignores a projection with a pitch."""

    def first(span: tuple[int, int], *kinds: int) -> tuple[int, int] | None:
        at, end = span
        while at < min(end, size) and (element := element_at(file, at)) and element.kind != CLUSTER:
            found = (element.body, element.end if element.has_size else end)
            if element.kind == kinds[0] and (inner := first(found, *kinds[1:]) if kinds[1:] else found):
                return inner
            at = element.end
        return None

    def number(span: tuple[int, int], kind: int) -> float:
        start, end = first(span, _PROJECTION, kind) or (0, 0)
        return float(_read(file, start, {1: "B", 4: ">f", 8: ">d"}[end - start])[0]) if end - start in (1, 4, 8) else 0

    video = first((0, size), SEGMENT, _TRACKS, _TRACK, _VIDEO) or (0, 0)
    return abs(number(video, _YAW)) == 180 and not number(video, _PITCH) and not number(video, _PROJECTION_TYPE)


def _inside(file: BinaryIO, span: tuple[int, ...], *kinds: bytes) -> list[tuple[int, ...]]:
    """Return where the bodies of the boxes at a path start and end."""
    found: list[tuple[int, ...]] = [(box.body, box.end) for box in boxes(file, *span) if box.kind == kinds[0]]
    return [box for outer in found for box in _inside(file, outer, *kinds[1:])] if kinds[1:] else found


def _read(file: BinaryIO, at: int, layout: str) -> tuple[Any, ...]:
    file.seek(at)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _whole_mov(file: BinaryIO, size: int) -> bool:
    """Check only the boxes that hold the video, because phones append data of their own."""
    last, is_fragmented = b"", False
    for last, _, _, end in boxes(file, 0, size):
        is_fragmented |= last == b"moof"
        if (end > size and last in (b"mdat", b"moov", b"moof")) or (is_fragmented and last == bytes(4)):
            return False
    return last != b"moof"


def _shows_all(file: BinaryIO, size: int) -> bool:
    """Return whether the declared frames are all shown: the movie is not fragmented, and no edit list hides a part."""

    inside = partial(_inside, file)

    def clock(header: int) -> tuple[int, ...]:
        """Return a header's ticks per second, and its duration in ticks."""
        return _read(file, header, ">20xIQ" if _read(file, header, "B")[0] else ">12xII")

    for header, _ in inside((0, size), b"moov", b"mvhd")[:1]:
        for track in inside((0, size), b"moov", b"trak"):
            for (edits, _), (media, _) in zip(
                inside(track, b"edts", b"elst"), inside(track, b"mdia", b"mdhd"), strict=False
            ):
                is_long, count = _read(file, edits, ">B3xI")
                ticks, duration = clock(media)
                shown = _read(file, edits + 8, ">Q" if is_long else ">I")[0] / max(clock(header)[0], 1)
                if count > 1 or duration / max(ticks, 1) - shown > 0.1:
                    return False
    return not inside((0, size), b"moof")


def _whole_matroska(file: BinaryIO, size: int) -> bool:
    """Walk from block to block, and check that the last one ends where the segment or the file does."""
    at, end = 0, size
    while at < end:
        element = element_at(file, at)
        if element is None:
            return False
        if element.kind == SEGMENT and element.has_size and element.end > element.body:
            end = element.end
        at = element.body if element.kind in (SEGMENT, CLUSTER) else element.end
    return at == end <= size


def _whole_avi(file: BinaryIO, size: int) -> bool:
    """Walk from chunk to chunk. A file over a gigabyte consists of several RIFF chunks in a row."""
    at = end = 0
    while at < end or (at + 4 <= size and _read(file, at, "4s") == (b"RIFF",)):
        kind, length = _read(file, at, "<4sI")
        listed = file.read(4)
        if not kind.replace(b" ", b"").isalnum():
            return False
        if kind == b"RIFF":
            # A file that was written to a pipe has no length here, as its writer could not seek back.
            end = at + 8 + length if 0 < length < 2**32 - 1 else size
        at += 12 if kind == b"RIFF" or (kind, listed) == (b"LIST", b"movi") else 8 + length + length % 2
    return max(at - 1, end) <= size


def _packet_size(head: bytes) -> int:
    """Return the packet size of a transport stream, or 0 if it is not one. Camcorders add four bytes to each packet."""
    return next((size for size in (188, 192) if head[size - 188 :: size][:4] == b"GGGG"), 0)


def _whole_mpegts(file: BinaryIO, size: int) -> bool:
    """Check that every packet starts with the sync byte. A cut exactly between two packets cannot be detected."""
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
