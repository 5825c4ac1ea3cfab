"""Readers and writers of Gaussian splat files."""
