"""Reads action units and expression categories from photos, videos and 3D heads."""
