"""Gradient noise in space (Perlin 2002, "Improving noise")."""

from itertools import product

import numpy as np

from mien.arrays import Array

_GRADIENTS = np.array([steps for steps in product((-1, 0, 1), repeat=3) if steps.count(0) == 1], float)


def perlin(points: Array, *, octaves: int = 1, seed: int = 0) -> Array:
    """(N,) smooth values from about −1 to 1 at (N, 3) points, with one cycle to the unit.

    Each further octave has twice the frequency and half the weight.
    """
    random, weights = np.random.default_rng(seed), 0.5 ** np.arange(octaves)
    layers = [_octave(points / weight + random.uniform(0, 256, 3), random.permutation(256)) for weight in weights]
    return weights @ np.array(layers) / weights.sum()


def _octave(points: Array, shuffle: Array) -> Array:
    cells = np.floor(points).astype(np.int64)
    t, total = points - cells, np.zeros(len(points))
    fade = t**3 * (t * (6 * t - 15) + 10)
    for corner in product((0, 1), repeat=3):
        x, y, z = (cells + corner).T
        code = shuffle[(shuffle[(shuffle[x % 256] + y) % 256] + z) % 256]
        total += np.where(corner, fade, 1 - fade).prod(axis=1) * (_GRADIENTS[code % 12] * (t - corner)).sum(axis=1)
    return total
