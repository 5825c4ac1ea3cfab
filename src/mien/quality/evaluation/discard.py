"""Error versus discard: how fast recognition errors fall as the worst samples by some score are turned away.

This follows da/sec's quality-assessment-evaluation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.io.files import PathLike
from mien.io.tables.cells import key_of
from mien.quality.evaluation.comparisons import read_comparisons
from mien.quality.evaluation.samples import ANGLES, Samples, TableLike, read_samples
from mien.quality.pose_neutrality import pose

STARTING_ERROR, LIMIT = 0.05, 0.2
COLUMNS = ("score", "pauc", "above_ideal", "error_at_limit")
STEP_COLUMNS = ("score", "discarded", "error")


@dataclass(frozen=True, eq=False)
class Curve:
    """A step function, which holds each value until the next."""

    discarded: Array  # (S,) shares of all pairs, rising from 0
    error: Array  # (S,) the share of errors among the pairs that remain

    def area(self, limit: float) -> float:
        return float(np.diff(np.minimum(np.r_[self.discarded, 1], limit)) @ self.error)

    def at(self, discarded: float) -> float:
        return float(self.error[np.searchsorted(self.discarded, discarded, side="right") - 1])


@dataclass(frozen=True, eq=False)
class Discarding:
    curves: dict[str, Curve]  # by score
    pairs: int
    threshold: float  # a similarity under it is an error
    starting_error: float  # as achieved, which ties can keep under what was asked
    limit: float

    @property
    def pauc(self) -> dict[str, float]:
        """The area under each curve up to the limit, with nothing subtracted. Lower is better."""
        return {name: curve.area(self.limit) for name, curve in self.curves.items()}

    @property
    def ideal(self) -> float:
        """The area that no score can go under."""
        return (self.starting_error**2 - max(self.starting_error - self.limit, 0) ** 2) / 2

    @property
    def rows(self) -> list[dict[str, Any]]:
        """`COLUMNS` for each score, the best first."""
        return [
            dict(zip(COLUMNS, (name, area, area - self.ideal, self.curves[name].at(self.limit)), strict=True))
            for name, area in sorted(self.pauc.items(), key=lambda item: item[1])
        ]

    def steps(self) -> Iterator[dict[str, Any]]:
        """`STEP_COLUMNS` for each step of each curve."""
        for name, curve in self.curves.items():
            for step in zip(curve.discarded.tolist(), curve.error.tolist(), strict=True):
                yield dict(zip(STEP_COLUMNS, (name, *step), strict=True))

    def describe(self) -> dict[str, Any]:
        names = ("pauc", "ideal", "starting_error", "limit", "threshold", "pairs")
        return {name: getattr(self, name) for name in names}

    def summary(self) -> str:
        return (
            f"{self.pairs:,} mated pairs, of which {self.starting_error:.1%} fall under {self.threshold:.4g}. "
            f"The pAUC runs to {self.limit:.0%} discarded, and lower is better: discarding at random gives "
            f"{self.starting_error * self.limit:.4f}, and the ideal is {self.ideal:.4f}."
        )


def edc(
    pairs: TableLike, quality: TableLike, *, starting_error: float = STARTING_ERROR, limit: float = LIMIT,
    columns: Sequence[str] = (), lower_better: Sequence[str] = (), pose_model: PathLike | pose.PoseModel | None = None,
) -> Discarding:  # fmt: skip
    """A curve for each score in `quality`, or for those in `columns`, over the mated `pairs`.

    Higher scores are better, except those in `lower_better`; an angle is better the nearer it is to 0.
    A sample without a score is discarded first. With `pose_model`, or if the table has angles and no
    scores, the poses are scored here.
    """
    samples = read_samples(quality)
    found = read_comparisons(pairs, samples)
    mated = found.take(found.mated)
    with about(samples.file):
        scores = {name: values[mated.samples] for name, values in _scores(samples, columns, lower_better, pose_model)}
        if not scores:
            raise InputError("has no column of scores after the one that names the sample")
    failed = {name: len(np.unique(mated.samples[np.isnan(values)])) for name, values in scores.items()}
    if counts := [f"{count:,} for {name}" for name, count in failed.items() if count]:
        warn(f"samples that lack a score are discarded first: {', '.join(counts[:5])}" + ", ..." * (len(counts) > 5))
    return discarding(mated.similarity, scores, starting_error=starting_error, limit=limit)


def discarding(similarity: Array, scores: dict[str, Array], *, starting_error: float, limit: float) -> Discarding:
    """From (P,) mated similarities and, for each score, the (P, 2) values of both samples."""
    if not 0 < starting_error < 1:
        raise InputError(f"the starting error is {starting_error:g}; give a share between 0 and 1, such as 0.05")
    if not 0 < limit <= 1:
        raise InputError(f"the limit is {limit:g}; give a share over 0 and up to 1, such as 0.2")
    threshold = float(np.quantile(similarity, starting_error))
    errors = similarity < threshold
    if abs(errors.mean() - starting_error) > starting_error / 5:
        warn(f"the starting error is {errors.mean():.2%}, not {starting_error:.2%}: the pairs are few or tied")
    curves = {name: _curve(errors, values.min(axis=1)) for name, values in scores.items()}
    return Discarding(curves, len(errors), threshold, float(errors.mean()), limit)


def _curve(errors: Array, quality: Array) -> Curve:
    quality = np.where(np.isnan(quality), -np.inf, quality)
    order = np.argsort(quality)
    steps = np.unique(quality[order], return_index=True)[1]  # tied pairs go together
    remaining = np.cumsum(errors[order][::-1])[::-1]
    return Curve(steps / len(errors), remaining[steps] / (len(errors) - steps))


def _scores(
    samples: Samples, columns: Sequence[str], lower_better: Sequence[str], model: PathLike | pose.PoseModel | None
) -> Iterator[tuple[str, Array]]:
    lower = set(map(key_of, lower_better))
    names = [*(columns or samples.score_columns()), *lower_better]
    for key, name in {key_of(name): name for name in names}.items():
        values = samples.numbers(name)
        yield samples.table.headers[key], -np.abs(values) if key in ANGLES else -values if key in lower else values
    if model is not None or (not names and samples.has("yaw", "pitch")):
        angles = samples.numbers("yaw"), samples.numbers("pitch")
        if not names:
            yield "pose_iso", pose.iso_pose(*angles)
        yield "pose_lasso" if model is None else "pose_model", pose.pose_model(model or "arcface").quality(*angles)
