"""Error-versus-discard curves (EDC): how fast recognition errors fall as the lowest-scoring samples are discarded.

The computation follows da/sec's quality-assessment-evaluation.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.io.files import PathLike, output_format
from mien.io.tables import encode_csv
from mien.io.tables.cells import key_of
from mien.quality.evaluation.comparisons import read_comparisons
from mien.quality.evaluation.samples import ANGLES, Samples, TableLike, file_of, read_samples
from mien.quality.pose_neutrality import pose
from mien.web.reports.outputs import PLOTS, Outputs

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
class DiscardCurves:
    """What `edc` returns: an error-versus-discard curve for each quality score, and the areas under them."""

    curves: dict[str, Curve]  # by score
    pairs: int  # the number of mated pairs
    threshold: float  # a mated pair whose similarity is lower counts as an error
    starting_error: float  # the share of errors with nothing discarded; ties can make it lower than requested
    limit: float  # the share of discarded pairs up to which the areas are taken

    @property
    def pauc(self) -> dict[str, float]:
        """The area under each curve up to the limit, with nothing subtracted. Lower is better."""
        return {name: curve.area(self.limit) for name, curve in self.curves.items()}

    @property
    def ideal(self) -> float:
        """The area of a perfect score, which discards all errors first."""
        return (self.starting_error**2 - max(self.starting_error - self.limit, 0) ** 2) / 2

    @property
    def rows(self) -> list[dict[str, Any]]:
        """A row of `COLUMNS` for each score, with the best score first."""
        return [
            dict(zip(COLUMNS, (name, area, area - self.ideal, self.curves[name].at(self.limit)), strict=True))
            for name, area in sorted(self.pauc.items(), key=lambda item: item[1])
        ]

    def steps(self) -> Iterator[dict[str, Any]]:
        """A row of `STEP_COLUMNS` for each step of each curve."""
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
    pairs: TableLike, quality: TableLike, *, output: PathLike | None = None, starting_error: float = STARTING_ERROR,
    limit: float = LIMIT, columns: Sequence[str] = (), lower_better: Sequence[str] = (),
    pose_model: PathLike | pose.PoseModel | None = None, curves: PathLike | None = None, plot: PathLike | None = None,
    report: PathLike | None = None,
) -> DiscardCurves:  # fmt: skip
    """Evaluate quality scores by their error-versus-discard curves over the mated pairs.

    Parameters
    ----------
    pairs : path or iterable of dict
        A CSV file or its rows, with the columns `a`, `b` and `similarity`, and `mated` if some pairs are not.
    quality : path or iterable of dict
        A CSV file or its rows, with the sample's name and then its scores. OFIQ's layout is read too.
        A sample without a score is discarded first. If there are angles and no scores, the angles are scored.
    output : path, optional
        The table of areas as .csv, or the plot as .png, .svg or .pdf.
    starting_error : float, default 0.05
        The share of mated pairs that count as errors before any is discarded. It sets the threshold.
    limit : float, default 0.2
        The share of discarded pairs up to which the area under a curve (the pAUC) is taken.
    columns : sequence of str, optional
        The scores to evaluate. The default is all of them.
    lower_better : sequence of str, optional
        The scores for which lower is better. For others higher is better, and for an angle nearer to 0.
    pose_model : str, path or PoseModel, optional
        Also evaluate the score that this model gives to the table's yaw and pitch.
    curves : path, optional
        A CSV file with every step of the curves.
    plot : path, optional
        The plot, as .png, .svg or .pdf.
    report : path, optional
        An HTML page with the plot and the table.

    Returns
    -------
    DiscardCurves
        Its `pauc` has the area for each score. Lower is better.

    Raises
    ------
    InputError
        If an option is invalid, a table cannot be read, or the tables share no mated pairs.
    OutputError
        If a file to write has the wrong ending, is an input, or cannot be written.
    """
    if output and output_format(output, (*PLOTS, ".csv")) in PLOTS:
        if plot:
            raise InputError("both -o and --plot name a plot; keep one")
        output, plot = None, output
    outputs = Outputs(output, plot=plot, report=report, inputs=map(file_of, (pairs, quality)))
    outputs.reserve(Path(curves) if curves else None, (".csv",))
    similarity, scores = _mated_scores(pairs, quality, columns, lower_better, pose_model)
    result = discarding(similarity, scores, starting_error=starting_error, limit=limit)
    outputs.table(COLUMNS, result.rows)
    if curves:
        outputs.files[Path(curves)] = encode_csv(STEP_COLUMNS, result.steps())
    if plot or report:
        from mien.quality.evaluation.figures import discard_figure, discard_report

        figure = discard_figure(result)
        outputs.plot(lambda: figure)
        outputs.report(lambda: discard_report(result, figure))
    outputs.write()
    return result


def _mated_scores(
    pairs: TableLike, quality: TableLike, columns: Sequence[str], lower_better: Sequence[str],
    pose_model: PathLike | pose.PoseModel | None,
) -> tuple[Array, dict[str, Array]]:  # fmt: skip
    """Join the two tables, and return the arguments of `discarding`."""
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
    return mated.similarity, scores


def discarding(similarity: Array, scores: dict[str, Array], *, starting_error: float, limit: float) -> DiscardCurves:
    """The curves, from (P,) mated similarities and, for each score, the (P, 2) values of both samples."""
    if not 0 < starting_error < 1:
        raise InputError(f"the starting error is {starting_error:g}; give a share between 0 and 1, such as 0.05")
    if not 0 < limit <= 1:
        raise InputError(f"the limit is {limit:g}; give a share over 0 and up to 1, such as 0.2")
    threshold = float(np.quantile(similarity, starting_error))
    errors = similarity < threshold
    if abs(errors.mean() - starting_error) > starting_error / 5:
        warn(f"the starting error is {errors.mean():.2%}, not {starting_error:.2%}: the pairs are few or tied")
    curves = {name: _curve(errors, values.min(axis=1)) for name, values in scores.items()}
    return DiscardCurves(curves, len(errors), threshold, float(errors.mean()), limit)


def _curve(errors: Array, quality: Array) -> Curve:
    quality = np.where(np.isnan(quality), -np.inf, quality)
    order = np.argsort(quality)
    steps = np.unique(quality[order], return_index=True)[1]  # pairs of equal quality are discarded together
    remaining = np.cumsum(errors[order][::-1])[::-1]
    return Curve(steps / len(errors), remaining[steps] / (len(errors) - steps))


def _scores(
    samples: Samples, columns: Sequence[str], lower_better: Sequence[str], model: PathLike | pose.PoseModel | None
) -> Iterator[tuple[str, Array]]:
    """Each score's name and (N,) values, with the sign chosen so that higher is better."""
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
