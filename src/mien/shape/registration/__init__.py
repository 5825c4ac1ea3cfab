"""Registers scans by fitting one template mesh to each. Lengths are in eye distances, in the face's frame."""
