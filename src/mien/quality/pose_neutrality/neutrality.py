"""NeutrEx (Grimmer et al. 2023) on the bundled head: how far an expression moves the vertices from those at rest."""

from functools import cache

from mien.arrays import Array
from mien.face.model.bundled import head_model
from mien.face.photo_fit.regressor import weights
from mien.geometry.measure import lengths


def residuals(expression: Array) -> Array:
    """(V,) each vertex's distance in metres from the neutral anchor: the mean fit of the neutral training photos."""
    return lengths(head_model().expression.blend(expression - weights()["rest"]))


@cache
def _farthest() -> float:
    """The mean distance that scores 0, which is that of a wide open mouth."""
    return float(lengths(head_model().expression.blend({"jawOpen": 1})).mean())


def neutrality(expression: Array) -> float:
    """The score from 0 to 100, given the weights of the bundled model's expression shapes."""
    return 100 * max(1 - float(residuals(expression).mean()) / _farthest(), 0)
