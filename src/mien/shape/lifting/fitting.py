"""The most probable pose and 3D shape behind 2D points, for many shapes at once.

In a given pose the picture is linear in the modes, so depth is a Gaussian regression on whichever points are there
(the model of Torresani et al. 2008). Gauss-Newton steps find the pose with it. Each shape's noise is estimated from
the residuals (MacKay 1992), so exact points are followed closely and noisy ones are smoothed.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.runtime.blas import sized_threads
from mien.runtime.jit import spread
from mien.shape.data.missing_points import present
from mien.shape.lifting.model import LiftModel

FEWEST = 5
MOST_RMS_RESIDUAL = 0.3  # Relative to the shape's size. Points in a random order give about 0.9.
MOST_RESIDUAL = 1  # For one point, relative to the shape's size. A point further off would distort the whole fit.

_ROUNDS = 6  # Gauss-Newton steps. They trade time for accuracy, which benchmarks/lift.py measures.
_FIRST_NOISE = 0.05
_USUAL_NOISE = 0.015  # The prior for the noise. It matters if there are too few points to estimate the noise.
_PROFILE = 0.4  # The cosine of the yaw beyond which a view is too near the profile to show whether it is mirrored.
_POSE = 7  # The unknowns of a pose: three rotations, the scale, two shifts and the perspective.
_BATCH = 128


class Fitted(NamedTuple):
    points: Array  # (N, L, 3); the given x and y as they were, z about its mean; NaN for a shape that failed
    misfit: Array  # (N,) the RMS distance to the fitted shape in each coordinate, over the shape's size
    mirrored: Array  # (N,) whether the picture's axes have the other handedness than the model's
    errors: list[str]  # empty for a shape that was lifted


@dataclass
class _State:
    rotation: Array  # (N, 3, 3) whose rows are the picture's axes
    scale: Array  # (N,)
    shift: Array  # (N, 2)
    inverse_distance: Array  # (N,) one over the camera's distance
    code: Array  # (N, K)
    noise: Array  # (N,) variance, in the model's units


def sizes_of(flat: Array) -> Array:
    """(N,) the mean of the standard deviations of x and of y, as Zhao, Wang and Martinez 2016 measure size."""
    return np.nanstd(flat[..., :2], axis=1).mean(axis=1)


def fit(model: LiftModel, flat: Array) -> Fitted:
    """Lift (N, L, 2) points, NaN where they are missing."""
    seen = present(flat)
    counts, known = seen.sum(axis=1), np.where(seen[..., None], flat, 0)
    centres = known.sum(axis=1, keepdims=True) / np.maximum(counts, 1)[:, None, None]
    known = (known - centres) * seen[..., None]
    spans = np.linalg.svd(known, compute_uv=False) / np.sqrt(np.maximum(counts, 1))[:, None]
    usable = (counts >= FEWEST) & (spans[:, 1] > 1e-3 * spans[:, 0] + 1e-9 * np.abs(centres).max(axis=(1, 2)))
    points, residuals, mirrored = np.zeros((*seen.shape, 3)), np.full(seen.shape, np.nan), np.zeros(len(flat), bool)
    if usable.any():
        sizes = spans[usable].mean(axis=1)[:, None, None]
        with sized_threads(len(model.modes)):
            found, residuals[usable], mirrored[usable] = _lifted(model, known[usable] / sizes, seen[usable])
        points[usable] = found * sizes
        points[..., :2] = np.where(seen[..., None], flat, points[..., :2] + centres)
    misfit = np.sqrt((residuals**2).sum(axis=1) / (2 * np.maximum(counts, 1)))
    errors = [_error(model.names, *each) for each in zip(counts, residuals, misfit, strict=True)]
    points[np.array(errors, object).astype(bool)] = np.nan
    return Fitted(points, misfit, mirrored, errors)


def _error(names: tuple[str, ...], count: int, residuals: Array, misfit: float) -> str:
    if count < FEWEST:
        return f"has {count} of the model's points; give at least {FEWEST}"
    if np.isnan(misfit):
        return "its points lie on one line; check the coordinates"
    if misfit > MOST_RMS_RESIDUAL and np.median(residuals[residuals > 0]) > misfit:
        return "its points are unlike the model's shapes; check their order and names"
    if misfit > MOST_RMS_RESIDUAL or residuals.max() > MOST_RESIDUAL:
        return (
            f"point {names[residuals.argmax()]} is far from the fitted shape; correct it, or leave it empty if missing"
        )
    return ""


def _lifted(model: LiftModel, flat: Array, seen: Array) -> tuple[Array, Array, Array]:
    mirrored = _mirrored(model, _first_pose(model, flat, seen).rotation)
    signs = np.where(mirrored[:, None, None], (1, -1, 1), 1)
    flat, solver = flat * signs[..., :2], _Solver(model)
    points, order = np.empty((*seen.shape, 3)), np.argsort(seen.sum(axis=1), kind="stable")
    batches = np.split(order, range(_BATCH, len(order), _BATCH))

    def solve(first: int, last: int) -> None:
        for batch in batches[first:last]:
            points[batch] = solver.solve(flat[batch], seen[batch])

    spread(solve, len(batches), grain=2)
    return points * signs, np.linalg.norm(points[..., :2] - flat, axis=2) * seen, mirrored


def _mirrored(model: LiftModel, rotations: Array) -> Array:
    """(N,) which shapes have their y axis reversed. Those fit equally well, but from behind and with inverted depth.

    The shapes of a table vote, by the way that they face and by which way is up. With a bundled model each face decides
    for itself, because faces are not marked from behind. A face near its profile looks the same from both sides, so it
    follows the vote.
    """
    facing = rotations[:, 2] @ model.front
    vote = (facing + _PROFILE * rotations[:, 1] @ model.up).mean()
    return np.where(model.bundled & (np.abs(facing) > _PROFILE), facing < 0, vote < -_PROFILE / 4)


def _first_pose(model: LiftModel, flat: Array, seen: Array) -> _State:
    """The rotation nearest to the affine view of the mean that fits the centred points."""
    centres = seen @ model.mean / seen.sum(axis=1, keepdims=True)
    mean = (model.mean - centres[:, None]) * seen[..., None]
    affine = np.linalg.solve(mean.mT @ mean + _FIRST_NOISE**2 * np.eye(3), mean.mT @ flat)
    left, spans, right = np.linalg.svd(affine.mT, full_matrices=False)
    axes, scale, count = left @ right, np.maximum(spans.mean(axis=1), 1e-3), len(flat)
    return _State(
        rotation=np.concatenate([axes, np.cross(axes[:, :1], axes[:, 1:])], axis=1),
        scale=scale,
        shift=-scale[:, None] * (axes @ centres[..., None])[..., 0],
        inverse_distance=np.full(count, model.perspective[0]),
        code=np.zeros((count, len(model.modes))),
        noise=np.full(count, max(_FIRST_NOISE, model.rest) ** 2),
    )


class _Solver:
    """Fits poses and modes. It stores products of the modes, so that normal equations need no sum over points."""

    def __init__(self, model: LiftModel) -> None:
        self.model, self.count = model, len(model.modes)
        self.rows = model.modes.reshape(self.count, -1)
        self.by_point = np.ascontiguousarray(model.modes.transpose(1, 2, 0))
        by_axis = model.modes.transpose(2, 0, 1)
        self.products = (by_axis[:, None] @ by_axis[None].mT).reshape(9, -1)
        # A picture shows a little under two thirds of each mode's variance.
        self.strengths = np.linalg.eigvalsh(self.rows @ self.rows.T).clip(0) * 0.6

    def solve(self, flat: Array, seen: Array) -> Array:
        state = _first_pose(self.model, flat, seen)
        for done in range(_ROUNDS):
            shapes, projected = self._projected(state)
            residuals = ((flat - state.shift[:, None]) / state.scale[:, None, None] - projected) * seen[..., None]
            if done:
                state.noise = self._noise(state.noise, residuals, seen)
            self._step(state, shapes, residuals, seen)
        shapes, projected = self._projected(state)
        depth = shapes[..., 2:] - shapes[..., 2:].mean(axis=1, keepdims=True)
        points = np.concatenate([projected, depth], axis=2) * state.scale[:, None, None]
        points[..., :2] += state.shift[:, None]
        return points

    def _projected(self, state: _State) -> tuple[Array, Array]:
        shapes = (self.model.mean + (state.code @ self.rows).reshape(len(state.code), -1, 3)) @ state.rotation.mT
        return shapes, shapes[..., :2] / np.maximum(1 - state.inverse_distance[:, None, None] * shapes[..., 2:], 0.3)

    def _noise(self, before: Array, residuals: Array, seen: Array) -> Array:
        """Estimate the noise variance: the squared residuals over the degrees of freedom that the fit leaves."""
        strengths, free = self.strengths * seen.mean(axis=1)[:, None], 2 * seen.sum(axis=1) - 6
        left = np.maximum(free - (strengths / (strengths + before[:, None])).sum(axis=1), free / 4)
        prior_weight = 4 * np.exp(-left / 8)
        estimate = ((residuals**2).sum(axis=(1, 2)) + prior_weight * _USUAL_NOISE**2) / (left + prior_weight)
        return np.maximum(estimate, self.model.rest**2)

    def _step(self, state: _State, shapes: Array, residuals: Array, seen: Array) -> None:
        count, axes, (usual, deviation) = self.count, state.rotation[:, :2], self.model.perspective
        moves = _pose_jacobian(shapes, residuals, seen, perspective=deviation > 0)
        flat = moves.reshape(len(moves), _POSE + 1, -1)
        unturned = (moves.reshape(len(moves), -1, 2) @ axes).reshape(-1, self.rows.shape[1])
        system = np.empty((len(moves), count + _POSE + 1, count + _POSE + 1))
        system[:, :count, :count] = self._mode_products(axes, seen)
        system[:, count:, :count] = (unturned @ self.rows.T).reshape(len(moves), -1, count)
        system[:, :count, count:] = system[:, count:, :count].mT
        system[:, count:, count:] = flat @ flat.mT
        # The small precisions of the pose only damp the step, in case the points do not determine the pose.
        precision = state.noise[:, None] * np.r_[np.ones(count), np.full(6, 4.0), deviation**-2 if deviation else 1]
        offsets = np.c_[state.code, np.zeros((len(moves), 6)), state.inverse_distance - usual]
        np.einsum("nii->ni", system)[:, :-1] += precision
        step = np.linalg.solve(system[:, :-1, :-1], (system[:, :-1, -1] - precision * offsets)[..., None])[..., 0]
        state.code += step[:, :count]
        state.rotation = Rotation.from_rotvec(step[:, count : count + 3]).as_matrix() @ state.rotation
        state.shift += state.scale[:, None] * step[:, -3:-1]
        state.scale *= np.exp(step[:, -4].clip(-1, 1))
        state.inverse_distance = (state.inverse_distance + step[:, -1]).clip(0, usual + 4 * deviation)

    def _mode_products(self, axes: Array, seen: Array) -> Array:
        """(N, K, K) the Gram matrix of the projected modes, over the points that are seen."""
        products = ((axes.mT @ axes).reshape(-1, 9) @ self.products).reshape(-1, self.count, self.count)
        for at in np.flatnonzero(~seen.all(axis=1)):
            mostly = seen[at].mean() > 0.5
            rows = (axes[at] @ self.by_point[seen[at] != mostly]).reshape(-1, self.count)
            products[at] = products[at] - rows.T @ rows if mostly else rows.T @ rows
        return products


def _pose_jacobian(shapes: Array, residuals: Array, seen: Array, *, perspective: bool) -> Array:
    """(N, 8, L, 2) the derivatives of the projected points by the 7 unknowns of the pose, and then the residuals."""
    x, y, z = (shapes * seen[..., None]).transpose(2, 0, 1)
    moves = np.zeros((len(shapes), _POSE + 1, *residuals.shape[1:]))
    moves[:, 0, :, 1], moves[:, 1, :, 0] = -z, z
    moves[:, 2, :, 0], moves[:, 2, :, 1] = -y, x
    moves[:, 3, :, 0], moves[:, 3, :, 1] = x, y
    moves[:, 4, :, 0] = moves[:, 5, :, 1] = seen
    if perspective:
        moves[:, 6, :, 0], moves[:, 6, :, 1] = x * z, y * z
    moves[:, 7] = residuals
    return moves
