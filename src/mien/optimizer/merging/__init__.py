"""Merges a level of detail into one mesh, one skin and one atlas for each alpha mode, for crowds and far levels."""

from mien.optimizer.merging.pipeline import merged

__all__ = ["merged"]
