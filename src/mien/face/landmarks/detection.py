"""Finds the face on an asset, or takes it from the user's landmarks."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.errors import InputError, NoFaceError, about
from mien.face.landmarks.back_projection import back_project, draft, face_camera, scenes_of
from mien.face.landmarks.landmark_file import read_landmarks
from mien.face.landmarks.mesh_fitting import Evidence, Registration, Target, Template, frame_of, register, template_of
from mien.face.landmarks.points import EYES, HEAD_CENTRE, NAMES, Face
from mien.face.landmarks.search import PRESENCE, Candidate, candidates, candidates_beside
from mien.face.model.bundled import head_model
from mien.face.model.linear import Anchors
from mien.geometry.align import scale_of, similarity
from mien.geometry.measure import lengths, smoothstep, transform, vertex_normals
from mien.geometry.weld import distinct_rows, distinct_triangles
from mien.io.files import PathLike
from mien.runtime.blas import one_thread

LandmarksLike = Face | Mapping[str, Array] | Sequence[Face | Mapping[str, Array]] | PathLike | None

# Distances are in eye distances. A candidate's residual is under CLEAR for human proportions, and under POSSIBLE for
# stylised ones. Raising a limit accepts more stylised faces and more false ones; see benchmarks/landmarks.py.
CLEAR, POSSIBLE = 0.09, 0.17
MAX_RESIDUAL = 0.035  # of the fitted model; a flat picture or an upside-down face exceeds it
PATIENCE = 6  # possible faces to collect before the best is taken
VIEWS = ((0, 0), (20, 0), (-20, 0))  # yaw and pitch
VIEW_PRECISION = 30_000  # inverse variance, summed over the landmarker's points
GIVEN_TRUST = 10_000  # the inverse variance of each point that the user gives
MOST_FACES = 16
TAKEN = 2.0  # the radius of a head, within which no further face is looked for
SMALLEST = 0.4  # a further face must be this large relative to the first, or it is taken for an ornament


def landmark_path(given: LandmarksLike) -> Path | None:
    """The file that `given` names, if it names one. No output may replace that file."""
    return Path(given) if isinstance(given, str | os.PathLike) else None


def face_of(surface: Surface, given: LandmarksLike = None) -> Face:
    return faces_of(surface, given, most=1)[0]


def faces_of(surface: Surface, given: LandmarksLike = None, most: int = MOST_FACES) -> tuple[Face, ...]:
    """The faces that are given or, if none is, those that are found."""
    if isinstance(given, Face):
        return (given,)
    if isinstance(given, Sequence) and not isinstance(given, str):
        if not given:
            raise NoFaceError("no face was given; leave the landmarks out to have it found")
        return tuple(face for item in given[:most] for face in faces_of(surface, item))
    surface = _single_sided(surface)
    template = template_of(head_model())
    # Threaded sums differ in their last bits with the number of cores, and every LOD would then differ too.
    with one_thread():
        if given is not None:
            with about(None if isinstance(given, Mapping) else given):
                return tuple(_from_points(surface, template, points) for points in read_landmarks(given)[:most])
        if not (first := _best(surface, template, candidates(surface, template))):
            raise NoFaceError("no face found; if it has one, give four or more points with --landmarks")
        found = [first]
        while len(found) < most and (face := _further(surface, template, found)):
            found.append(face)
        return tuple(found)


def _further(surface: Surface, template: Template, known: list[Face]) -> Face | None:
    """Search for one more face, away from the `known` ones."""

    def is_free(points: Array) -> Array:
        return np.all([lengths(transform(face.from_world, points) - HEAD_CENTRE) > TAKEN for face in known], axis=0)

    rest = surface.only(np.flatnonzero(is_free(surface.positions)[surface.triangles].all(axis=1)))
    frame = known[0].frame
    if not len(rest.triangles):
        return None
    beside = candidates_beside(rest.moved(known[0].from_world), template)
    places = (Candidate(frame @ item.frame, item.residual) for item in beside if scale_of(item.frame) > SMALLEST)
    return _best(surface, template, (item for item in places if is_free(item.frame[None, :3, 3])[0]))


def _single_sided(surface: Surface) -> Surface:
    """Drop the reversed copies of triangles that some exporters add, because their normals would cancel."""
    return surface.only(distinct_triangles(np.take(distinct_rows(surface.positions)[1], surface.triangles)))


def _best(surface: Surface, template: Template, places: Iterable[Candidate]) -> Face | None:
    possible: list[Candidate] = []
    for candidate in places:
        if candidate.residual < CLEAR and (face := _confirm(surface, template, candidate)):
            return face
        if CLEAR <= candidate.residual < POSSIBLE:
            possible.append(candidate)
        if len(possible) == PATIENCE:
            if face := _confirm(surface, template, min(possible, key=lambda c: c.residual)):
                return face
            possible.clear()
    return _confirm(surface, template, min(possible, key=lambda c: c.residual)) if possible else None


def _confirm(surface: Surface, template: Template, candidate: Candidate) -> Face | None:
    """Render the candidate from close by and fit the head model. Returns None if the surface does not fit a face."""
    local = surface.moved(np.linalg.inv(candidate.frame))
    evidence = _observe(draft(local, np.array(HEAD_CENTRE), 3.2), template)
    if evidence is None:
        return None
    target = Target(local.positions, local.triangles)
    fit = register(template, target, evidence)
    if fit.residual > MAX_RESIDUAL:
        return None
    return _face(template, fit, _on_surface(template, fit, target), candidate.frame)


def _observe(local: Surface, template: Template) -> Evidence | None:
    """Back-project the landmarks from several views. Returns None unless at least two pictures show a face."""
    normals = vertex_normals(template.mean, template.model.triangles)
    rows = []
    for style, scene in scenes_of(local).items():
        anchors = template.model.dense[style]
        for yaw, pitch in VIEWS:
            camera = face_camera(np.eye(4), yaw, pitch)
            seen = back_project(scene, camera)
            hit = np.isfinite(seen.points[:, 0])
            if seen.presence >= PRESENCE:
                squareness = smoothstep(0.2, 0.8, anchors.on(normals) @ camera.rotation[2])
                rows.append((*anchors.take(hit), seen.points[hit], squareness[hit]))
    if len(rows) < 2:
        return None
    corners, weights, points, precision = map(np.concatenate, zip(*rows, strict=True))
    return Evidence(Anchors(corners, weights), points, precision * VIEW_PRECISION / precision.sum())


def _from_points(surface: Surface, template: Template, given: Mapping[str, Array]) -> Face:
    chosen = np.array([NAMES.index(name) for name in given])
    anchors, points = template.model.landmarks.take(chosen), np.array(list(given.values()))
    average = anchors.on(template.mean)
    for spread in (np.linalg.svd(p - p.mean(axis=0), compute_uv=False) for p in (average, points)):
        if spread[1] <= 0.1 * spread[0]:
            raise InputError("the landmarks lie on one line; give the eyes, the nose tip and a mouth corner")
    frame = similarity(average, points)
    if np.linalg.norm(transform(frame, average) - points, axis=1).mean() > 0.3 * scale_of(frame):
        raise InputError("the landmarks are not laid out like a face; left and right are the subject's own")
    local, local_points = (surface.moved(np.linalg.inv(frame)), transform(np.linalg.inv(frame), points))
    target = Target(local.positions, local.triangles)
    if np.median(target.tree.closest(local_points).distance) > 0.15:
        raise InputError("the landmarks do not lie on this asset; give them in its world coordinates and units")
    fit = register(template, target, Evidence(anchors, local_points, np.full(len(points), GIVEN_TRUST), reach=0.3))
    result = _on_surface(template, fit, target)
    result[chosen] = local_points
    if np.linalg.norm(np.subtract(*result[EYES])) < 0.3:
        raise InputError("the two eyes lie almost at one point; correct eye_left and eye_right")
    return _face(template, fit, result, frame)


def _on_surface(template: Template, fit: Registration, target: Target) -> Array:
    """The study points, moved onto the mesh unless it has a hole there or was cut away."""
    points = template.model.landmarks.on(fit.vertices)
    found = target.tree.closest(points)
    return np.where(found.distance[:, None] < 0.08, found.blend(target.tree.positions), points)


def _face(template: Template, fit: Registration, points: Array, to_world: Array) -> Face:
    points, fitted = transform(to_world, points), transform(to_world, fit.vertices)
    confidence = float(np.exp(-((fit.residual / MAX_RESIDUAL) ** 2) * np.log(2)))
    return Face(frame_of(template, points), points, template.model.dense["colour"].on(fitted), fitted, confidence)
