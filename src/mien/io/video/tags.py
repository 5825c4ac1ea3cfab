"""Takes the tags out of MP4 and WebM files. Streams stay as they are, and nothing moves."""

import mmap
import shutil
from collections.abc import Iterator
from pathlib import Path

from mien.errors import InputError

MEDIA_TYPES = {".mp4": "video/mp4", ".m4v": "video/mp4", ".mov": "video/mp4", ".webm": "video/webm"}

_EBML = b"\x1aE\xdf\xa3"
# ISO 14496-12 boxes, and Matroska's Segment and Info; Tags, Attachments and Title.
_BOX_PARENTS, _BOX_TAGS = (b"moov", b"trak"), (b"udta", b"meta", b"uuid")
_ELEMENT_PARENTS, _ELEMENT_TAGS = (b"\x18S\x80g", b"\x15I\xa9f"), (b"\x12T\xc3g", b"\x19A\xa4i", b"{\xa9")


def copy_bare(source: Path, copy: Path, size: int) -> None:
    """Copy a video without its tags, padded to `size`, which must be 16 bytes more than it has."""
    shutil.copyfile(source, copy)
    with copy.open("r+b") as file:
        start = file.read(8)
        if start[:4] != _EBML and start[4:] not in (b"ftyp", b"moov", b"mdat", b"wide", b"free"):
            raise InputError("is not an MP4 or WebM video; convert it")
        tags, filler = (_tag_elements, _void) if start[:4] == _EBML else (_tag_boxes, _free)
        with mmap.mmap(file.fileno(), 0) as data:
            for first, last in list(tags(data)):
                data[first:last] = filler(last - first).ljust(last - first, b"\0")
        file.write(filler(size - file.seek(0, 2)))
        file.truncate(size)


def _tag_boxes(data: mmap.mmap) -> Iterator[tuple[int, int]]:
    at, end = 0, len(data)
    while at + 8 <= end:
        size, kind, header = int.from_bytes(data[at : at + 4]) or end - at, data[at + 4 : at + 8], 8
        if size == 1:
            size, header = int.from_bytes(data[at + 8 : at + 16]), 16
        _check(header <= size <= end - at)
        if kind in _BOX_TAGS:
            yield at, at + size
        at += header if kind in _BOX_PARENTS else size  # children are walked as siblings


def _tag_elements(data: mmap.mmap) -> Iterator[tuple[int, int]]:
    at, end = 0, len(data)
    while at < end:
        middle = at + 9 - data[at].bit_length()
        _check(middle < end and data[middle] > 0)
        width = 9 - data[middle].bit_length()
        unknown, kind, body = (1 << 7 * width) - 1, data[at:middle], middle + width
        size = int.from_bytes(data[middle:body]) & unknown
        _check(size == unknown or body + size <= end)
        if kind in _ELEMENT_PARENTS or size == unknown:
            size = 0
        elif kind in _ELEMENT_TAGS:
            yield at, body + size
        at = body + size


def _free(size: int) -> bytes:
    """The header of an empty box of this size."""
    return size.to_bytes(4) + b"free" if size < 1 << 32 else b"\0\0\0\1free" + size.to_bytes(8)


def _void(size: int) -> bytes:
    """The header of an empty element of this size."""
    width = min(8, size - 1)
    return b"\xec" + (1 << 7 * width | size - 1 - width).to_bytes(width)


def _check(sound: bool) -> None:
    if not sound:
        raise InputError("the video is damaged or cut short; export it again")
