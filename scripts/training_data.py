"""Runs the landmarker on renders with known labels, for the training scripts."""

import tempfile
from pathlib import Path

import numpy as np

from mien.errors import NoFaceError
from mien.face.photo_fit.networks import mark
from mien.face.photo_fit.photos import face_in
from mien.face.synthesis.portraits import Studio, as_photographed, random_expression, random_setting, sitter
from mien.render import Scene
from mien.runtime.batch import run_batch
from mien.runtime.jit import threads

POSES, EXPRESSIONS = 2, 2  # for each sitter, and for each pose beside the neutral face


def gathered(name, function, items):
    """Columns of the rows that `function` gives for each item, kept in the system's temporary folder."""
    if not (path := Path(tempfile.gettempdir(), f"mien-{name}.npz")).exists():
        outcomes = sorted(run_batch(function, items, jobs=threads()), key=lambda pair: pair[0])
        np.savez(path, *zip(*(row for _, outcome in outcomes for row in outcome.value), strict=True))
    return list(np.load(path).values())


def landmarks_in(photo):
    """(2, 468, 3) the landmarks as seen directly and in a mirror, and their presences. NaN if no face is found."""
    try:
        found = face_in(photo, thorough=False)
    except NoFaceError:
        return np.full((2, 468, 3), np.nan, np.float32), np.full(2, np.nan)
    both = found.marks, mark(found.image, found.crop, mirrored=True)
    return np.array([marks.points for marks in both], np.float32), np.array([marks.presence for marks in both])


def rendered(seed):
    """Rows of landmarks, presences, angles, identity and expression. Each pose's first row is neutral."""
    studio, who, random, rows = Studio(), sitter(seed), np.random.default_rng([seed, 2]), []
    names = studio.model.expression.names
    clay = tuple(np.clip(random.uniform(0.3, 0.8) + random.choice([0, 1]) * np.array([0.1, -0.05, -0.12]), 0, 1))
    for pose in range(POSES):
        wide = pose and seed % 2
        angles = random.uniform(-1, 1, 3) * (100, 60, 20) if wide else random.normal(0, 1, 3) * (27, 15, 7)
        setting = random_setting(random, yaw=angles[0], pitch=angles[1], roll=angles[2])
        for k in range(1 + EXPRESSIONS):
            weights = random_expression(random, names) if k else np.zeros(len(names))
            scene = studio.scene(who, weights)
            scene = Scene(scene.surface.painted(clay)) if seed % 7 == 0 else scene
            photo = as_photographed(studio.photograph(scene, setting, 224), random)
            rows.append((*landmarks_in(photo), angles, who.identity, weights))
    return rows
