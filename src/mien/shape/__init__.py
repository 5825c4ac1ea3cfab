"""Statistics of face shape: a face space, registration of scans, 3D from 2D, and change with an attribute."""

from lazy_loader import attach_stub

# The public names are listed in __init__.pyi, and each is loaded when it is first used.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
