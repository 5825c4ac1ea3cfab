"""Textures on a budget of bytes or of texels."""

from mien.budget.textures.spend import Limits, Texturer, texture

__all__ = ["Limits", "Texturer", "texture"]
