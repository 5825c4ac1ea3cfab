"""Learning a `LiftModel` from 3D shapes in any poses, and measuring it on shapes that it has not seen."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.shape.data.people import People
from mien.shape.data.procrustes import centroid_sizes, consensus, nearest_rotations, onto
from mien.shape.lifting.fitting import fit, sizes_of
from mien.shape.lifting.model import LiftModel

MOST_MODES = 80
_MOST_TESTED = 200  # The most shapes of each fold that are tested.
_LEAST_REST = 2e-4


class Recipe(NamedTuple):
    mirror: bool = False  # also learn from each shape's mirror image, if the points pair up
    bending: float = 0  # adds smooth random deformations, with this share of the table's own variance


def learn(names: tuple[str, ...], shapes: Array, recipe: Recipe, *, most_modes: int = MOST_MODES) -> LiftModel:
    """Learn a model from (N, L, 3) shapes that have no missing points."""
    mean = consensus(shapes[:: 1 + len(shapes) // 300], scale=True)
    mean = (mean - mean.mean(axis=0)) / centroid_sizes(mean[None])[0]
    aligned = onto(shapes, mean, scale=True)
    front, up = _usual_view(shapes, aligned)
    mean = aligned.mean(axis=0)
    offsets = aligned - mean
    if recipe.mirror and (found := symmetry(mean)):
        offsets = np.concatenate([offsets, offsets[:, found[0]] @ found[1]])
    factors = offsets.reshape(len(offsets), -1) / np.sqrt(len(offsets))
    if recipe.bending:
        factors = np.concatenate([factors, _bends(mean) * np.sqrt(recipe.bending * (factors**2).sum())])
    modes, rest = _strongest(factors, most_modes)
    return LiftModel(names, mean, modes.reshape(len(modes), -1, 3), rest, front, up, np.zeros(2))


def _strongest(factors: Array, count: int) -> tuple[Array, float]:
    """The modes and `rest` of the covariance factorsᵀ·factors. Weak modes are kept, since depth may depend on them."""
    wide = factors.shape[1] > len(factors)
    products = factors @ factors.T if wide else factors.T @ factors
    count = min(count, len(products))
    squares, vectors = eigh(products, subset_by_index=(len(products) - count, len(products) - 1))
    modes = vectors.T @ factors if wide else vectors.T * np.sqrt(squares.clip(0))[:, None]
    rest = max(np.trace(products) - squares.sum(), 0) / max(factors.shape[1] - count - 7, 1)
    return modes[::-1], max(float(np.sqrt(rest)), _LEAST_REST)


def _usual_view(shapes: Array, aligned: Array) -> tuple[Array, Array]:
    rotations = nearest_rotations(shapes.mT @ aligned)
    front = rotations[:, 2].mean(axis=0)
    front /= max(np.linalg.norm(front), 1e-9)
    from_one_side = (rotations[:, 2] @ front < -0.4).mean() < 0.02
    return front * from_one_side, rotations[:, 1].mean(axis=0) * from_one_side


def _bends(mean: Array) -> Array:
    """Factors of a smooth random field over the points, with a total variance of 1."""
    distances = cdist(mean, mean, "sqeuclidean")
    kernel = np.exp(-distances / 2 / 0.7**2) + 0.3 * np.exp(-distances / 2 / 0.25**2)
    kernel = kernel - kernel.mean(axis=0) - kernel.mean(axis=1)[:, None] + kernel.mean()
    squares, vectors = eigh(kernel, subset_by_index=(max(len(mean) - 60, 0), len(mean) - 1))
    return np.kron((vectors * np.sqrt(squares.clip(0) / (3 * squares.sum()))).T, np.eye(3))


def symmetry(mean: Array) -> tuple[Array, Array] | None:
    """Each point's partner and the (3, 3) reflection, if a centred shape of size 1 is its own mirror image."""
    for normal in np.linalg.svd(mean, full_matrices=False)[2]:
        reflection = np.eye(3) - 2 * np.outer(normal, normal)
        partners = linear_sum_assignment(cdist(mean @ reflection, mean, "sqeuclidean"))[1]
        in_pairs = (partners[partners] == np.arange(len(mean))).all() and (partners != np.arange(len(mean))).any()
        if in_pairs and centroid_sizes((mean[partners] @ reflection - mean)[None])[0] < 0.08:
            return partners, reflection
    return None


def turned(shapes: Array, random: np.random.Generator) -> Array:
    """Each shape turned by up to 45° about y and 20° about x."""
    angles = random.uniform(-1, 1, (len(shapes), 2)) * (45, 20)
    return shapes @ Rotation.from_euler("yx", angles, degrees=True).as_matrix().mT


def depth_errors(model: LiftModel, shapes: Array) -> Array:
    """(N,) the RMS error of centred depth over each shape's size. A shape that fails counts as flat."""
    misses = np.nan_to_num(fit(model, shapes[..., :2]).points[..., 2]) - shapes[..., 2]
    return np.nanstd(misses, axis=1) / sizes_of(shapes)


def held_out(
    names: tuple[str, ...], shapes: Array, given: Array, recipe: Recipe, people: People, *, folds: int, seed: int
) -> Array:
    """(2, M) held-out depth errors, in the given poses and in rotated ones.

    `given` is `shapes` without the points that were filled in. Each person is in one fold, and gets a turn to be tested
    before anyone gets another.
    """
    random, errors = np.random.default_rng(seed), []
    order, places = people.shuffled(random)
    rows = np.lexsort((places, people.turns()))
    for held in np.array_split(order, folds):
        fold = rows[np.isin(people.numbers[rows], held)]
        model, tested = learn(names, np.delete(shapes, fold, axis=0), recipe), given[fold[:_MOST_TESTED]]
        errors.append([depth_errors(model, tested), depth_errors(model, turned(tested, random))])
    return np.concatenate(errors, axis=1)
