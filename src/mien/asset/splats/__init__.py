"""Gaussian splats (Kerbl et al. 2023) and their file formats."""
