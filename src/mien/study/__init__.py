"""Perceptual studies: stimuli, the observers' page, sampling and scaling. Names load on first use."""

from typing import TYPE_CHECKING

from mien.lazy import lazy_names

if TYPE_CHECKING:
    from mien.study.effects import anova as anova
    from mien.study.live import export as export
    from mien.study.live import serve as serve
    from mien.study.mapping import map as map
    from mien.study.sampling import next_batch as next_batch
    from mien.study.scaling import scale as scale
    from mien.study.simulation import simulate as simulate
    from mien.study.stimuli import distort as distort

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "effects": ("anova",),
        "live": ("export", "serve"),
        "mapping": ("map",),
        "sampling": ("next_batch",),
        "scaling": ("scale",),
        "simulation": ("simulate",),
        "stimuli": ("distort",),
    },
)
