"""The best-looking file for a number of bytes."""

from mien.optimizer.packing.packer import pack

__all__ = ["pack"]
