"""Chooses the centres of the balls: the study's landmarks, or random points on the face."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from mien.arrays import Array
from mien.errors import InputError
from mien.face.landmarks.points import Face
from mien.face.model.bundled import head_model
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas, interpolate, transform
from mien.names import NAMES
from mien.study.analysis.codes import PARTS
from mien.study.stimuli.head import RADIUS, SourceHead

MOST_RANDOM = 499  # ten stimuli each, and a study has at most 5,000 conditions
CANDIDATES = 20_000  # points drawn before those that are hidden or far from the landmarks are dropped


@dataclass(frozen=True)
class Place:
    name: str
    part: str
    side: str = ""


def landmark_places(wanted: Sequence[str] | None) -> list[Place]:
    """Return the wanted landmarks in the study's order. A name without a side, or a code such as r10, means both."""
    places, codes = {}, {name: code for code, name in PARTS.items()}
    for name in NAMES:
        stem = name.removesuffix("_left").removesuffix("_right")
        places[Place(name, codes[stem], name[len(stem) + 1 :])] = {name, stem, codes[stem]}
    known = set().union(*places.values())
    for word in wanted or ():
        if word not in known:
            (hint,) = difflib.get_close_matches(word, sorted(known), 1, 0)
            raise InputError(f"{word!r} is not a landmark; did you mean {hint!r}?")
    return [place for place, names in places.items() if wanted is None or names & set(wanted)]


def random_places(count: int) -> list[Place]:
    if not 1 <= count <= MOST_RANDOM:
        raise InputError(f"cannot take {count} random points; ask for 1 to {MOST_RANDOM}")
    return [Place(f"p{number}", f"p{number}") for number in range(count)]


def random_centres(head: SourceHead, face: Face, count: int, seed: int) -> Array:
    """(count, 3) visible points, uniform by area over the part of the face that the landmarks' balls cover."""
    random, shell = np.random.default_rng(seed), head_model().shell
    fitted, marks = transform(head.from_world, face.fitted), transform(head.from_world, face.points)
    sizes = areas(fitted, shell)
    corners = random.choice(shell, CANDIDATES, p=sizes / sizes.sum())
    points = interpolate(fitted, corners, random.dirichlet(np.ones(3), CANDIDATES))
    points = points[KDTree(marks).query(points)[0] < RADIUS]
    found = TriangleTree(head.surface.positions, head.surface.triangles).closest(points)
    points = found.blend(head.surface.positions)[found.distance < RADIUS / 4]
    if len(points := points[head.seen(points)]) < count:
        raise InputError(f"too little of the face can be seen for {count} random points; ask for fewer")
    return points[:count]
