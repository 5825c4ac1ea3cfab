"""Writes an asset and its levels of detail as the one character that an engine imports."""
