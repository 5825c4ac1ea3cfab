"""Levels of detail: mesh simplification that is weighted by saliency."""
