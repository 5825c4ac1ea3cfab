"""Finds faces, their landmarks, hands and expressions on a 3D asset."""
