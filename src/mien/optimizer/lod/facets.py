"""Restores flat shading after simplification.

The decimator smooths normals across shallow creases, since otherwise it could hardly collapse an edge.
"""

from dataclasses import replace

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Part, Surface
from mien.asset.tangents import perpendicular
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import area_vectors, areas, lengths, normalised
from mien.geometry.weld import distinct_rows

VISIBLE = 1 / 100  # of the asset's longest side; smaller facets are no style, but come from a format such as STL
MOSTLY = 0.9  # the share of a piece's area that must be flat-shaded
LEAST_KEPT = 0.1  # of the triangles; with fewer, smooth shading is closer to the source than such large facets
SAME_FACET = 0.98  # above this cosine a triangle takes the source's normal, so that a bent quad stays one facet


def faceted_pieces(asset: Asset, surface: Surface) -> Array:
    """Mark the pieces that are flat-shaded, with facets large enough to be seen."""
    sizes, marked = areas(surface.positions, surface.triangles), np.zeros(len(surface.materials), bool)
    least = (VISIBLE * np.ptp(surface.positions, axis=0).max()) ** 2 / 2
    instances = asset.instances()
    for piece, own in enumerate(np.split(sizes, np.searchsorted(surface.pieces, np.arange(1, len(marked))))):
        part = asset.parts[instances[piece][0]]
        if "NORMAL" in part.attributes and own[own > least].sum() > own.sum() / 2:
            a, b, c = part.attributes["NORMAL"][part.triangles.T]  # as stored, since a skin bends them apart
            marked[piece] = own[np.maximum(lengths(a - b), lengths(a - c)) < 0.02].sum() > MOSTLY * own.sum()
    return marked


def with_facets(source: Asset, lod: Asset, pieces: Array) -> Asset:
    """Make the marked `pieces` of `lod` flat-shaded again. `lod` has the parts of `source`, simplified."""
    if lod.triangle_count < LEAST_KEPT * source.triangle_count:
        return lod
    parts = list(lod.parts)
    for (index, _), marked in zip(lod.instances(), pieces, strict=True):
        if marked:
            parts[index] = _flat_shaded(source.parts[index], parts[index])
    return replace(lod, parts=tuple(parts))


def _flat_shaded(source: Part, part: Part) -> Part:
    own = normalised(area_vectors(part.positions, part.triangles))
    found = TriangleTree(source.positions, source.triangles).closest(part.positions[part.triangles].mean(axis=1))
    theirs = normalised(found.blend(source.attributes["NORMAL"]))
    agree = (np.einsum("ij,ij->i", own, theirs) > SAME_FACET) | ~own.any(axis=1)
    normals = np.repeat(np.where(agree[:, None], theirs, own), 3, axis=0).astype(np.float32)
    firsts, numbers = distinct_rows(part.triangles.ravel(), normals.round(4))
    cut = part.remade(part.triangles.ravel()[firsts], numbers.reshape(-1, 3))
    made = {"NORMAL": normals[firsts]}
    if (tangents := cut.attributes.get("TANGENT")) is not None:
        made["TANGENT"] = np.c_[perpendicular(tangents[:, :3], made["NORMAL"]), tangents[:, 3:]].astype(np.float32)
    return replace(cut, attributes={**cut.attributes, **made})
