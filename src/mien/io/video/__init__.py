"""Video files."""

from mien.io.video.frames import ENDINGS, Frame, Video

__all__ = ["ENDINGS", "Frame", "Video"]
