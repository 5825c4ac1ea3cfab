"""Reads calibrated photos, from COLMAP or a `transforms.json`, and undistorts them to pinhole pictures."""

from mien.optimizer.splats.photos.reading import Photos, read_photos

__all__ = ["Photos", "read_photos"]
