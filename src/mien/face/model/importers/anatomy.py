"""Labels a mesh's skin, eyes and teeth, and finds its outer surface, using the bundled head fitted to it.

The mesh is in metres and faces +Z with +Y up. `guide` is the bundled model with its vertices on that mesh.
"""

import re

import numpy as np

from mien.arrays import Array
from mien.face.landmarks.points import EYES
from mien.face.model.importers.source import Source
from mien.face.model.linear import Anchors, HeadModel
from mien.geometry.adjacency import border_edges, components
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import areas, lengths, nearest_corner
from mien.geometry.weld import distinct_rows

EYE_REACH = 0.025  # lids lie within this of the pupil, and an eyeball within twice this
SHELL_REACH = 0.04  # skin further than this from the guide is the chest
PATCH = 2e-4  # m²; a smaller gap in the shell is an error of the guide's fit, not the mouth or an eye socket
SKIN_SHARE = 0.1  # a connected component is skin if it is the nearest to this share of the guide's landmarks

_NAMED = {
    "hair": r"\b(hair|beard|brows?\b|eyebrow|mo?ustache)",
    "other": r"\b(\w*glasses|eye ?wear|headwear|hat\b|helmet|outfit|cloth)",
    "teeth": r"\b(teeth|tooth|gum)",
    "tongue": r"\btongue",
    "eyes": r"\b(eyes?\b(?! (socket|lid))|eyeball|sclera|iris|cornea|pupil)",
}


def parts_of(source: Source, guide: HeadModel) -> Array:
    """(T,) "skin", "eyes", "teeth", "tongue", "hair" or "other": by a piece's name, or else by where it lies."""
    named = [next((part for part, words in _NAMED.items() if re.search(words, label)), "") for label in source.labels]
    parts = np.array(named, "U6")[source.surface.pieces]
    vertices, triangles = source.vertices, source.triangles
    marks = guide.dense["clay"].on(guide.vertices)
    if (parts[TriangleTree(vertices, triangles).closest(marks).triangle] == "").mean() < 0.5:
        parts[:] = ""  # the face itself is called something else, so the names cannot be trusted
    unnamed = np.flatnonzero(parts == "")
    sites = distinct_rows(vertices)[1][triangles[unnamed]]
    _, islands = np.unique(components(sites, len(vertices))[sites[:, 0]], return_inverse=True)
    tree = TriangleTree(vertices, triangles[unnamed])
    votes = np.bincount(islands[tree.closest(marks).triangle], minlength=islands.max() + 1)
    centres = vertices[triangles[unnamed]].mean(axis=1)
    nearest = guide.parts[TriangleTree(guide.vertices, guide.triangles).closest(centres).triangle]
    pupils = guide.landmarks.on(guide.vertices)[EYES]
    at_eye = lengths(centres[:, None] - pupils).min(axis=1) < 2 * EYE_REACH

    def share(chosen: Array) -> Array:
        return np.bincount(islands, chosen) / np.bincount(islands)

    teeth, tongue = share(nearest == "teeth"), share(nearest == "tongue")
    tests = {
        "skin": (votes >= min(SKIN_SHARE * len(marks), votes.max())) & (share(at_eye) < 1),
        "eyes": (share(at_eye) == 1) & (share(nearest == "eyes") > 0.15),
        "tongue": tongue > 0.6,
        "teeth": teeth + tongue > 0.2,
    }
    parts[unnamed] = np.select(list(tests.values()), list(tests), "other")[islands]
    return parts


def shell_of(vertices: Array, skin: Array, guide: HeadModel, landmarks: Anchors) -> Array:
    """The `skin` triangles without the mouth's and the sockets' linings, with a fan from the lids to each pupil."""
    own = guide.triangles[guide.parts == "skin"]
    _, groups = distinct_rows(np.vstack([guide.shell, own]))
    lining = own[~np.isin(groups[len(guide.shell) :], groups[: len(guide.shell)])]
    found = TriangleTree(guide.vertices, np.vstack([guide.shell, lining])).closest(vertices[skin].mean(axis=1))
    outer = (found.triangle < len(guide.shell)) & (found.distance < SHELL_REACH)
    sizes = areas(vertices, skin)
    outer[~outer] = _island_areas(skin[~outer], sizes[~outer], len(vertices)) < PATCH
    islands = _island_areas(skin[outer], sizes[outer], len(vertices))
    shell = skin[outer][islands == islands.max()]
    rim, fans = border_edges(shell), []
    loops = components(rim[:, [0, 1, 1]], len(vertices))[rim[:, 0]]
    for pupil in nearest_corner(*landmarks.take(np.array(EYES))):
        away = lengths(vertices[rim[:, 0]] - vertices[pupil]) > 1.3 * EYE_REACH
        lids = rim[~np.isin(loops, loops[away]) & (rim != pupil).all(axis=1)]
        fans.append(np.c_[lids[:, ::-1], np.full(len(lids), pupil)])
    return np.vstack([shell, *fans]).astype(np.int32)


def _island_areas(triangles: Array, sizes: Array, count: int) -> Array:
    """(T,) the area of each triangle's connected component."""
    islands = components(triangles, count)[triangles[:, 0]]
    return np.bincount(islands, sizes)[islands]
