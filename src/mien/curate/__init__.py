"""Generates heads, and learns an art director's verdicts on them. Names load on first use."""

from typing import TYPE_CHECKING

from mien.lazy import lazy_names

if TYPE_CHECKING:
    from mien.curate.generation import generate as generate
    from mien.curate.live import export as export
    from mien.curate.live import serve as serve
    from mien.curate.training import train as train
    from mien.curate.verdicts import apply as apply

_HOMES = {"generation": ("generate",), "live": ("export", "serve"), "training": ("train",), "verdicts": ("apply",)}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
