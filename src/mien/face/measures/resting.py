"""The configural model of a face at rest (Neth and Martinez 2009): short and wide looks angry, long and thin looks sad.

This is a bias in the viewer, and says nothing of how anyone feels. `benchmarks/resting.py fit` gives the constants.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.face.model.bundled import head_model
from mien.face.model.linear import HeadModel
from mien.face.photo_fit.fit import Fit
from mien.face.photo_fit.regressor import straightened, weights
from mien.geometry.measure import lengths

MEASURES = ("brow_to_mouth", "height_to_width")
FEWEST = 10  # the fewest faces that make a population

MARKED = 1  # the score from which a face is said to look angry or sad


class Sites(NamedTuple):
    """The points that are measured. Each is the mean of the landmarks with these indices."""

    brows: list[int]
    mouth: list[int]
    chin: list[int]
    eye_right: list[int]
    eye_left: list[int]
    side_right: list[int]
    side_left: list[int]

    def on(self, points: Array) -> list[Array]:
        return [points[..., numbers, :].mean(axis=-2) for numbers in self]


DENSE = Sites([52, 65, 66, 105, 282, 295, 296, 334], [13, 14], [152], [33, 133], [263, 362], [234], [454])


@dataclass(frozen=True)
class Population:
    """The statistics of the two proportions in a group of faces."""

    mean: tuple[float, float]  # of each of MEASURES
    deviation: tuple[float, float]
    correlation: float
    size: int

    @classmethod
    def of(cls, measures: Array) -> "Population":
        """Estimate the statistics from (N, 2) proportions."""
        if len(measures) < FEWEST:
            raise InputError(f"the population has {len(measures)} usable faces; give {FEWEST} or more")
        mean, deviation = measures.mean(axis=0), measures.std(axis=0)
        if deviation.min() < 1e-3 or (correlation := float(np.corrcoef(measures.T)[0, 1])) < -0.99:
            raise InputError("the population's faces hardly differ; give different people")
        return cls(tuple(mean.tolist()), tuple(deviation.tolist()), correlation, len(measures))

    def deviations(self, measures: Array) -> Array:
        """(..., 2) standard scores of (..., 2) proportions."""
        return (measures - self.mean) / self.deviation

    def score(self, measures: Array) -> Array:
        """(...) the sum of both deviations, scaled to a deviation of 1. Negative looks angry, and positive sad."""
        return self.deviations(measures).sum(axis=-1) / np.sqrt(2 + 2 * self.correlation)


LONDON = Population((1.3845, 0.9355), (0.0888, 0.0552), 0.553, 102)

# The linear regression from `photo_terms` to the 3D head's proportions.
PHOTO_MAP = np.array(
    [
        [-0.2167, 0.3758, 1.0149, 0.2957, -0.3336, -0.0785, -0.2816, 0.1119],
        [-0.253, -0.0667, 1.1421, -0.0728, 0.2865, -0.0642, -0.3425, 0.1161],
    ]
).T


def proportions(points: Array, sites: Sites = DENSE) -> Array:
    """(..., 2) MEASURES of (..., 468, 3) landmarks: brows to mouth in eye distances, and brows to chin in face widths.

    They are ratios of distances in space, so neither pose nor size changes them.
    """
    brows, mouth, chin, eye_right, eye_left, side_right, side_left = sites.on(points)
    ratios = (
        lengths(brows - mouth) / lengths(eye_left - eye_right),
        lengths(brows - chin) / lengths(side_left - side_right),
    )
    return np.stack(ratios, axis=-1)


def resting_score(vertices: Array, model: HeadModel | None = None, population: Population = LONDON) -> Array:
    """Score how angry or sad a neutral face looks, from its proportions (Neth and Martinez 2009).

    Parameters
    ----------
    vertices : (..., V, 3) float
        One or more neutral shapes of a head model. Their pose and units do not matter.
    model : HeadModel, optional
        The model that the shapes belong to. The default is the bundled one.
    population : Population, optional
        The faces to compare with. The default is the 102 people of the London set.

    Returns
    -------
    (...) float
        The scores, in standard deviations of the population. A face looks angry at −1 or less, and sad at 1 or more.
    """
    return population.score(proportions((model or head_model()).dense["colour"].on(vertices)))


def photo_proportions(fit: Fit) -> Array:
    """(2,) MEASURES of the head in a neutral photo, on the scale of meshes."""
    return photo_terms(fit) @ PHOTO_MAP


def photo_terms(fit: Fit) -> Array:
    """The regressors for `PHOTO_MAP`.

    It uses two estimates: the landmarks follow the person closely but change with the view, while the fitted identity
    is stable but imprecise.
    """
    marked = weights()["mean"] + straightened(fit.seen, weights())[1]
    fitted = fit.model.dense["colour"].on(fit.model.shape(fit.identity))
    yaw, pitch = np.radians([fit.yaw, fit.pitch])
    return np.r_[1, proportions(marked), proportions(fitted), pitch, pitch**2, yaw**2]


def look_of(score: float) -> str:
    return "angry" if score <= -MARKED else "sad" if score >= MARKED else "neither"
