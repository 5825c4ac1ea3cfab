"""The bundled classifier. It predicts action units from a face's features, and optionally a neutral face's."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from mien.arrays import Array
from mien.io.stored import network_weights

WEIGHTS = Path(__file__).with_name("units.npz")
# These units generalise too poorly to other heads to be reported. They still count, weakly, towards the categories.
UNREADABLE = (6, 7, 14, 16, 18, 24)


class Units(NamedTuple):
    numbers: tuple[int, ...]
    chances: Array  # (N, U) the probability that each unit is present
    values: Array  # (N, U) the probability if it is under 0.5; otherwise the intensity, mapped to 0.5 to 1


@cache
def weights() -> dict[str, Array]:
    return network_weights(WEIGHTS)


def classify(features: Array, baseline: Array | None = None, known: Mapping[str, Array] | None = None) -> Units:
    """`features` is (N, 2, F), and `baseline` (2, F) or as `features`."""
    known = known or weights()
    own = _projected(features, known)
    change = 0 * own if baseline is None else own - _projected(baseline.reshape(-1, *features.shape[1:]), known)
    values = np.concatenate([own, change, np.full((*own.shape[:-1], 1), baseline is not None, np.float32)], axis=-1)
    values = _silu(values @ known["matrix0"] + known["bias0"]).mean(axis=-2)  # the mean of the face's two halves
    values = _silu(values @ known["matrix1"] + known["bias1"]) @ known["matrix2"] + known["bias2"]
    chances, intensities = expit(np.split(values.mean(axis=0), 2, axis=1))
    shown = np.where(chances < 0.5, chances, 0.5 + (chances - 0.5) * intensities)
    return Units(tuple(known["units"].tolist()), chances, shown)


def stated(intensities: Mapping[int, float]) -> Units:
    """Convert known intensities to the classifier's output. A unit is present from an intensity of 0.2."""
    known = np.array([list(intensities.values())])
    return Units(tuple(intensities), np.clip(2.5 * known, 0, 1), np.where(known < 0.2, 2.5 * known, 0.5 + known / 2))


def _projected(features: Array, known: Mapping[str, Array]) -> Array:
    """(2, N, 2, K) the projected features, once with shading and once without.

    Shading helps on heads like those in the training data. Shape alone does better on others.
    """
    scaled = ((features - known["mean"]) / known["spread"]).reshape(-1, features.shape[-1]).astype(np.float32)
    masked = scaled * known["plain"]
    return (np.array([scaled, masked]) @ known["project"]).reshape(2, *features.shape[:-1], -1)


def _silu(values: Array) -> Array:
    return values * expit(values)
