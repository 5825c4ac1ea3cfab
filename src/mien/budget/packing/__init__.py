"""The best-looking file for a number of bytes."""

from mien.budget.packing.job import pack

__all__ = ["pack"]
