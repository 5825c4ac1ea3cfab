"""A study in the browser: what observers are shown, and what they answered."""

from lazy_loader import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
