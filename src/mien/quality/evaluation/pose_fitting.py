"""Fits the SYP-Lasso pose model to the user's recogniser, and cross-validates it by person."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.io.files import PathLike
from mien.quality.evaluation.comparisons import Comparisons, read_comparisons
from mien.quality.evaluation.discard import LIMIT, DiscardCurves, discarding
from mien.quality.evaluation.impact import impact_cells
from mien.quality.evaluation.samples import Samples, TableLike, file_of, read_samples
from mien.quality.pose_neutrality.pose import TERMS, PoseModel, iso_pose, pose_model, pose_terms
from mien.web.reports.outputs import Outputs

ALPHA = 1e-6  # as in the paper
STARTING_ERROR = 0.1  # as in the paper
FRONTAL = 25  # degrees within which a photo counts as frontal; wide, because estimated angles are noisy
FOLDS = 10
LEAST_PAIRS = 2 * len(TERMS)
_LEAST_NON_MATED = 100  # a threshold at 1% false matches needs this many pairs


@dataclass(frozen=True, eq=False)
class PoseFit:
    """What `fit` returns: the fitted pose model, and how well it does."""

    model: PoseModel
    pairs: int
    people: int
    residual: float  # the root mean square error of the predicted similarity
    cells: list[dict[str, Any]]  # the pose-impact map: a row for each cell of a grid of yaw and pitch
    non_mated: int  # the number of non-mated pairs behind the map's error rates
    held_out: DiscardCurves | None  # on people left out of the fit; None if there is only one person

    def describe(self) -> dict[str, Any]:
        return {
            "coefficients": dict(zip(TERMS, self.model.coefficients, strict=True)),
            **{name: getattr(self, name) for name in ("pairs", "people", "residual", "non_mated", "cells")},
            "held_out": self.held_out and self.held_out.describe(),
        }

    def summary(self) -> str:
        return (
            f"Fitted to {self.pairs:,} mated pairs of {self.people:,} people; "
            f"it predicts their similarity to within {self.residual:.3f} (root mean square)."
        )


def fit(
    pairs: TableLike, quality: TableLike, *, output: PathLike | None = None, alpha: float = ALPHA,
    starting_error: float = STARTING_ERROR, limit: float = LIMIT, plot: PathLike | None = None,
    report: PathLike | None = None,
) -> PoseFit:  # fmt: skip
    """Fit a model that predicts a recogniser's mated similarity from the yaw and pitch of the more turned sample.

    A pair is left out if it lacks angles, has no frontal sample, or has a sample that is not neutral
    according to an `expression` column.

    Parameters
    ----------
    pairs : path or iterable of dict
        A CSV file or its rows, with the columns `a`, `b` and `similarity`, and `mated` if some pairs are not.
        Similarities must lie between −1 and 1.
    quality : path or iterable of dict
        A CSV file or its rows, with the sample's name, and `yaw` and `pitch` in degrees.
    output : path, optional
        A JSON file for the model, which `score` and `edc` take as `pose_model`.
    alpha : float, default 1e-6
        The lasso's penalty. A larger one gives fewer terms.
    starting_error, limit : float, default 0.1 and 0.2
        As in `edc`, for the evaluation on people who are left out of the fit.
    plot : path, optional
        The pose-impact map, as .png, .svg or .pdf.
    report : path, optional
        An HTML page with the map and the evaluation.

    Returns
    -------
    PoseFit
        The `model`, its evaluation in `held_out`, and the map's `cells`.

    Raises
    ------
    InputError
        If an option is invalid, a table cannot be read, or fewer than 26 mated pairs are usable.
    OutputError
        If a file to write has the wrong ending, is an input, or cannot be written.
    """
    outputs = Outputs(output, endings=(".json",), plot=plot, report=report, inputs=map(file_of, (pairs, quality)))
    if not 0 < alpha < np.inf:
        raise InputError(f"alpha is {alpha:g}; it must be over 0, such as {ALPHA:g}")
    result = _fit_and_evaluate(pairs, quality, alpha, starting_error, limit)
    if output:
        outputs.files[Path(output)] = result.model.encode()
    if plot or report:
        from mien.quality.evaluation.figures import impact_figure, pose_fit_report

        figure = impact_figure(result)
        outputs.plot(lambda: figure)
        outputs.report(lambda: pose_fit_report(result, figure))
    outputs.write()
    return result


def _fit_and_evaluate(
    pairs: TableLike, quality: TableLike, alpha: float, starting_error: float, limit: float
) -> PoseFit:
    samples = read_samples(quality)
    angles = _angles(samples)
    found = read_comparisons(pairs, samples)
    with about(file_of(pairs)):
        mated = _usable(found.take(found.mated), angles, samples.is_neutral())
    both = angles[mated.samples]  # (P, 2, 2) by pair, sample and angle
    people = mated.people()
    turned = both[np.arange(len(both)), np.linalg.norm(both, axis=2).argmax(axis=1)]
    model = _lasso(turned, mated.similarity, alpha)
    for name, (low, high) in (("yaw", model.yaw_range), ("pitch", model.pitch_range)):
        if min(-low, high) < 10:
            warn(f"{name} runs only from {low:.0f}° to {high:.0f}°; the model knows nothing beyond that")
    held_out = None
    if people.any():
        scores = {"refitted": _held_out_ranks(both, turned, mated.similarity, people % FOLDS, alpha)}
        scores |= _baselines(both[..., 0], both[..., 1])
        held_out = discarding(mated.similarity, scores, starting_error=starting_error, limit=limit)
    residual = float(np.sqrt(np.mean((model.similarity(*turned.T) - mated.similarity) ** 2)))
    others = _non_mated(found, angles)
    cells = impact_cells(turned, mated.similarity, others)
    return PoseFit(model, len(mated), int(people.max()) + 1, residual, cells, len(others), held_out)


def _angles(samples: Samples) -> Array:
    """(N, 2) yaw and pitch."""
    with about(samples.file):
        if not samples.has("yaw", "pitch"):
            raise InputError("has no yaw and pitch columns; use the CSV of `quality score` or of `quality synth`")
        angles = np.c_[samples.numbers("yaw"), samples.numbers("pitch")]
        if (np.abs(angles) > 180).any():
            raise InputError("has angles beyond 180°; give degrees, with 0 for frontal")
    return angles


def _usable(mated: Comparisons, angles: Array, neutral: Array) -> Comparisons:
    """The pairs that the fit can use. Warns of the others, and raises if too few remain."""
    low, high = mated.similarity.min(), mated.similarity.max()
    if max(-low, high) > 1.001:
        raise InputError(f"similarities run from {low:g} to {high:g}; scale them to lie within −1 and 1")
    turns = np.linalg.norm(angles, axis=1)[mated.samples]
    kept = np.ones(len(mated), bool)
    reasons = []
    for reason, bad in (
        ("lack angles", np.isnan(turns).any(axis=1)),
        (f"have no sample within {FRONTAL}° of frontal", turns.min(axis=1) > FRONTAL),
        ("show an expression", ~neutral[mated.samples].all(axis=1)),
    ):
        reasons += [f"{(bad & kept).sum():,} {reason}"] * bool((bad & kept).any())
        kept &= ~bad
    why = f"of {len(mated):,} mated pairs, {' and '.join(reasons)}"
    if kept.sum() < LEAST_PAIRS:
        raise InputError(f"a fit needs {LEAST_PAIRS} mated pairs, and has {kept.sum()}" + f": {why}" * bool(reasons))
    if reasons:
        warn(f"{why}; the fit leaves them out")
    return mated.take(kept)


def _lasso(angles: Array, similarity: Array, alpha: float) -> PoseModel:
    """Fit as the paper does, with each term centred and divided by its norm. The result takes plain degrees."""
    from sklearn.linear_model import Lasso

    terms = pose_terms(*angles.T)[:, 1:]
    centre = terms.mean(axis=0)
    norms = np.where(np.ptp(terms, axis=0) > 0, np.linalg.norm(terms - centre, axis=0), np.inf)
    lasso = Lasso(alpha, fit_intercept=False, precompute=True, max_iter=1_000_000, tol=1e-8)
    slopes = lasso.fit((terms - centre) / norms, similarity - similarity.mean()).coef_ / norms
    yaw, pitch = ((min(float(values.min()), 0), max(float(values.max()), 0)) for values in angles.T)
    return PoseModel((float(similarity.mean() - centre @ slopes), *slopes.tolist()), yaw, pitch)


def _held_out_ranks(both: Array, turned: Array, similarity: Array, folds: Array, alpha: float) -> Array:
    """(P, 2) each sample's rank among all poses, by a model that was fitted without the sample's fold.

    Raw scores from different folds cannot be compared. If a person who matches badly is left out, the whole
    model shifts up, and so favours that very person. Ranks have no such shift, and discarding needs only ranks.
    """
    ranks = np.empty(both.shape[:2])
    for fold in np.unique(folds):
        model = _lasso(turned[folds != fold], similarity[folds != fold], alpha)
        scores = model.quality(both[..., 0], both[..., 1])
        ranks[folds == fold] = np.searchsorted(np.sort(scores, axis=None), scores[folds == fold])
    return ranks


def _baselines(yaw: Array, pitch: Array) -> dict[str, Array]:
    """The measures that the paper compares with."""
    powers = {f"bpqe_{n}": 100 * (1 - (np.abs(yaw) ** n + np.abs(pitch) ** n) / (2 * 90**n)) for n in (1, 2, 4, 8)}
    return {"iso": iso_pose(yaw, pitch), "arcface": pose_model("arcface").quality(yaw, pitch), **powers}


def _non_mated(found: Comparisons, angles: Array) -> Array:
    """Non-mated similarities between frontal samples, as in the paper. If there are too few, all are used."""
    frontal = ~found.mated & (np.linalg.norm(angles, axis=1)[found.samples] <= FRONTAL).all(axis=1)
    return found.similarity[frontal if frontal.sum() >= _LEAST_NON_MATED else ~found.mated]
