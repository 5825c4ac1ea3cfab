"""Video files for tests."""

from itertools import chain
from pathlib import Path

import cv2

from mien.io.video import ENDINGS  # before any writing, as its import quiets FFmpeg

CODECS = {".avi": "MJPG", ".webm": "VP80"}


def write_clip(path, frames, rate=30):
    """Write (H, W, 3) uint8 RGB frames with even sides, in the container that the name ends in. Gives the path."""
    path, frames = Path(path), iter(frames)
    assert path.suffix in ENDINGS
    first = next(frames)
    codec = cv2.VideoWriter.fourcc(*CODECS.get(path.suffix, "mp4v"))
    writer = cv2.VideoWriter(str(path), cv2.CAP_FFMPEG, codec, rate, first.shape[1::-1])
    assert writer.isOpened(), f"OpenCV cannot write {path.name}"
    for frame in chain([first], frames):
        writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    writer.release()
    return path
