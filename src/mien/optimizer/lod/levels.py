"""Turns a budget of triangles or of error into levels of detail."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.asset import Asset
from mien.errors import BudgetError
from mien.face.landmarks.points import Head
from mien.optimizer.lod.simplifier import Simplifier
from mien.optimizer.lod.surface_distance import SurfaceDistance, warn_of_fault
from mien.optimizer.settings import FEWEST_TRIANGLES, Settings, check_counts, check_fractions

TRIES = 9  # the most simplifications in the search for an error bound; more would come closer and take longer


@dataclass(frozen=True, eq=False)
class Level:
    """One level of detail, as `lod_chain` returns it."""

    asset: Asset
    screen_height: int | None  # pixels; below it this level is safe to show. None for the source itself
    fault: str | None = None  # what is grossly wrong with it, if anything is


@dataclass(frozen=True)
class Budget:
    """How far to simplify. One of the three fields has a value for each level, and the others are empty."""

    triangles: Sequence[int] = ()
    ratio: Sequence[float] = ()
    max_error: Sequence[float] = ()

    @classmethod
    def of(cls, *choices: float | Sequence[float] | None, required: bool = True) -> "Budget":
        values: list[Any] = [() if v is None else tuple(v) if np.iterable(v) else (v,) for v in choices]
        budget = cls(*values)
        if not int(required) <= sum(map(bool, values)) <= 1:
            raise BudgetError("give one budget: --triangles, --ratio or --max-error")
        check_counts(budget.triangles)
        check_fractions(budget.ratio, "a ratio")
        check_fractions(budget.max_error, "an error")
        return budget

    @property
    def level_count(self) -> int:
        return len(self.triangles or self.ratio or self.max_error)

    def simplifier(self, asset: Asset, settings: Settings, heads: tuple[Head, ...] | None = None) -> Simplifier:
        """Make the simplifier. Under an error bound it evens out the regions' errors, which needs fewest triangles."""
        return Simplifier(asset, settings, heads, even_errors=bool(self.max_error))

    def simplify(self, simplifier: Simplifier) -> list[Asset]:
        if self.max_error:
            return [_within(simplifier, limit) for limit in self.max_error]
        counts = self.triangles or [int(ratio * simplifier.asset.triangle_count + 1e-9) for ratio in self.ratio]
        check_counts(counts)
        return simplifier.chain(counts)


def levels_of(simplifier: Simplifier, budget: Budget, *, only_sound: bool = False, heights: bool = True) -> list[Level]:
    """Make the levels, and warn of their faults.

    With `only_sound`, levels after the first are left out if they have a fault. Without `heights`, the screen heights
    are not measured, and are None.
    """
    assets = budget.simplify(simplifier)
    distance = SurfaceDistance(simplifier)
    screen_heights = distance.screen_heights(assets) if heights or simplifier.settings.merge else [None for _ in assets]
    levels = list(map(Level, assets, screen_heights, map(distance.fault, assets)))
    levels = [level for number, level in enumerate(levels) if not (only_sound and number and level.fault)]
    for level in levels:
        warn_of_fault(simplifier.asset, level.fault)
    if simplifier.settings.merge:
        from mien.optimizer.merging import merged

        levels = [replace(level, asset=merged(level.asset, simplifier, level.screen_height)) for level in levels]
    return _sharing(levels) if simplifier.settings.share else levels


def _sharing(levels: list[Level]) -> list[Level]:
    """Share the images, and keep animations only in the finest level. They play on all, since all have its nodes."""
    finest = max(levels, key=lambda level: level.asset.triangle_count)
    assets = (level.asset if level is finest else level.asset.without_animations() for level in levels)
    return [replace(level, asset=replace(own, shares_images=True)) for level, own in zip(levels, assets, strict=True)]


def level_bytes(levels: Sequence[Level], encoded: Sequence[Mapping[Path, bytes]]) -> list[int]:
    """The size of each level's `encoded` files. A file that levels share counts for the finest one that has it."""
    sizes, counted = [0] * len(levels), set[Path]()
    for number in sorted(range(len(levels)), key=lambda k: -levels[k].asset.triangle_count):
        sizes[number] = sum(len(data) for path, data in encoded[number].items() if path not in counted)
        counted.update(encoded[number])
    return sizes


def _within(simplifier: Simplifier, limit: float) -> Asset:
    """Search for about the fewest triangles whose errors are all at most `limit`.

    Each guess assumes that the error falls as the count to the power −0.7. If that guess lies outside the counts that
    are still possible, their geometric mean is tried.
    """
    best, low, high = simplifier.original, FEWEST_TRIANGLES, simplifier.original.triangle_count
    count = min(2000, high // 2)
    for _ in range(TRIES):
        if not low < count < high or high < 1.03 * low:
            break
        try:
            (candidate,) = simplifier.chain([count])
            error = simplifier.metric(candidate, back=False).worst()
        except BudgetError:
            candidate, error = best, 2 * limit
        best, low, high = (candidate, low, count) if error <= limit else (best, count, high)
        if 0.98 * limit < error <= limit:
            break
        count = int(count * (max(error, 1e-6) / (0.99 * limit)) ** (1 / 0.7))
        count = count if low < count < high else int(np.sqrt(low * high))
    return best
