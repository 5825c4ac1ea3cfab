"""Levels of detail: `lod` for one, `lod_chain` for several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.asset import Asset, load
from mien.asset.formats.dispatch import AssetLike
from mien.errors import BudgetError, about, warn
from mien.optimizer.lod.simplifier import Simplifier
from mien.optimizer.lod.surface_distance import SurfaceDistance
from mien.optimizer.settings import FEWEST_TRIANGLES, Settings, check_counts, check_fractions

TRIES = 9


@dataclass(frozen=True, eq=False)
class Level:
    asset: Asset
    screen_height: int | None  # pixels; below it this level is safe to show. None for the source itself
    fault: str | None = None  # what is grossly wrong with it, if anything is


@dataclass(frozen=True)
class Budget:
    """One of three ways to say how far to go, each with a value for every level."""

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

    def simplifier(self, asset: Asset, settings: Settings) -> Simplifier:
        """One bound on every region's error is met soonest if those errors are even."""
        return Simplifier(asset, settings, even_errors=bool(self.max_error))

    def spend(self, simplifier: Simplifier) -> list[Asset]:
        if self.max_error:
            return [_within(simplifier, limit) for limit in self.max_error]
        counts = self.triangles or [int(ratio * simplifier.asset.triangle_count + 1e-9) for ratio in self.ratio]
        check_counts(counts)
        return simplifier.chain(counts)


def lod(
    asset: AssetLike, *, triangles: int | None = None, ratio: float | None = None, max_error: float | None = None,
    **settings: Any,
) -> Asset:  # fmt: skip
    """The asset with fewer triangles, spent where viewers look. `Settings` lists the further options.

    Give one budget: a count, a share of the source's, or an error that `face`, `hands` and `body`, as `compare`
    gives them, must all stay under. Raises `BudgetError` if the budget cannot be met, and warns if the result has
    lost its shape.
    """
    budget, chosen, asset = Budget.of(triangles, ratio, max_error), Settings(**settings), load(asset)
    with about(asset.file):
        (result,) = budget.spend(simplifier := budget.simplifier(asset, chosen))
        _tell(simplifier, SurfaceDistance(simplifier).fault(result))
    return result


def lod_chain(
    asset: AssetLike, *, triangles: Sequence[int] | None = None, ratio: Sequence[float] | None = None,
    max_error: Sequence[float] | None = None, **settings: Any,
) -> list[Level]:  # fmt: skip
    """As `lod`, for several budgets in one pass, with the screen height to switch to each."""
    budget, chosen, asset = Budget.of(triangles, ratio, max_error), Settings(**settings), load(asset)
    with about(asset.file):
        return levels_of(budget.simplifier(asset, chosen), budget)


def levels_of(simplifier: Simplifier, budget: Budget, *, only_sound: bool = False) -> list[Level]:
    """With `only_sound`, levels after the first are left out if they have a fault."""
    assets, gaps = budget.spend(simplifier), SurfaceDistance(simplifier)
    levels = list(map(Level, assets, gaps.screen_heights(assets), map(gaps.fault, assets)))
    levels = [level for number, level in enumerate(levels) if not (only_sound and number and level.fault)]
    for level in levels:
        _tell(simplifier, level.fault)
    return _sharing(levels) if simplifier.settings.share else levels


def _sharing(levels: list[Level]) -> list[Level]:
    """Every level keeps the source's nodes, so the finest one's clips play on all."""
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


def _tell(simplifier: Simplifier, fault: str | None) -> None:
    if fault:
        warn(f"{simplifier.asset.file or 'the asset'}: {fault}")


def _within(simplifier: Simplifier, limit: float) -> Asset:
    """About the fewest triangles whose errors are all at most `limit`. Error falls near count^−0.7."""
    best, low, high = simplifier.original, FEWEST_TRIANGLES, simplifier.original.triangle_count
    count = min(2000, high // 2)
    for _ in range(TRIES):
        if not low < count < high or high < 1.03 * low:
            break
        try:
            (candidate,) = simplifier.chain([count])
            error = simplifier.judge(candidate, back=False).worst()
        except BudgetError:
            candidate, error = best, 2 * limit
        best, low, high = (candidate, low, count) if error <= limit else (best, count, high)
        if 0.98 * limit < error <= limit:
            break
        count = int(count * (max(error, 1e-6) / (0.99 * limit)) ** (1 / 0.7))
        count = count if low < count < high else int(np.sqrt(low * high))
    return best
