"""Carries the bundled head's anchors and identity sliders over to a mesh that it was fitted to (the `guide`)."""

from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.face.landmarks.points import EYES
from mien.face.model.importers.source import Source
from mien.face.model.linear import Anchors, HeadModel, Shapes
from mien.geometry.closest import TriangleTree
from mien.names import NAMES

AJAR = 0.006  # metres between the lips while points are matched, so that each stays on its own lip


def anchors_at(points: Array, vertices: Array, triangles: Array) -> Anchors:
    found = TriangleTree(vertices, triangles).closest(points)
    return Anchors(found.corners, found.weights)


def study_anchors(points: Array, source: Source, parts: Array) -> Anchors:
    """Anchor the 32 points on the skin. The pupils go on the eyeballs, if any, so that a blink does not move them."""
    anchors = anchors_at(points, source.vertices, source.triangles[parts == "skin"])
    if (parts == "eyes").any():
        pupils = anchors_at(points[EYES], source.vertices, source.triangles[parts == "eyes"])
        anchors.corners[EYES], anchors.weights[EYES] = pupils
    return anchors


def dense_anchors(source: Source, parts: Array, guide: HeadModel, landmarks: Anchors) -> dict[str, Anchors]:
    """Transfer the dense landmarks. Those on the guide's skin go to skin, and never to the eye beside it."""
    theirs, ours = _ajar(source.expression, landmarks), _ajar(guide.expression, guide.landmarks)
    vertices, fitted = source.vertices, guide.vertices
    if theirs is not None and ours is not None:
        vertices, fitted = vertices + theirs, fitted + ours
    skin, front = (source.triangles[np.isin(parts, names)] for names in (["skin"], ["skin", "eyes"]))
    dense = {}
    for style, anchors in guide.dense.items():
        on_eye = np.isin(anchors.corners[:, :1], guide.triangles[guide.parts == "eyes"])
        choices = (anchors_at(anchors.on(fitted), vertices, triangles) for triangles in (front, skin))
        dense[style] = Anchors(*(np.where(on_eye, *pair) for pair in zip(*choices, strict=True)))
    return dense


def _ajar(expression: Shapes, landmarks: Anchors) -> Array | None:
    """(V, 3) offsets that part the lips by `AJAR`, if there is a jaw that can."""
    if "jawOpen" not in expression.names:
        return None
    offsets = expression.blend({"jawOpen": 1})
    heights = landmarks.on(offsets)[:, 1]
    gap = heights[NAMES.index("lip_top")] - heights[NAMES.index("lip_bottom")]
    return offsets * (AJAR / gap) if gap > AJAR else None


def borrowed_identity(vertices: Array, triangles: Array, parts: Array, guide: HeadModel) -> Shapes:
    """Transfer the guide's sliders. Eyes, teeth and tongue follow the guide's own, and all else its outer skin."""
    anchors = anchors_at(vertices, guide.vertices, guide.shell)
    for part in ("eyes", "teeth", "tongue"):
        own = np.unique(triangles[parts == part])
        inner = anchors_at(vertices[own], guide.vertices, guide.triangles[guide.parts == part])
        anchors.corners[own], anchors.weights[own] = inner
    return replace(
        guide.identity, offsets=np.array([anchors.on(shape) for shape in guide.identity.offsets], np.float32)
    )
