"""Makes textures fit a budget of bytes or of texels."""

from mien.optimizer.textures.compression import TextureLimits, TextureOptimizer, texture

__all__ = ["TextureLimits", "TextureOptimizer", "texture"]
