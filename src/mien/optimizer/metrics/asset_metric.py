"""Combines the metrics of one asset: one for each head, and one for the whole figure."""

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
        self._metrics = [
            HeadMetric(anatomy.share_of(number, maps.surface), head, maps.values)
            for number, head in enumerate(anatomy.subjects)
        ]

    @cached_property
    def _figure(self) -> FigureMetric:
        return FigureMetric(self._anatomy)

    def heads(self, candidate: Asset | Splats, *, back: bool = True) -> list[Errors]:
        """Measure each head, drawn without the others. An asset without a head is measured as if it were one."""
        if isinstance(candidate, Splats):
            return [metric(candidate, back=back) for metric in self._metrics]
        surface = flatten(candidate)
        return [metric(self._anatomy.share_of(k, surface), back=back) for k, metric in enumerate(self._metrics)]

    def __call__(self, candidate: Asset | Splats, *, back: bool = True, figure: bool = True) -> Errors:
        """Return the errors of the worst head, with `body` and `hands` if `figure` is set."""
        worst = max(self.heads(candidate, back=back), key=lambda own: own.face or 0)
        errors = self._figure(candidate) if figure else {}
        face = worst.face if self._anatomy.faces else None
        return replace(worst, face=face, body=errors.get("body"), hands=errors.get("hands"))
