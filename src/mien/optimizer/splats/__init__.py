"""A fixed number of Gaussian splats, seeded by saliency and then trained (Jiang et al. 2024, section 6.2)."""

from mien.optimizer.splats.pipeline import splat

__all__ = ["splat"]
