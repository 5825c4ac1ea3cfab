"""Generates natural, varied heads from a head model."""
