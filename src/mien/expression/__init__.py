"""Action units and expression categories. Labels describe appearance, never feelings. Names load on first use."""

from typing import TYPE_CHECKING

from mien.lazy import lazy_names

if TYPE_CHECKING:
    from mien.expression.at_rest import resting as resting
    from mien.expression.posing import pose as pose
    from mien.expression.reading import read as read
    from mien.expression.training import train as train

_HOMES = {"at_rest": ("resting",), "posing": ("pose",), "reading": ("read",), "training": ("train",)}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
