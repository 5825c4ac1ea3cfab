"""Measures how far a level of detail lies from the visible surface of its source.

That distance says when to switch to the level, and whether it has lost its shape.
"""

from collections.abc import Sequence

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, flatten
from mien.errors import warn
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas
from mien.optimizer.lod.simplifier import Simplifier

SAMPLES = 20_000  # points on the source; more would give steadier screen heights and take longer
SHARE = 0.99  # of the visible surface that must lie within a pixel
FALL = 0.5  # a triangle's side grows as the count to the power −FALL
# A level has lost its shape if over MOST_LOST of the surface is further from it than FAR times the longest side.
FAR, MOST_LOST = 0.03, 0.05


def warn_of_fault(source: Asset, fault: str | None) -> None:
    """Warn the user if a level of `source` has a fault, as `SurfaceDistance.fault` describes it."""
    if fault:
        warn(f"{source.file or 'the asset'}: {fault}")


class SurfaceDistance:
    """The distances from points on a source's visible surface to its levels."""

    def __init__(self, simplifier: Simplifier) -> None:
        self._simplifier, source = simplifier, simplifier.surface
        seen = np.take(simplifier.seen.area, source.triangles).mean(axis=1) > 0.02
        total = np.cumsum(areas(source.positions, source.triangles) * seen)
        self._corners = source.triangles[np.searchsorted(total, (np.arange(SAMPLES) + 0.5) / SAMPLES * total[-1])]
        self._weights = np.random.default_rng(0).dirichlet((1, 1, 1), SAMPLES)[..., None]
        self._side = np.ptp(source.positions, axis=0).max()

    def _distances(self, levels: Sequence[Asset], morphs: dict[str, float]) -> Array:
        """Return (levels, SAMPLES) distances in one pose, as shares of the asset's longest side."""
        source = flatten(self._simplifier.asset, morphs) if morphs else self._simplifier.surface
        points = (source.positions[self._corners] * self._weights).sum(axis=1)
        posed = (flatten(level, morphs) for level in levels)
        distances = [TriangleTree(own.positions, own.triangles).closest(points).distance for own in posed]
        return np.array(distances) / self._side

    def fault(self, level: Asset) -> str | None:
        """Return a message if the level has lost its shape, and otherwise None."""
        if level is self._simplifier.original or (lost := np.mean(self._distances([level], {}) > FAR)) <= MOST_LOST:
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
            [np.quantile(self._distances(levels, morphs), SHARE, axis=1) for morphs in stances], axis=0, initial=1e-5
        )
        made = {
            own.triangle_count: gap
            for own, gap in zip(levels, gaps, strict=True)
            if own is not self._simplifier.original
        }
        heights: dict[int, int] = {}
        for count in sorted(made, reverse=True):
            height = int(1 / made[count])
            # One part may cause the same gap in two levels, while the error elsewhere grows with the triangles' size.
            if heights and height >= heights[finer := min(heights)]:
                height = min(heights[finer] - 1, int(heights[finer] * (count / finer) ** FALL))
            heights[count] = max(height, 1)
        return [None if level is self._simplifier.original else heights[level.triangle_count] for level in levels]
