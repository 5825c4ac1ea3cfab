"""How far a level of detail lies from what shows of its source: when to switch to it, and whether it is sound."""

from collections.abc import Sequence

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, flatten
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas
from mien.optimizer.lod.simplifier import Simplifier

SAMPLES = 20_000
SHARE = 0.99  # of the visible surface that must lie within a pixel
FALL = 0.5  # a triangle's side goes as this power of the count
FAR, MOST_LOST = 0.03, 0.05  # a level is unsound if more than this share lies so far off, in its longest sides


class SurfaceDistance:
    """The distances from points on a source's visible surface to its levels."""

    def __init__(self, simplifier: Simplifier) -> None:
        self._simplifier, source = simplifier, simplifier.surface
        seen = np.take(simplifier.seen.area, source.triangles).mean(axis=1) > 0.02
        total = np.cumsum(areas(source.positions, source.triangles) * seen)
        self._corners = source.triangles[np.searchsorted(total, (np.arange(SAMPLES) + 0.5) / SAMPLES * total[-1])]
        self._weights = np.random.default_rng(0).dirichlet((1, 1, 1), SAMPLES)[..., None]
        self._side = np.ptp(source.positions, axis=0).max()

    def _of(self, levels: Sequence[Asset], morphs: dict[str, float]) -> Array:
        """(levels, SAMPLES) as shares of the asset's longest side."""
        source = flatten(self._simplifier.asset, morphs) if morphs else self._simplifier.surface
        points, posed = (
            (source.positions[self._corners] * self._weights).sum(axis=1),
            (flatten(a, morphs) for a in levels),
        )
        return (
            np.array([TriangleTree(own.positions, own.triangles).closest(points).distance for own in posed])
            / self._side
        )

    def fault(self, level: Asset) -> str | None:
        """What is grossly wrong with a level, if anything is."""
        if level is self._simplifier.original or (lost := np.mean(self._of([level], {}) > FAR)) <= MOST_LOST:
            return None
        return (
            f"the level of {level.triangle_count:,} triangles has lost its shape: {lost:.0%} of the visible surface is "
            f"over {FAR:.0%} of the asset's size away from it; raise the budget"
        )

    def screen_heights(self, levels: Sequence[Asset]) -> list[int | None]:
        """For each level, the pixels that the asset's longest side may span; None for the source itself.

        At that size, 99% of the source's visible surface lies within one pixel of the level, at rest and in each
        expression. Every coarser level gets a smaller height, down to one pixel.
        """
        stances = ({}, *self._simplifier.expressions.values())
        gaps = np.max(
            [np.quantile(self._of(levels, morphs), SHARE, axis=1) for morphs in stances], axis=0, initial=1e-5
        )
        made = {
            own.triangle_count: gap
            for own, gap in zip(levels, gaps, strict=True)
            if own is not self._simplifier.original
        }
        heights: dict[int, int] = {}
        for count in sorted(made, reverse=True):
            height = int(1 / made[count])
            # One stubborn part may set the gap of two levels. The error elsewhere still grows with the triangles' size.
            if heights and height >= heights[finer := min(heights)]:
                height = min(heights[finer] - 1, int(heights[finer] * (count / finer) ** FALL))
            heights[count] = max(height, 1)
        return [None if level is self._simplifier.original else heights[level.triangle_count] for level in levels]
