"""mien knows what people notice in a face. Names load on first use, so importing it costs nothing."""

from lazy_loader import attach_stub

# The public names stand in __init__.pyi.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
