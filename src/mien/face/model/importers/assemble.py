"""Builds a HeadModel from the mesh and shapes that a reader returns."""

from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.face.landmarks.detection import LandmarksLike, face_of
from mien.face.model.bundled import head_model
from mien.face.model.importers.anatomy import parts_of, shell_of
from mien.face.model.importers.source import Source
from mien.face.model.importers.stance import head_of, moved, stance
from mien.face.model.importers.targets import on_own_sides, shapes_of
from mien.face.model.importers.transfer import borrowed_identity, dense_anchors, study_anchors
from mien.face.model.linear import HeadModel, Prior, Shapes
from mien.geometry.atlas import unwrap
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import area_vectors, normalised, transform

ATLAS = 1024  # the texture size, in texels, that the padding of a new UV atlas is made for


def assemble(source: Source, given: LandmarksLike) -> HeadModel:
    source = source.without_films()
    face = face_of(source.surface, given)
    matrix = stance(face)
    guide = replace(head_model(), vertices=transform(matrix, face.fitted))
    source = _outside_out(moved(head_of(source, face), matrix), guide)
    vertices, triangles = source.vertices, source.triangles
    parts = parts_of(source, guide)
    landmarks = study_anchors(transform(matrix, face.points), source, parts)
    identity, prior = _identity(source, parts, guide)
    images = {source.surface.materials[piece].image for piece in np.unique(source.surface.pieces)}
    return HeadModel(
        vertices=vertices,
        triangles=triangles,
        uv=_uv(source),
        parts=parts,
        shell=shell_of(vertices, triangles[parts == "skin"], guide, landmarks),
        identity=identity,
        prior=prior,
        expression=on_own_sides(source.expression, vertices),
        landmarks=landmarks,
        dense=dense_anchors(source, parts, guide, landmarks),
        texture=images.pop() if len(images) == 1 else None,
    )


def _outside_out(source: Source, guide: HeadModel) -> Source:
    """Reverse all the triangles if those of the face point inwards."""
    marks = guide.dense["clay"].on(guide.vertices)
    under = TriangleTree(source.vertices, source.triangles).closest(marks).corners
    if normalised(area_vectors(source.vertices, under))[:, 2].sum() >= 0:
        return source
    surface = replace(source.surface, triangles=source.surface.triangles[:, [0, 2, 1]])
    return replace(source, surface=surface, triangles=source.triangles[:, [0, 2, 1]])


def _identity(source: Source, parts: Array, guide: HeadModel) -> tuple[Shapes, Prior]:
    """The source's identity sliders, with an independent prior. If it has none, borrow the bundled head's."""
    named = dict(zip(source.identity.names, source.identity.offsets, strict=True))
    identity = replace(shapes_of(named, len(source.vertices)), signed=source.identity.signed)
    if count := len(identity.names):
        return identity, Prior(np.zeros(count), np.eye(count) * source.spread)
    # The mesh is the mean of its own model, wherever the bundled prior has its mean.
    prior = Prior(np.zeros_like(guide.prior.mean), guide.prior.factor)
    return borrowed_identity(source.vertices, source.triangles, parts, guide), prior


def _uv(source: Source) -> Array:
    """(T, 3, 2) the file's own, or a new atlas if it has none."""
    uv = source.surface.uv[source.surface.triangles]
    if not np.ptp(uv, axis=(0, 1)).any():
        ((_, triangles, places),) = unwrap([(source.vertices, source.triangles)], ATLAS)
        uv = places[triangles]
    return uv.astype(np.float32)
