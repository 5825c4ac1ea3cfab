"""Removes the metadata from MP4 and WebM files by overwriting it with padding. The streams do not move or change."""

import os
import shutil
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from mien.errors import InputError
from mien.io.video.containers import SEGMENT, boxes, container_of, element_at

MEDIA_TYPES = {".mp4": "video/mp4", ".m4v": "video/mp4", ".mov": "video/mp4", ".webm": "video/webm"}

_BOX_PARENTS = (b"moov", b"trak")
_BOX_TAGS = (b"udta", b"meta", b"uuid")
_ELEMENT_PARENTS = (SEGMENT, 0x1549A966)  # Segment and Info
_ELEMENT_TAGS = (0x1254C367, 0x1941A469, 0x7BA9)  # Tags, Attachments and Title
_DAMAGED = "the video is damaged or cut short; export it again"


def copy_without_tags(source: Path, copy: Path, size: int) -> None:
    """Copy a video without its metadata, and pad it to `size`, which must be at least 16 bytes more than it has."""
    shutil.copyfile(source, copy)
    with copy.open("r+b") as file:
        container = None
        with suppress(InputError):
            container = container_of(file.read(1024))
        if container not in ("mov", "matroska"):
            raise InputError("is not an MP4 or WebM video; convert it")
        find_tags, padding = (_tag_boxes, _free_box) if container == "mov" else (_tag_elements, _void_element)
        length = file.seek(0, os.SEEK_END)
        try:
            tags = list(find_tags(file, length))
        except struct.error as error:
            raise InputError(_DAMAGED) from error
        for start, end in tags:
            file.seek(start)
            file.write(padding(end - start).ljust(end - start, b"\0"))
        file.seek(length)
        file.write(padding(size - length))
        file.truncate(size)


def _tag_boxes(file: BinaryIO, length: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each box of metadata."""
    spans = [(0, length)]
    while spans:
        start, end = spans.pop()
        for box in boxes(file, start, end):
            if not box.body <= box.end <= end:
                raise InputError(_DAMAGED)
            if box.kind in _BOX_TAGS:
                yield box.start, box.end
            elif box.kind in _BOX_PARENTS:
                spans.append((box.body, box.end))


def _tag_elements(file: BinaryIO, length: int) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each element of metadata."""
    at = 0
    while at < length:
        element = element_at(file, at)
        if element is None or (element.has_size and element.end > length):
            raise InputError(_DAMAGED)
        if element.kind in _ELEMENT_PARENTS or not element.has_size:
            at = element.body
            continue
        if element.kind in _ELEMENT_TAGS:
            yield at, element.end
        at = element.end


def _free_box(size: int) -> bytes:
    """Return the header of a padding box of this size."""
    return size.to_bytes(4) + b"free" if size < 1 << 32 else b"\0\0\0\1free" + size.to_bytes(8)


def _void_element(size: int) -> bytes:
    """Return the header of a padding element of this size."""
    width = min(8, size - 1)
    return b"\xec" + (1 << 7 * width | size - 1 - width).to_bytes(width)
