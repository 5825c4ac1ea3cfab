"""Generates heads, and learns which of them an art director accepts."""

from lazy_loader import attach_stub

# The public names are listed in __init__.pyi, and each is loaded when it is first used.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
