"""Textures on a budget of bytes or of texels."""

from mien.optimizer.textures.compression import Limits, Texturer, texture

__all__ = ["Limits", "Texturer", "texture"]
