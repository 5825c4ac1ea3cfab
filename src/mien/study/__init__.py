"""Perceptual studies: stimuli, the observers' page, sampling and scaling. Names load on first use."""

from lazy_loader import attach_stub

# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
