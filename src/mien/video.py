"""Video files, frame by frame and in constant memory, decoded by OpenCV's FFmpeg.

OpenCV reports a broken frame as it does the end, and the declared number of frames is often a guess.
So damage is told by frames that follow a failure, and by the sizes that the container gives its parts.
"""

import os
import struct
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about
from mien.files import PathLike
from mien.media import MAX_SIDE

ENDINGS = (".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts")
AHEAD = 4  # frames that may wait for the consumer
_RETRIES = 2000  # broken frames in a row that are stepped over
_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_SEGMENT, _CLUSTER = 0x18538067, 0x1F43B675  # Matroska's elements that hold the frames
_lock = threading.Lock()  # OpenCV takes FFmpeg's options from the environment

# Keeps FFmpeg quiet. OpenCV reads this once, when the process first reads or writes any video.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


@dataclass(frozen=True, eq=False)
class Frame:
    index: int  # among the frames that could be read, from 0
    seconds: float  # since the first frame, by the file's own clock
    image: Array  # (H, W, 3) uint8 RGB, upright and with square pixels


class Video:
    """A local MP4, QuickTime, Matroska, WebM, AVI or MPEG-TS file, whatever its name ends in.

    `rate` is in frames a second. `count` is the number of frames as declared, which may be off, or None.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        with about(path):
            with self._file() as file:
                self._container = _container(file.read(1024))
            with self._capture() as capture:
                rate, count = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
                # A browser's recording and some AVI files give their clock's ticks in place of frames.
                self.rate: float = rate if 0 < rate <= 240 else _measured_rate(capture)
                self.count: int | None = int(count) if 0 < count < 2**30 and 0 < rate < 1.5 * self.rate else None

    def frames(self) -> Generator[Frame, None, None]:
        """Every frame that can be read, decoded a few ahead on a thread; then InputError if the file is damaged."""
        with about(self.path), closing(self._decoded()) as decoded:
            decoder = ThreadPoolExecutor(1, thread_name_prefix="mien-video")
            try:
                waiting = deque(decoder.submit(next, decoded, None) for _ in range(AHEAD))
                while (frame := waiting.popleft().result()) is not None:
                    waiting.append(decoder.submit(next, decoded, None))
                    yield frame
            finally:
                decoder.shutdown(cancel_futures=True)

    def _decoded(self) -> Generator[Frame, None, None]:
        count, failures, start, seconds, broken = 0, 0, 0.0, -1.0, None
        with self._capture() as capture:
            while failures < _RETRIES:
                if (image := _next_image(capture)) is None:
                    failures += 1
                    continue
                broken = count if failures and broken is None else broken
                clock = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                start = start if count else clock
                seconds = clock - start if clock - start > seconds else seconds + 1 / self.rate
                yield Frame(count, seconds, image)
                count, failures = count + 1, 0
        if not count:
            raise InputError("is damaged at frame 0, or its codec cannot be read; convert it to H.264 in MP4")
        if broken is not None or not self._is_whole(count):
            cause = "is cut short or damaged" if broken is None else f"is damaged at frame {broken}"
            raise InputError(f"{cause}: it ended at frame {count}, after {seconds:.1f} s; copy or export it again")

    def _is_whole(self, frames: int) -> bool:
        with self._file() as file:
            size = os.fstat(file.fileno()).st_size
            try:
                if not _WHOLE[self._container](file, size):
                    return False
                is_short = frames < (self.count or 0) - max(4, self.rate / 4)
                return not (is_short and self._container == "mov" and _shows_all(file, size))
            except struct.error:  # it ends inside a header
                return False

    @contextmanager
    def _file(self) -> Iterator[BinaryIO]:
        try:
            if not self.path.is_file():
                raise InputError("is a folder; name a file" if self.path.is_dir() else "no such file on this machine")
            with self.path.open("rb") as file:
                yield file
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})") from error

    @contextmanager
    def _capture(self) -> Iterator[cv2.VideoCapture]:
        with _confined(self._container):
            capture = cv2.VideoCapture(_name_for_opencv(self.path), cv2.CAP_FFMPEG)
        try:
            if not capture.isOpened():
                raise InputError(
                    "has no video that can be read, or is damaged before frame 0; export it as H.264 in MP4"
                )
            capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
            _check_sides(capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
            yield capture
        finally:
            capture.release()


def _name_for_opencv(path: Path) -> str:
    """Absolute, so that no part of it reads as a protocol; and UTF-8, as OpenCV crashes on anything else."""
    try:
        return str(path.absolute()).encode().decode()
    except UnicodeError as error:
        raise InputError("its name is not UTF-8; rename it") from error


def _container(head: bytes) -> str:
    """FFmpeg's name for the format that starts so. None of these leads it to other files."""
    if head[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip"):
        return "mov"
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return "matroska"
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        return "avi"
    if _packet_size(head):
        return "mpegts"
    if not head:
        raise InputError("the file is empty; export it again")
    raise InputError("is not an MP4, MOV, MKV, WebM, AVI or MPEG-TS video; convert it to one")


@contextmanager
def _confined(container: str) -> Iterator[None]:
    """FFmpeg may not guess another format from the name or the content, and OpenCV may not print."""
    with _lock:
        options, level = os.environ.get(_OPTIONS), cv2.utils.logging.getLogLevel()
        os.environ[_OPTIONS] = f"input_format;{container}|format_whitelist;{container}|protocol_whitelist;file"
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        try:
            yield
        finally:
            cv2.utils.logging.setLogLevel(level)
            del os.environ[_OPTIONS]
            os.environ.update({} if options is None else {_OPTIONS: options})


def _check_sides(*sides: float) -> None:
    if max(sides) > MAX_SIDE:
        raise InputError(f"its frames are over the limit of {MAX_SIDE:,} pixels a side; scale it down")


def _next_image(capture: cv2.VideoCapture) -> Array | None:
    try:
        is_read, image = capture.read()
    except cv2.error:
        return None
    if not is_read:
        return None
    height, width = size = image.shape[:2]
    wide, high = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    if min(wide, high) > 0:  # a camcorder's pixels are not square
        is_turned = capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
        stretch = high / wide if is_turned else wide / high
        width, height = round(width * max(stretch, 1)), round(height / min(stretch, 1))
    _check_sides(width, height)
    return cv2.cvtColor(image if size == (height, width) else cv2.resize(image, (width, height)), cv2.COLOR_BGR2RGB)


def _measured_rate(capture: cv2.VideoCapture) -> float:
    """From the times of the first frames."""
    times = [capture.get(cv2.CAP_PROP_POS_MSEC) for _ in range(30) if capture.grab()]
    return 1000 * (len(times) - 1) / float(np.ptp(times)) if len(set(times)) > 1 else 30.0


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
