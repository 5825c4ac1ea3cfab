"""3D assets: what they hold, their file formats, and their pose."""

from mien.asset.formats.dispatch import encode, load, save
from mien.asset.model import Asset, Part
from mien.asset.pose import Surface, flatten

__all__ = ["Asset", "Part", "Surface", "encode", "flatten", "load", "save"]
