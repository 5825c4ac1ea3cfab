"""Face photos: pose and neutrality scores, and the tools to evaluate such scores. Names load on first use."""

from typing import TYPE_CHECKING

from mien.lazy import lazy_names

if TYPE_CHECKING:
    from mien.quality.discard import edc as edc
    from mien.quality.grid import synth as synth
    from mien.quality.matching import pairs as pairs
    from mien.quality.refit import fit as fit
    from mien.quality.scoring import score as score

_HOMES = {"discard": ("edc",), "grid": ("synth",), "matching": ("pairs",), "refit": ("fit",), "scoring": ("score",)}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
