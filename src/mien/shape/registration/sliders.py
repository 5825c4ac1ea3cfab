"""Fits the head model to a scan, with more identity modes than face detection uses and bounded expressions."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import lsq_linear

from mien.arrays import Array
from mien.face.landmarks.mesh_fitting import Evidence, nudge, pose_rows
from mien.face.landmarks.points import EYES
from mien.geometry.align import similarity
from mien.geometry.measure import lengths, transform
from mien.shape.registration.folds import dots
from mien.shape.registration.scan import Scan, reach_under_hair, robust
from mien.shape.registration.template import skin_template

IDENTITY_MODES = 90
SLIDER_SPREAD = 0.1  # The standard deviation of each slider alone, which is added to the prior from real people.
EXPRESSION_SPREAD = 0.15
MOST_BLINK = 0.6  # The eyes never close fully, so that the strip between the lids keeps some width.
# The total weight of the surface, as an inverse variance. It trades a close fit against the prior;
# benchmarks/register.py measures the result.
SURFACE_WEIGHT = 80_000
# The largest distance of a match in each iteration. A longer one corrects a worse start, but matches more that is not
# skin.
REACHES = (0.2, 0.15, 0.12, 0.1, 0.1)
_UNSEEN = ("eyeLook", "tongue", "mouthClose")  # These do not move the skin, or make the lips cross.


class _Basis(NamedTuple):
    mean: Array  # (V, 3)
    modes: Array  # (K, V, 3) on the model's vertices, for standard normal weights
    on_skin: Array  # (N, K, 3) on the coarse template
    bounds: Array  # (2, K)


@cache
def _basis() -> _Basis:
    skin, model = skin_template(), skin_template().template.model
    unit = np.linalg.norm(np.subtract(*model.landmarks.on(model.vertices)[EYES]))
    sliders = np.c_[model.prior.factor, np.eye(len(model.identity.names)) * SLIDER_SPREAD].astype(np.float32)
    identities = np.tensordot(sliders.T, model.identity.offsets, 1)
    flat = identities[:, skin.used].reshape(len(identities), -1)
    axes = np.linalg.eigh(flat @ flat.T)[1][:, ::-1][:, :IDENTITY_MODES]
    names = [name for name in model.expression.names if not name.startswith(_UNSEEN)]
    expressions = model.expression.offsets[np.isin(model.expression.names, names)] * EXPRESSION_SPREAD
    modes = np.vstack([np.tensordot(axes.T, identities, 1), expressions]) / np.float32(unit)
    smoothing = skin.subdivision[: len(skin.used)]
    on_skin = np.stack([smoothing @ mode[skin.used] for mode in modes], axis=1).astype(np.float32)
    most = [(MOST_BLINK if "Blink" in name else 1) / EXPRESSION_SPREAD for name in names]
    free = np.full(IDENTITY_MODES, np.inf)
    return _Basis(
        skin.template.mean + model.identity.blend(model.prior.mean) / unit,
        modes,
        on_skin,
        np.array([np.r_[-free, np.zeros(len(most))], np.r_[free, most]]),
    )


class _State(NamedTuple):
    pose: Array  # (4, 4)
    code: Array  # (K,)

    def vertices(self) -> Array:
        return transform(self.pose, _basis().mean + np.tensordot(self.code.astype(np.float32), _basis().modes, 1))


class _Fitter:
    """Gauss–Newton on the landmarks' residuals and the point-to-plane distances, with the prior."""

    def __init__(self, scan: Scan, evidence: Evidence) -> None:
        skin, count = skin_template(), len(skin_template().used)
        self._scan, self._evidence, self._smoothing = scan, evidence, skin.subdivision[:count]
        share = np.sqrt(skin.areas[:count]) * (0.05 + skin.face_weight[:count])
        self._trust = SURFACE_WEIGHT * share / share.sum()
        self._mark_modes = np.ascontiguousarray(evidence.anchors.on(_basis().modes).swapaxes(0, 1), np.float32)

    def skin_of(self, vertices: Array) -> Array:
        return self._smoothing @ vertices[skin_template().used]

    def like(self, rough: Array) -> _State:
        basis, goal = _basis(), self.skin_of(rough)
        trust = self._trust * (1 - skin_template().hairy)  # the rough fit may have climbed onto hair
        state = _State(similarity(self.skin_of(basis.mean), goal, trust), np.zeros(len(basis.modes)))
        points = self.skin_of(state.vertices())[::3]
        blocks = _point_rows(points, basis.on_skin[::3], state.pose, goal[::3] - points, trust[::3])
        return _stepped(state, blocks)

    def refined(self, state: _State) -> _State:
        evidence = self._evidence
        for reach in REACHES:
            vertices = state.vertices()
            points, marks = self.skin_of(vertices), evidence.anchors.on(vertices)
            found, residuals = self._scan.match(points), evidence.points - marks
            trust = evidence.trust * robust(lengths(residuals), 4 * evidence.reach)
            heights = dots(found.points - points, found.normals)
            confidence = found.confidence(
                skin_template().coarse.normals(points), reach_under_hair(reach, skin_template().hairy, heights)
            )
            planes = _rows(points, found.normals, _basis().on_skin, state.pose), heights, self._trust * confidence
            state = _stepped(state, [planes, *_point_rows(marks, self._mark_modes, state.pose, residuals, trust)])
        return state


def fit_sliders(scan: Scan, rough: Array, evidence: Evidence) -> Array:
    """(V, 3) the model's vertices, starting from the `rough` ones."""
    fitter = _Fitter(scan, evidence)
    return fitter.refined(fitter.like(rough)).vertices()


def _rows(points: Array, directions: Array, modes: Array, pose: Array) -> Array:
    """The Jacobian of the points along `directions`, by the pose and by each of the (N, K, 3) modes."""
    along_modes = (modes @ (directions @ pose[:3, :3]).astype(np.float32)[..., None])[..., 0]
    return np.c_[pose_rows(points, directions), along_modes]


def _point_rows(points: Array, modes: Array, pose: Array, residuals: Array, trust: Array) -> list[tuple[Array, ...]]:
    return [
        (_rows(points, np.broadcast_to(axis, points.shape), modes, pose), residuals @ axis, trust) for axis in np.eye(3)
    ]


def _stepped(state: _State, blocks: list[tuple[Array, ...]]) -> _State:
    rows, residuals, weights = map(np.concatenate, zip(*blocks, strict=True))
    rows *= np.sqrt(weights)[:, None]
    upper = cholesky(rows.T @ rows + np.eye(rows.shape[1]))
    gradient = rows.T @ (np.sqrt(weights) * residuals) - np.r_[np.zeros(7), state.code]
    limits = np.c_[np.tile([[-np.inf], [np.inf]], 7), _basis().bounds - state.code]
    change = lsq_linear(upper, solve_triangular(upper, gradient, trans="T"), tuple(limits), method="bvls").x
    return _State(nudge(change) @ state.pose, state.code + change[7:])
