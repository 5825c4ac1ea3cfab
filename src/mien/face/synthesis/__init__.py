"""Synthetic skin and portraits of a head model."""
