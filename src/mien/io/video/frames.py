"""Reads video files frame by frame and in constant memory, with OpenCV's FFmpeg.

OpenCV reports a broken frame and the end of the file in the same way, and the declared number of frames is often a
guess. So damage is detected in two ways: a frame is read after a failure, or the container is incomplete.
"""

import os
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about
from mien.io.files import PathLike, opened_file
from mien.io.images import MAX_SIDE
from mien.io.video.containers import container_of, is_mirrored, is_whole

ENDINGS = (".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts")
AHEAD = 4  # frames decoded in advance; more would use more memory
_RETRIES = 2000  # after this many failed reads in a row, the file is taken to have ended
_OPTIONS = "OPENCV_FFMPEG_CAPTURE_OPTIONS"
_lock = threading.Lock()  # OpenCV takes FFmpeg's options from the environment

# Keeps FFmpeg quiet. OpenCV reads this once, when the process first reads or writes any video.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


@dataclass(frozen=True, eq=False)
class Frame:
    index: int  # among the frames that could be read, from 0
    seconds: float  # since the first frame, by the file's own clock
    image: Array  # (H, W, 3) uint8 RGB, upright and with square pixels


class Video:
    """A local MP4, QuickTime, Matroska, WebM, AVI or MPEG-TS file. The format is found from its content.

    `rate` is in frames per second. `count` is the declared number of frames, which may be wrong, or None if it is
    unknown.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        with about(path):
            with opened_file(path, any_size=True) as file:
                self._container = container_of(file.read(1024))
                self._is_mirrored = is_mirrored(file, self._container)
            with self._capture() as capture:
                rate, count = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
                # Browser recordings and some AVI files declare their clock's tick rate in place of the frame rate.
                self.rate: float = rate if 0 < rate <= 240 else _measured_rate(capture)
                self.count: int | None = int(count) if 0 < count < 2**30 and 0 < rate < 1.5 * self.rate else None

    def frames(self) -> Generator[Frame, None, None]:
        """Yield every readable frame, decoding a few ahead on a thread.

        If the file is damaged, raise `InputError` after the last one.
        """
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
        count = failures = 0
        start, seconds = 0.0, -1.0
        broken = None  # the index of the first frame that followed a failure
        with self._capture() as capture:
            while failures < _RETRIES:
                if (image := _next_image(capture, self._is_mirrored)) is None:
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
        with opened_file(self.path, any_size=True) as file:
            return is_whole(file, self._container, is_short=frames < (self.count or 0) - max(4, self.rate / 4))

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
    """Return an absolute path, which FFmpeg cannot mistake for a URL. It must be UTF-8, or OpenCV crashes."""
    try:
        return str(path.absolute()).encode().decode()
    except UnicodeError as error:
        raise InputError("its name is not UTF-8; rename it") from error


@contextmanager
def _confined(container: str) -> Iterator[None]:
    """During the block, restrict FFmpeg to this container format and to local files, and silence OpenCV."""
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


def _next_image(capture: cv2.VideoCapture, is_mirrored: bool) -> Array | None:
    try:
        is_read, image = capture.read()
    except cv2.error:
        return None
    if not is_read:
        return None
    is_turned = capture.get(cv2.CAP_PROP_ORIENTATION_META) % 180 == 90
    if is_mirrored:  # OpenCV has turned the stored X axis to its place, so only the stored Y axis is the wrong way
        image = cv2.flip(image, int(is_turned))
    height, width = size = image.shape[:2]
    wide, high = capture.get(cv2.CAP_PROP_SAR_NUM), capture.get(cv2.CAP_PROP_SAR_DEN)
    if min(wide, high) > 0:  # a camcorder's pixels are not square
        stretch = high / wide if is_turned else wide / high
        width, height = round(width * max(stretch, 1)), round(height / min(stretch, 1))
    _check_sides(width, height)
    return cv2.cvtColor(image if size == (height, width) else cv2.resize(image, (width, height)), cv2.COLOR_BGR2RGB)


def _measured_rate(capture: cv2.VideoCapture) -> float:
    """Estimate the frame rate from the timestamps of the first frames."""
    times = [capture.get(cv2.CAP_PROP_POS_MSEC) for _ in range(30) if capture.grab()]
    return 1000 * (len(times) - 1) / float(np.ptp(times)) if len(set(times)) > 1 else 30.0
