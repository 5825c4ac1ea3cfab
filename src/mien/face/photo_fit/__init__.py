"""Finds faces in photos, and fits the head model to them."""
