"""All the judges of one asset: one for each head, and one for the whole figure."""

from dataclasses import replace
from functools import cached_property

from mien.asset import Asset, flatten
from mien.asset.splats.model import Splats
from mien.optimizer.metrics.figure_metric import FigureMetric
from mien.optimizer.metrics.head_metric import Errors, HeadMetric
from mien.perception.facemap.saliency_map import Saliency


class AssetMetric:
    def __init__(self, maps: Saliency) -> None:
        self._anatomy = anatomy = maps.anatomy
        self._judges = [
            HeadMetric(anatomy.share_of(number, maps.surface), head, maps.values)
            for number, head in enumerate(anatomy.subjects)
        ]

    @cached_property
    def _figure(self) -> FigureMetric:
        return FigureMetric(self._anatomy)

    def heads(self, candidate: Asset | Splats, *, back: bool = True) -> list[Errors]:
        """A verdict for each head, drawn without the others. An asset without any stands in a head's place."""
        if isinstance(candidate, Splats):
            return [judge(candidate, back=back) for judge in self._judges]
        surface = flatten(candidate)
        return [judge(self._anatomy.share_of(k, surface), back=back) for k, judge in enumerate(self._judges)]

    def __call__(self, candidate: Asset | Splats, *, back: bool = True, figure: bool = True) -> Errors:
        """The verdict on the head that came out worst, with `body` and `hands` if `figure` is set."""
        verdict = max(self.heads(candidate, back=back), key=lambda own: own.face or 0)
        errors = self._figure(candidate) if figure else {}
        face = verdict.face if self._anatomy.faces else None
        return replace(verdict, face=face, body=errors.get("body"), hands=errors.get("hands"))
