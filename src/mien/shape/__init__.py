"""Face shape: a face space, correspondence, 3D from 2D, and what changes with an attribute. Names load on first use."""

from typing import TYPE_CHECKING

from mien.lazy import lazy_names

if TYPE_CHECKING:
    pass

_HOMES: dict[str, tuple[str, ...]] = {}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
