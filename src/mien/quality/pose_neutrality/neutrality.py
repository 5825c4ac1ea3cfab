"""NeutrEx (Grimmer et al. 2023) on the bundled head: how far an expression moves the vertices from those at rest."""

from functools import cache

from mien.arrays import Array
from mien.face.model.bundled import head_model
from mien.face.photo_fit.regressor import weights
from mien.geometry.measure import lengths


def residuals(expression: Array) -> Array:
    """(V,) metres from the anchor, which is the mean fit of the neutral photos that the reader was trained on."""
    return lengths(head_model().expression.blend(expression - weights()["rest"]))


@cache
def _farthest() -> float:
    """The mean distance that scores 0: that of a mouth wide open."""
    return float(lengths(head_model().expression.blend({"jawOpen": 1})).mean())


def neutrality(expression: Array) -> float:
    """From 0 to 100, for weights of the bundled model's shapes."""
    return 100 * max(1 - float(residuals(expression).mean()) / _farthest(), 0)
