"""Aligns a head to the bundled model's axes and units, and cuts it from its body."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.face.landmarks.points import EYES, HEAD_CENTRE, Face
from mien.face.model.bundled import head_model
from mien.face.model.importers.source import Source
from mien.geometry.measure import lengths, transform
from mien.geometry.weld import compact

UNITS = (1, 0.1, 0.01, 0.001, 0.0254)  # in metres
HUMAN = (0.052, 0.074)  # the range of human eye distances, in metres
# Degrees about X, Y and Z within which a file's axes are kept. Makers differ on what a level head is.
SQUARE = (12, 4, 4)
# In eye distances. A mesh that reaches further than BUST from the head's centre is a body. Of a body, only what lies
# above the height NECK and within REACH of that centre is kept.
BUST, NECK, REACH = 7.0, -3.0, 3.6


def stance(face: Face) -> Array:
    """The 4×4 similarity from a file's coordinates to a head model's."""
    bundled = head_model()
    eyes = bundled.landmarks.on(bundled.vertices)[EYES]
    human = (unit for unit in UNITS if HUMAN[0] <= unit * face.eye_distance <= HUMAN[1])
    scale = next(human, float(lengths(eyes[1] - eyes[0])) / face.eye_distance)
    turn = face.frame[:3, :3].T / face.eye_distance
    square = turn.round()
    if np.array_equal(square @ square.T, np.eye(3)):
        rest = Rotation.from_matrix(turn @ square.T).as_rotvec(degrees=True)
        turn = square if (np.abs(rest) <= SQUARE).all() else turn
    matrix = np.eye(4)
    matrix[:3] = np.c_[scale * turn, eyes.mean(axis=0) - scale * turn @ face.frame[:3, 3]]
    return matrix


def moved(source: Source, matrix: Array) -> Source:
    linear = matrix[:3, :3].T.astype(np.float32)
    identity, expression = (
        replace(shapes, offsets=shapes.offsets @ linear) for shapes in (source.identity, source.expression)
    )
    return replace(source, vertices=transform(matrix, source.vertices), identity=identity, expression=expression)


def head_of(source: Source, face: Face) -> Source:
    """Cut the head and neck from a body. A head or a bust is returned unchanged."""
    local = transform(face.from_world, source.vertices)
    distance = lengths(local - HEAD_CENTRE)
    if distance[source.triangles].max() <= BUST:
        return source
    kept = (distance < REACH) & (local[:, 1] > NECK)
    source = source.only(np.asarray(kept[source.triangles].all(axis=1)))
    return source.remade(*compact(source.triangles, len(local)))
