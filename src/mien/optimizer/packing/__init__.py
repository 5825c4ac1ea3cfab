"""Makes the best-looking compressed GLB that fits a number of bytes."""

from mien.optimizer.packing.packer import pack

__all__ = ["pack"]
