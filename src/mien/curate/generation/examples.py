"""A prior fitted to the user's own heads, given as sliders or as meshes."""

import logging
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset import Surface, flatten, load
from mien.asset.formats.dispatch import READERS
from mien.curate.generation.sampling import without_placement
from mien.errors import InputError, MienError, about, warn
from mien.face.landmarks.detection import face_of
from mien.face.landmarks.mesh_fitting import template_of
from mien.face.model.bundled import head_model
from mien.face.model.linear import Anchors, HeadModel, Prior
from mien.geometry.align import similarity
from mien.geometry.measure import transform
from mien.io.files import files_under
from mien.io.tables.cells import key_of
from mien.io.tables.reading import read_table
from mien.runtime.blas import one_thread

# The number of examples that the model's own prior counts as, for the mean and for the covariance.
MEAN_PRIOR_WEIGHT, SPREAD_PRIOR_WEIGHT = 1, 10
# The expected error of a fit along any one direction of shape, in metres: for a mesh of the model's topology, and for
# any other head.
EXACT, FOUND = 1e-5, 1e-4
FARTHEST = 50  # A given value may be this many standard deviations of the widest slider from the mean.


class Example(NamedTuple):
    sliders: Array  # (K,) the most probable values
    uncertainty: Array  # (K, K) their posterior covariance


def fit_prior(model: HeadModel, source: Path) -> tuple[Prior, int]:
    """The fitted prior, and the number of examples. With few examples, it stays near the model's own prior."""
    with about(source), one_thread():
        if not source.exists():
            raise InputError("no such file or folder")
        is_meshes = source.is_dir() or source.suffix.lower() in READERS
        examples = _from_meshes(model, source) if is_meshes else _from_table(model, source)
        sliders, count, own = np.array([one.sliders for one in examples]), len(examples), model.prior
        centred = sliders - sliders.mean(axis=0)
        scatter = centred.T @ centred + sum(one.uncertainty for one in examples) * (count - 1) / count
        covariance = (scatter + SPREAD_PRIOR_WEIGHT * own.factor @ own.factor.T) / (count - 1 + SPREAD_PRIOR_WEIGHT)
        variances, axes = np.linalg.eigh(covariance)
        root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T  # symmetric, so the axes' signs do not matter
        return Prior((sliders.sum(axis=0) + MEAN_PRIOR_WEIGHT * own.mean) / (count + MEAN_PRIOR_WEIGHT), root), count


def _from_table(model: HeadModel, path: Path) -> list[Example]:
    """Read examples as sliders. A slider that has no column is predicted from the others by the model's prior."""
    keys, prior = [key_of(name) for name in model.identity.names], model.prior
    table = read_table(path, having=keys)
    if not table:
        raise InputError("has no rows; give one for each example")
    given = [at for at, key in enumerate(keys) if key in table]
    if unknown := sorted(set(table.names) - {*keys, "id", ""}):
        warn(f"{path}: columns that name no slider were passed over: {', '.join(unknown[:5])}")
    offsets = table.matrix([keys[at] for at in given]) - prior.mean[given]
    covariance = prior.factor @ prior.factor.T
    if (sizes := np.abs(offsets).max(axis=1)).max() > FARTHEST * np.sqrt(covariance.max()):
        raise InputError(f"line {table.lines[sizes.argmax()]} is far outside the sliders' range; check its units")
    gain = covariance[:, given] @ np.linalg.pinv(covariance[np.ix_(given, given)], 1e-9, hermitian=True)
    gain[given] = np.eye(len(given))
    uncertainty = covariance - gain @ covariance[given]
    return [Example(sliders, uncertainty) for sliders in prior.mean + offsets @ gain.T]


def _from_meshes(model: HeadModel, source: Path) -> list[Example]:
    examples, failures = [], []
    files = files_under(source, READERS)
    for number, file in enumerate(files):
        if number % 20 == 0:
            logging.getLogger("mien").info(f"Examples: {number} of {len(files)}")
        try:
            with about(file):
                examples.append(fit_mesh(model, flatten(load(file))))
        except MienError as error:
            failures.append(error)
    if not examples:
        raise failures[0]
    for failure in failures:
        warn(f"{failure} (left out of the examples)")
    return examples


def fit_mesh(model: HeadModel, surface: Surface) -> Example:
    """Fit the sliders to a head in any position, pose and unit. The head's size therefore has no effect."""
    if (vertices := _own_vertices(model, surface)) is not None:
        return _fitter(model, EXACT, True).fit(vertices[template_of(model).used])
    face = face_of(surface)
    if model is head_model():
        return _fitter(model, FOUND, True).fit(face.fitted[template_of(model).used])
    return _fitter(model, FOUND, False).fit(face.dense)


def _own_vertices(model: HeadModel, surface: Surface) -> Array | None:
    """(V, 3) the surface's vertices in the model's order, or None if it does not have the model's triangles.

    Files renumber vertices, and may group the triangles by part.
    """
    if len(surface.triangles) != len(model.triangles):
        return None
    corners, vertices = surface.positions[surface.triangles], np.zeros_like(model.vertices)
    by_part = np.vstack([model.triangles[model.parts == name] for name in dict.fromkeys(model.parts.tolist())])
    for triangles in (model.triangles, by_part):
        vertices[triangles] = corners
        if np.abs(vertices[triangles] - corners).max() < 1e-5 * np.ptp(corners):
            return vertices
    return None


class _Fitter:
    """The posterior of the sliders, given where the model's skin, or else its dense landmarks, lie."""

    def __init__(self, model: HeadModel, error: float, on_skin: bool) -> None:
        template, self._prior = template_of(model), model.prior
        skin = Anchors(template.used[:, None], np.ones((len(template.used), 1)))
        anchors = skin if on_skin else model.dense["colour"]
        self._weights = template.trust if on_skin else np.ones(len(anchors.corners))
        self._mean = anchors.on(model.shape(model.prior.mean))
        self._modes = np.tensordot(model.prior.factor.T, anchors.on(model.identity.offsets), 1)
        rows = without_placement(self._modes, self._mean, self._weights)
        covariance = np.linalg.inv(rows @ rows.T / error**2 + np.eye(len(rows)))
        self._gain, self._uncertainty = (
            covariance @ rows / error**2,
            model.prior.factor @ covariance @ model.prior.factor.T,
        )

    def fit(self, points: Array) -> Example:
        code = np.zeros(len(self._modes))
        for _ in range(4):
            placed = transform(
                similarity(points, self._mean + np.tensordot(code, self._modes, 1), self._weights), points
            )
            code = self._gain @ without_placement((placed - self._mean)[None], self._mean, self._weights)[0]
        return Example(self._prior.mean + self._prior.factor @ code, self._uncertainty)


_fitter = lru_cache(maxsize=2)(_Fitter)
