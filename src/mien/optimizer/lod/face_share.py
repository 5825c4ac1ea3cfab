"""Gives the face a set share of the triangles."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.errors import warn
from mien.geometry.decimate import Decimated, Problem
from mien.geometry.measure import interpolate

TRIES = 10  # the most steps of bisection; each is one simplification
WIDEST = 16.0  # the logarithm of the most that the face's weights rise or fall against the rest


def with_face_share(
    problem: Problem, count: int, share: float, on_face: Array, held: Array, run: Callable[..., Iterator[Decimated]]
) -> Problem:
    """Scale the face's weights, by bisection, until `run` gives the face `share` of the triangles.

    `on_face` (V,) is 1 on the face. `held` (N, 3) are locked triangles, which count in addition to the problem's.
    """
    fixed = on_face[held].mean(axis=1) > 0.5
    low, high = -WIDEST, WIDEST
    for _ in range(TRIES):
        middle = (low + high) / 2
        scaled = replace(problem, weights=problem.weights * np.exp(middle * (on_face - 0.5))[:, None])
        mesh = next(run(scaled, [count], polish=False))
        faces = interpolate(on_face, mesh.corners, mesh.weights)[mesh.triangles].mean(axis=1) > 0.5
        reached = np.r_[faces, fixed].mean()
        if abs(reached - share) < 0.005:
            break
        low, high = (middle, high) if reached < share else (low, middle)
    if abs(reached - share) > 0.03:
        warn(f"the face takes {reached:.0%} of {count + len(held):,} triangles; {share:.0%} is out of reach")
    return scaled
