"""SYP-Lasso for the user's own recogniser: fit it, and try it on people whom the fit did not see."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, warn
from mien.quality.evaluation.comparisons import Comparisons, read_comparisons
from mien.quality.evaluation.discard import LIMIT, Discarding, discarding
from mien.quality.evaluation.impact import impact_cells
from mien.quality.evaluation.samples import Samples, TableLike, file_of, read_samples
from mien.quality.pose_neutrality.pose import TERMS, PoseModel, iso_pose, pose_model, pose_terms

ALPHA = 1e-6  # the paper's
STARTING_ERROR = 0.1  # the paper's
FRONTAL = 25  # degrees; wide, as estimated angles of a frontal photo stray
FOLDS = 10
LEAST_PAIRS = 2 * len(TERMS)
_LEAST_NON_MATED = 100  # fewer cannot place a threshold at 1%


@dataclass(frozen=True, eq=False)
class Refit:
    model: PoseModel
    pairs: int
    people: int
    residual: float  # root mean square, in similarity
    cells: list[dict[str, Any]]  # the pose-impact map
    non_mated: int  # the pairs behind its error rates
    held_out: Discarding | None  # needs two people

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
    pairs: TableLike,
    quality: TableLike,
    *,
    alpha: float = ALPHA,
    starting_error: float = STARTING_ERROR,
    limit: float = LIMIT,
) -> Refit:
    """Fit mated similarity to the `yaw` and `pitch` in `quality` of each pair's more turned sample.

    Pairs are left out if they lack angles or a frontal sample, or if an `expression` column names one.
    """
    if not 0 < alpha < np.inf:
        raise InputError(f"alpha is {alpha:g}; it must be over 0, such as {ALPHA:g}")
    samples = read_samples(quality)
    angles, found = _angles(samples), read_comparisons(pairs, samples)
    with about(file_of(pairs)):
        mated = _usable(found.take(found.mated), angles, samples.is_neutral())
    both, people = angles[mated.samples], mated.people()
    turned = both[np.arange(len(both)), np.linalg.norm(both, axis=2).argmax(axis=1)]
    model, held_out = _lasso(turned, mated.similarity, alpha), None
    for name, (low, high) in (("yaw", model.yaw_range), ("pitch", model.pitch_range)):
        if min(-low, high) < 10:
            warn(f"{name} runs only from {low:.0f}° to {high:.0f}°; the model knows nothing beyond that")
    if people.any():
        scores = {"refitted": _blind_ranks(both, turned, mated.similarity, people % FOLDS, alpha)}
        scores |= _baselines(both[..., 0], both[..., 1])
        held_out = discarding(mated.similarity, scores, starting_error=starting_error, limit=limit)
    residual = float(np.sqrt(np.mean((model.similarity(*turned.T) - mated.similarity) ** 2)))
    others = _non_mated(found, angles)
    cells = impact_cells(turned, mated.similarity, others)
    return Refit(model, len(mated), int(people.max()) + 1, residual, cells, len(others), held_out)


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
    low, high = mated.similarity.min(), mated.similarity.max()
    if max(-low, high) > 1.001:
        raise InputError(f"similarities run from {low:g} to {high:g}; scale them to lie within −1 and 1")
    turns, kept = np.linalg.norm(angles, axis=1)[mated.samples], np.ones(len(mated), bool)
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
    """As the paper's: each term is centred and divided by its norm, and the coefficients are for plain degrees."""
    from sklearn.linear_model import Lasso

    terms = pose_terms(*angles.T)[:, 1:]
    centre = terms.mean(axis=0)
    norms = np.where(np.ptp(terms, axis=0) > 0, np.linalg.norm(terms - centre, axis=0), np.inf)
    lasso = Lasso(alpha, fit_intercept=False, precompute=True, max_iter=1_000_000, tol=1e-8)
    slopes = lasso.fit((terms - centre) / norms, similarity - similarity.mean()).coef_ / norms
    yaw, pitch = ((min(float(values.min()), 0), max(float(values.max()), 0)) for values in angles.T)
    return PoseModel((float(similarity.mean() - centre @ slopes), *slopes.tolist()), yaw, pitch)


def _blind_ranks(both: Array, turned: Array, similarity: Array, folds: Array, alpha: float) -> Array:
    """(P, 2) where each sample ranks among all the poses, by a model that saw none of its fold's similarities.

    The folds' raw scores do not pool: without a person who matches badly, the whole model shifts up,
    and so favours that very person. Discarding goes by rank alone, which has no such shift.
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
    """The similarities of different people's frontal samples, as in the paper; of any samples if those are few."""
    frontal = ~found.mated & (np.linalg.norm(angles, axis=1)[found.samples] <= FRONTAL).all(axis=1)
    return found.similarity[frontal if frontal.sum() >= _LEAST_NON_MATED else ~found.mated]
