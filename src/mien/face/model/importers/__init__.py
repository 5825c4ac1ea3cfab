"""Head models from the user's own files."""

from mien.face.model.importers.load import load_head_model

__all__ = ["load_head_model"]
