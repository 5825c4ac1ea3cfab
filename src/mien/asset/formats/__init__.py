"""Readers and writers of mesh and splat files."""
