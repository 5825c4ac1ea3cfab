"""Fills in missing landmarks from the principal modes of all the shapes, as probabilistic PCA does."""

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.geometry.align import similarity
from mien.shape.face_space.modes import principal_modes

_ALIGNMENT_ROUNDS = 3
# The number of modes in each round. It starts low, so that the modes do not learn the first, rough guesses.
_MODE_COUNTS = (5, 10, 20, 40)


def present(points: Array) -> Array:
    """(N, L) which of (N, L, D) points are not missing."""
    return np.asarray(np.isfinite(points).all(axis=2))


def completed(shapes: Array) -> Array:
    """(N, L, 2 or 3) shapes in their own poses, with each NaN point put at its most probable place."""
    seen = present(shapes)
    if seen.all():
        return shapes
    mean = shapes[seen.sum(axis=1).argmax()]
    for _ in range(_ALIGNMENT_ROUNDS):
        poses = np.array([_pose_onto(shape, mean) for shape in shapes])
        linear, shifts = poses[:, :-1, :-1], poses[:, None, :-1, -1]
        aligned = shapes @ linear.mT + shifts
        mean = np.nanmean(aligned, axis=0)
    aligned = np.where(seen[..., None], aligned, mean)
    for count in _MODE_COUNTS:
        modes = principal_modes(aligned, max(1, min(count, len(shapes) // 3, shapes.shape[1])))
        basis = modes.axes * modes.spreads[:, None, None]
        noise = max(modes.variance - (modes.spreads**2).sum(), 1e-6 * modes.variance) / mean.size
        for at in np.flatnonzero(~seen.all(axis=1)):
            rows = basis[:, seen[at]].reshape(len(basis), -1)
            known = (aligned[at] - modes.mean)[seen[at]].ravel()
            code = np.linalg.solve(rows @ rows.T + noise * np.eye(len(rows)), rows @ known)
            aligned[at, ~seen[at]] = modes.decode(code)[~seen[at]]
    return (aligned - shifts) @ np.linalg.inv(linear).mT


def _pose_onto(shape: Array, mean: Array) -> Array:
    """The homogeneous matrix of the similarity that fits the points which both shapes have."""
    shared = np.isfinite(shape + mean).all(axis=1)
    if shared.sum() < 3:
        raise InputError("some shapes share fewer than 3 points with the fullest one; leave them out")
    if shape.shape[1] == 3:
        return similarity(shape[shared], mean[shared])
    # In the plane, a similarity is a multiplication by one complex number and an addition of another.
    source, target = shape[shared] @ (1, 1j), mean[shared] @ (1, 1j)
    turn, shift = np.linalg.lstsq(np.c_[source, np.ones(len(source))], target)[0]
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]])
