"""Face photos: pose and neutrality scores, and the tools to evaluate such scores. Names load on first use."""

from lazy_loader import attach_stub

# The public names stand in __init__.pyi.
__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
