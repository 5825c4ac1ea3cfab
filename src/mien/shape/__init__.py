"""Face shape: a face space, correspondence, 3D from 2D, and what changes with an attribute. Names load on first use."""

from lazy_loader import attach_stub

# The public names stand in __init__.pyi.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
