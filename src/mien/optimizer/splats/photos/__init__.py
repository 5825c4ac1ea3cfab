"""Calibrated photos, from COLMAP or a `transforms.json`, as pure pinhole pictures."""

from mien.optimizer.splats.photos.reading import Photos, read_photos

__all__ = ["Photos", "read_photos"]
