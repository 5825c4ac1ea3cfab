"""A classifier from the user's own labelled photos: a kernel discriminant, fitted by least squares.

It is stored as its training data and settings, and fitted again when loaded.
"""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve
from scipy.special import softmax

from mien.arrays import Array
from mien.expression.reading import features, network
from mien.io.files import PathLike
from mien.io.stored import check_version, fits, require, stored_arrays

VERSION = 1
MOST_PHOTOS = 8000
RIDGE = 0.1  # the regularisation; a larger one is less sensitive to wrong labels, and fits less detail
_LARGEST = float(np.finfo(np.float16).max)  # the examples are stored as float16
_SHARPNESS = 6  # multiplies the categories' scores, which lie near 0 and 1, before the softmax


@dataclass(frozen=True, eq=False)
class CustomModel:
    """The classifier that `train` makes, and that `read` takes as `model`."""

    examples: Array  # (N, 2, F) the features of both halves of each training face
    answers: Array  # (N, U + C) each unit's intensity, NaN where it is not labelled; then a 1 for the category
    units: tuple[int, ...]
    categories: tuple[str, ...]

    def _described(self, faces: Array) -> list[Array]:
        """Two descriptions of each face: the mean features of its halves, and the bundled classifier's units."""
        known = network.weights()
        return [(faces.mean(axis=1) - known["mean"]) / known["spread"], network.classify(faces).values]

    @cached_property
    def _own(self) -> list[Array]:
        return self._described(self.examples.astype(np.float32))

    def _kernel(self, described: list[Array]) -> Array:
        """The mean of a Gaussian kernel on each description. A kernel's width follows the examples' variance."""
        total: Array = np.zeros((len(described[0]), len(self.examples)), np.float32)
        for new, own in zip(described, self._own, strict=True):
            distances = (new**2).sum(axis=1)[:, None] + (own**2).sum(axis=1) - 2 * new @ own.T
            total += np.exp(-distances / (4 * own.var(axis=0).sum() + 1e-6)) / len(described)
        return total

    @cached_property
    def _fitted(self) -> tuple[Array, Array]:
        """The dual coefficients of a kernel ridge regression, and each label's mean."""
        known = np.isfinite(self.answers)
        kernel = self._kernel(self._own)
        means = np.where(known, self.answers, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        duals = np.zeros(known.shape)
        # Labels that are known for the same photos share one linear system.
        patterns, which = np.unique(known.T, axis=0, return_inverse=True)
        for k, rows in enumerate(patterns):
            if rows.any():
                cells = np.ix_(rows, which.ravel() == k)
                matrix = kernel[np.ix_(rows, rows)] + RIDGE * np.eye(rows.sum())
                duals[cells] = solve(matrix, (self.answers - means)[cells], assume_a="pos")
        return duals, means

    def classify(self, faces: Array) -> tuple[Array, Array]:
        """(N, U) the units from 0 to 1, and (N, C) the categories' probabilities."""
        duals, means = self._fitted
        units, scores = np.hsplit(self._kernel(self._described(faces)) @ duals + means, [len(self.units)])
        return np.clip(units, 0, 1), softmax(_SHARPNESS * scores, axis=1) if self.categories else scores

    def encode(self) -> bytes:
        np.savez_compressed(
            buffer := io.BytesIO(), version=VERSION, features=features.VERSION, examples=self.examples,
            answers=self.answers, units=np.array(self.units, int), categories=np.array(self.categories, str),
        )  # fmt: skip
        return buffer.getvalue()


def load_custom(path: PathLike) -> CustomModel:
    with stored_arrays(path, otherwise="is no model; make one with `mien expression train`") as file:
        check_version(file["version"], VERSION)
        check_version(file["features"], features.VERSION)
        examples, answers, units, categories = (file[k] for k in ("examples", "answers", "units", "categories"))
        count = len(answers)
        require(
            0 < count <= MOST_PHOTOS,
            fits(examples, (count, 2, len(network.weights()["mean"])), "f", -_LARGEST, _LARGEST),
            fits(np.nan_to_num(answers), (count, len(units) + len(categories)), "f", -_LARGEST, _LARGEST),
            fits(units, (len(units),), "iu") and fits(categories, (len(categories),), "U"),
        )
    return CustomModel(examples, answers, tuple(units.tolist()), tuple(categories.tolist()))
