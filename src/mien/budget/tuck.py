"""Puts back what pokes through its cover: a scalp through hair, an eyeball through a lid, skin through cloth.

Each layer is simplified by itself, so a coarse cover can dip below what it hid.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.asset import Surface
from mien.budget.exposure import cameras
from mien.geometry.adjacency import border_edges, components
from mien.geometry.decimate import Decimated
from mien.geometry.measure import area_vectors, interpolate, lengths, normalised
from mien.render import Scene

ROUNDS = 3
DEEPEST = 0.15  # eye distances; further in front than this, a surface is not poking through
MARGIN = 0.004
UNSEEN = 0.02  # exposure


def tuck(mesh: Decimated, local: Surface, exposed: Array, fixed: Array) -> Decimated:
    """Push vertices that the source hid back behind other loose parts. `exposed` and `fixed` are per source vertex."""
    sites = mesh.sites[mesh.triangles]
    parts = components(sites, mesh.sites.max() + 1)[sites[:, 0]]
    shown = interpolate(exposed, mesh.corners, mesh.weights) > UNSEEN
    stays = np.bincount(mesh.sites, shown | fixed[mesh.corners].any(axis=1))
    stays[border_edges(sites)] = 1
    hidden = stays[mesh.sites] == 0
    if parts.min() == parts.max() or not hidden.any():
        return mesh
    count, pieces = len(mesh.positions), mesh.groups[mesh.triangles[:, 0]].astype(np.int32)
    plain: dict[str, Any] = {
        "normals": np.zeros((count, 3)),
        "uv": mesh.values[:, 3:5].astype(float),
        "colours": np.ones((count, 4)),
    }
    surface = replace(local.matte(), **plain, positions=mesh.positions, triangles=mesh.triangles, pieces=pieces)
    for _ in range(ROUNDS):
        pushes = _pushes(surface, hidden, parts, mesh.sites)
        pushes[mesh.sites[lengths(surface.positions + pushes[mesh.sites] - mesh.positions) > 2 * DEEPEST]] = 0
        if not pushes.any():
            break
        surface = replace(surface, positions=_without_flips(surface, pushes, mesh.sites))
    return replace(mesh, positions=surface.positions)


def _pushes(surface: Surface, hidden: Array, parts: Array, sites: Array) -> Array:
    """(S, 3) for each site, the longest move along a line of sight that some view asks of it."""
    solid = np.flatnonzero(~hidden[surface.triangles].any(axis=1))
    whole, covers = Scene(surface), Scene(surface.only(solid))
    pushes, longest = np.zeros((sites.max() + 1, 3)), np.zeros(sites.max() + 1)
    for camera in cameras(surface):
        front, behind = whole.fragments(camera), covers.fragments(camera)
        both = behind.covered & (front.depth < behind.depth)
        ours, gap = front.triangle[both], behind.depth[both] - front.depth[both]
        corners = surface.triangles[ours]
        share = (front.weights[both] * hidden[corners]).sum(axis=1)
        poking = (share > 0.6) & (gap < DEEPEST) & (parts[ours] != parts[solid[behind.triangle[both]]])
        wanted = np.zeros_like(longest)
        np.maximum.at(
            wanted,
            sites[corners[poking]],
            ((gap + MARGIN) / np.maximum(share, 0.6))[poking, None] * hidden[corners[poking]],
        )
        further = wanted > longest
        pushes[further], longest[further] = -wanted[further, None] * camera.rotation[2], wanted[further]
    return pushes


def _without_flips(surface: Surface, pushes: Array, sites: Array) -> Array:
    before = normalised(area_vectors(surface.positions, surface.triangles))
    for share in (0.5, 0.5, *[0.0] * len(pushes)):
        moved = surface.positions + pushes[sites]
        turned = np.einsum("ij,ij->i", before, normalised(area_vectors(moved, surface.triangles))) < 0.5
        guilty = sites[surface.triangles[turned]]
        if not pushes[guilty].any():
            break
        pushes[guilty] *= share
    return moved
