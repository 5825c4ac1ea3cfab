"""Fits a head model to a mesh: first its pose and sliders, then a smooth warp for what they cannot reach.

Lengths are in eye distances, and the mesh stands roughly in the face's frame.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from mien.arrays import Array
from mien.face.landmarks.points import EYES, HEAD_CENTRE
from mien.face.model.linear import Anchors, HeadModel
from mien.geometry.align import scale_of, similarity
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import area_vectors, normalised, smoothstep, sum_at, transform
from mien.geometry.smooth import Membrane, point_matrix
from mien.geometry.weld import compact

MODES = 70  # principal components of the sliders that are fitted; more follow the face more closely, but are slower
MAX_TRIANGLES = 60_000  # on a larger mesh, the small triangles are subsampled
# The standard deviation of each slider. Modelled characters vary more than the prior of real people allows.
SLIDER_SPREAD = 0.5
EXPRESSION_SPREAD = 0.15
# How far the surface may lie from the model before it counts as hair or glasses, for each iteration.
REACHES = (0.25, 0.25, 0.15, 0.15, 0.1, 0.1, 0.06, 0.06, 0.04, 0.04, 0.03, 0.03)
WARPS = ((3e-3, 0.06), (3e-4, 0.04), (3e-5, 0.03))  # the bending stiffness and the reach of each step of the warp
SURFACE_PRECISION = 60_000  # inverse variance, summed over the shell


class Evidence(NamedTuple):
    """Where points of the model were seen on the mesh."""

    anchors: Anchors
    points: Array  # (N, 3)
    trust: Array  # (N,) inverse variance
    reach: float = 0.06  # a point counts for less when the model misses it by more than this


@dataclass(frozen=True, eq=False)
class Registration:
    vertices: Array  # (V, 3) all of the model's
    residual: float  # the mean distance between the face and the fitted sliders' shape, before the warp


class Template:
    """A head model made ready for fitting, in its own face's frame."""

    def __init__(self, model: HeadModel) -> None:
        eyes = model.landmarks.on(model.vertices)[EYES]
        unit = np.linalg.norm(eyes[1] - eyes[0])
        self.model = model
        self.mean: Array = (model.vertices - eyes.mean(axis=0)) / unit
        self.used, numbers = compact(model.shell, len(self.mean))
        self.shell: Array = numbers[model.shell]
        self.membrane = Membrane(self.mean[self.used], self.shell)
        both = np.vstack([model.identity.offsets * SLIDER_SPREAD, model.expression.offsets * EXPRESSION_SPREAD])
        on_shell = both[:, self.used].reshape(len(both), -1)
        axes = np.linalg.eigh(on_shell @ on_shell.T)[1][:, ::-1][:, :MODES]
        self.modes: Array = np.tensordot(axes.T, both, 1) / np.float32(unit)
        _, y, z = self.mean[self.used].T
        # Hair hides the skull and clothes hide the neck, so the face and ears get the most weight.
        self.faceness: Array = smoothstep(-1.8, -1.3, z) * smoothstep(1.2, 0.6, y) * smoothstep(-2.2, -1.8, y)
        share = np.sqrt(self.membrane.vertex_areas) * (0.1 + self.faceness)
        self.trust: Array = SURFACE_PRECISION * share / share.sum()

    def normals(self, shell_points: Array) -> Array:
        return normalised(sum_at(self.shell, area_vectors(shell_points, self.shell), len(shell_points)))


@cache
def template_of(model: HeadModel) -> Template:
    return Template(model)


class Target:
    """The part of a mesh that lies around the head."""

    def __init__(self, positions: Array, triangles: Array) -> None:
        centres = sum(np.take(positions, triangles[:, k], axis=0) for k in range(3)) / 3
        near = triangles[np.linalg.norm(centres - np.array(HEAD_CENTRE), axis=1) < 3]
        near = near if len(near) else triangles
        vectors = area_vectors(positions, near)
        if len(near) > MAX_TRIANGLES:
            sizes = np.linalg.norm(vectors, axis=1)
            kept = np.diff(np.floor(np.cumsum(sizes) * MAX_TRIANGLES / sizes.sum()), prepend=0) > 0
            near, vectors = near[kept], vectors[kept]
        self.tree, self._normals = TriangleTree(positions, near), normalised(vectors)

    def match(self, points: Array, normals: Array, reach: float) -> tuple[Array, Array, Array]:
        """For each point: the normal of the closest triangle, the distance along it, and a weight for the match."""
        found = self.tree.closest(points)
        theirs, offsets = self._normals[found.triangle], found.blend(self.tree.positions) - points
        agreement = np.einsum("ij,ij->i", theirs, normals)
        agreement *= np.sign(agreement.sum())  # the mesh may be inside out
        confidence = smoothstep(0.3, 0.8, agreement) * _robust(found.distance, reach)
        return theirs, np.einsum("ij,ij->i", offsets, theirs), confidence


def _robust(distance: Array, reach: float) -> Array:
    """Geman and McClure's weights."""
    return 1 / (1 + (distance / (2 * reach)) ** 2) ** 2


def register(template: Template, target: Target, evidence: Evidence) -> Registration:
    vertices = _fit_sliders(template, target, evidence)
    distance = target.tree.closest(vertices[template.used]).distance
    front = template.trust * smoothstep(-0.8, -0.4, template.mean[template.used, 2]) * template.faceness
    residual = float(np.average(np.minimum(distance, 0.15), weights=front))
    return Registration(_warp(template, target, vertices), residual)


def _fit_sliders(template: Template, target: Target, evidence: Evidence) -> Array:
    """Minimise the landmark errors, the point-to-plane distances and the prior by Gauss–Newton."""
    half = template.used[::2]
    pose = similarity(evidence.anchors.on(template.mean), evidence.points, evidence.trust)
    mark_modes, shell_modes = evidence.anchors.on(template.modes), template.modes[:, half]
    code, shape = np.zeros(len(template.modes)), template.mean
    for step, reach in enumerate((np.inf, *REACHES)):
        vertices = transform(pose, shape)
        marks = evidence.anchors.on(vertices)
        errors = evidence.points - marks
        trust = evidence.trust * _robust(np.linalg.norm(errors, axis=1), max(reach, evidence.reach))
        blocks = [
            (_rows(marks, np.broadcast_to(axis, marks.shape), mark_modes, pose), errors @ axis, trust)
            for axis in np.eye(3)
        ]
        if step:
            normals, gaps, confidence = target.match(
                vertices[half], template.normals(vertices[template.used])[::2], reach
            )
            blocks.append(
                (_rows(vertices[half], normals, shell_modes, pose), gaps, 2 * template.trust[::2] * confidence)
            )
        rows, residuals, weights = map(np.concatenate, zip(*blocks, strict=True))
        prior = np.r_[np.full(7, 1e-3), np.ones(len(code))]
        change = np.linalg.solve(
            (rows.T * weights) @ rows + np.diag(prior), rows.T @ (weights * residuals) - np.r_[np.zeros(7), code]
        )
        pose, code = nudge(change) @ pose, code + change[7:]
        shape = template.mean + np.tensordot(code.astype(np.float32), template.modes, 1)
    return transform(pose, shape)


def _rows(points: Array, directions: Array, modes: Array, pose: Array) -> Array:
    """Rows of the Jacobian: `pose_rows`, then a column for each of the (K, N, 3) modes."""
    along_modes = np.einsum("knc,nc->nk", modes, (directions @ pose[:3, :3]).astype(modes.dtype))
    return np.c_[pose_rows(points, directions), along_modes]


def pose_rows(points: Array, directions: Array) -> Array:
    """(N, 7) how `points` move along `directions` under a small turn, shift and scaling."""
    return np.c_[np.cross(points, directions), directions, np.einsum("ij,ij->i", points, directions)]


def nudge(change: Array) -> Array:
    """The 4×4 similarity for a step whose first seven numbers are as in `pose_rows`."""
    matrix = np.eye(4)
    matrix[:3] = np.c_[cv2.Rodrigues(change[:3])[0] * np.exp(np.clip(change[6], -0.2, 0.2)), change[3:6]]
    return matrix


def _warp(template: Template, target: Target, vertices: Array) -> Array:
    """Warp the outer skin onto the surface. The parts inside it follow the nearest skin."""
    start = vertices[template.used]
    own = point_matrix(np.arange(len(start))[:, None], np.ones((len(start), 1)), len(start))
    moved = np.zeros_like(start)
    for bend, reach in WARPS:
        normals, gaps, confidence = target.match(start + moved, template.normals(start + moved), reach)
        pull = (confidence + 1e-3) * template.trust / SURFACE_PRECISION
        moved = template.membrane.fit(
            own, moved + normals * gaps[:, None], pull * 20, stretch=bend * 10, bend=bend / 10
        )
    return vertices + TriangleTree(start, template.shell).closest(vertices).blend(moved)


def frame_of(template: Template, points: Array) -> Array:
    """The face's frame, as a 4×4 matrix, from the 32 study points."""
    frame = similarity(template.model.landmarks.on(template.mean), points)
    right, left = points[EYES]
    frame[:3, :3] *= np.linalg.norm(left - right) / scale_of(frame)
    frame[:3, 3] = (left + right) / 2
    return frame
