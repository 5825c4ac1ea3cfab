"""Video files."""

from mien.video.frames import ENDINGS, Frame, Video

__all__ = ["ENDINGS", "Frame", "Video"]
