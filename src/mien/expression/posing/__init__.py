"""Puts action units and expression categories on a head."""
