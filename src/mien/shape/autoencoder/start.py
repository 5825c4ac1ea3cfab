"""The initial state of training: the split of the meshes, the linear path, and the direction of an attribute."""

from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.shape.autoencoder.frame import Frame
from mien.shape.data.people import People
from mien.shape.disentangling.directions import bias_free
from mien.shape.face_space.modes import Modes

FEWEST, FEWEST_LABELLED, FEWEST_PEOPLE = 10, 20, 5
_VALIDATION = 0.1
_RIDGES = np.logspace(-7, 1, 17)  # The ridge penalties to try, relative to the strongest mode's sum of squares.
# A vertex's spread is at least this share of the mean spread, so that a vertex that never moves does not magnify
# rounding errors.
_LEAST_SPREAD = 0.01


class Split(NamedTuple):
    """The indices of the meshes in each part, in rising order."""

    training: Array
    validation: Array  # these choose the best epoch
    held_out: Array

    @property
    def seen(self) -> Array:
        return np.union1d(self.training, self.validation)


class Guide(NamedTuple):
    """The best linear predictor of the target that is not correlated with any bias."""

    values: Array  # (N, 1 + B) the target, then the biases; a row is all NaN if any is missing
    reading: Array  # (M,) of length 1, over the codes of the modes
    correlation: float  # with the target, on the training meshes


def split_of(labelled: Array, hold_out: float, seed: int, people: People | None = None) -> Split:
    """Split the people at random, so that each part gets its share of those who have a `labelled` mesh."""
    if len(labelled) < FEWEST:
        raise InputError(f"training needs {FEWEST} meshes or more, and there are {len(labelled)}")
    people = people or People(np.arange(len(labelled)), "their meshes")
    people.check_enough(FEWEST_PEOPLE)
    count, labelled = people.count, np.bincount(people.numbers, labelled) > 0
    order = np.random.default_rng(seed).permutation(count)
    held, watched = (max(1, round(share * count)) for share in (hold_out, _VALIDATION))
    places = np.empty(count)
    for rows in order[labelled[order]], order[~labelled[order]]:
        places[rows] = (np.arange(len(rows)) + 0.5) / max(1, len(rows))
    parts = np.split(places.argsort(kind="stable"), [count - held - watched, count - held])
    return Split(*(np.flatnonzero(np.isin(people.numbers, part)) for part in parts))


def guide_of(values: Array, codes: Array, spreads: Array, rows: Array) -> Guide:
    """Fit a ridge regression to the `rows` of (N, M) codes. Leave-one-out cross-validation chooses the penalty."""
    from sklearn.linear_model import RidgeCV

    rows = rows[np.isfinite(values[rows, 0])]
    known = values[rows] - values[rows].mean(axis=0)
    if len(rows) < FEWEST_LABELLED:
        raise InputError(f"only {len(rows)} training meshes have every attribute; {FEWEST_LABELLED} are needed")
    target, biases = known[:, 0], known[:, 1:]
    own = target - biases @ np.linalg.lstsq(biases, target)[0]
    if own.std() <= 1e-6 * target.std():
        raise InputError("among the training meshes the target is constant, or follows from the biases alone")
    scale = spreads / spreads[0]
    scores = codes[rows] * scale
    ridge = RidgeCV(_RIDGES * len(rows)).fit(scores, own).alpha_
    centred = scores - scores.mean(axis=0)
    slopes = np.linalg.solve(centred.T @ centred + ridge * np.eye(len(scale)), centred.T @ np.c_[own, biases])
    reading = scale * bias_free(slopes, biases.T @ centred, lambda gram, right: np.linalg.lstsq(gram, right)[0])
    reading /= np.linalg.norm(reading)
    return Guide(values, reading, float(np.corrcoef(codes[rows] @ reading, target)[0, 1]))


def mixing_of(modes: Modes, latent: int, guide: Guide | None) -> Array:
    """The orthonormal (M, K) map from modes to latents, which starts by keeping the strongest modes.

    With a guide, the last latent is the part of the guide's direction that the other latents lack.
    """
    if guide and latent < (columns := guide.values.shape[1]):
        raise InputError(f"the target and the biases need {columns} latents; raise --latent, or name fewer biases")
    mixing = np.eye(len(modes.spreads), latent)
    if guide and (length := np.linalg.norm(rest := guide.reading[latent - 1 :])):
        mixing[latent - 1 :, -1] = rest / length
    return mixing


def frame_of(points: Array, modes: Modes, latent: int, *, plain: bool) -> Frame:
    """The network's normalisation. With a linear path, the decoder's unit is the residual of `latent` modes."""
    axes, spreads = modes.axes.reshape(len(modes.axes), -1), modes.spreads[:, None].astype(np.float32)
    variance = sum((shape - modes.mean) ** 2 for shape in points) / (len(points) - 1)
    spread = np.sqrt(variance + _LEAST_SPREAD**2 * np.mean(variance))
    if plain:
        return Frame(modes.mean, spread, spread, axes[:0], axes[:0])
    writers = axes * spreads
    left = variance - (writers[:latent] ** 2).sum(axis=0).reshape(-1, 3)
    return Frame(modes.mean, spread, np.sqrt(left.clip(0)), axes / spreads, writers)
