"""Small meshes, and measurements of meshes, for the tests."""

from collections import Counter

import numpy as np
import trimesh

from mien.asset import flatten
from mien.asset.formats.build import Builder, mesh_asset


def grid(side):
    """A unit square in the XY plane, facing +Z."""
    y, x = np.mgrid[: side + 1, : side + 1].reshape(2, -1) / side
    a = (np.arange(side)[:, None] * (side + 1) + np.arange(side)).ravel()
    triangles = np.c_[a, a + 1, a + side + 2, a, a + side + 2, a + side + 1].reshape(-1, 3)
    return np.c_[x, y, np.zeros_like(x)], triangles


def ball(level=3):
    sphere = trimesh.creation.icosphere(level)
    return np.array(sphere.vertices), np.array(sphere.faces)


def teapot():
    body = trimesh.creation.icosphere(3).apply_scale((1, 0.75, 1))
    handle = trimesh.creation.torus(0.45, 0.08).apply_translation((-1.1, 0, 0))
    spout = trimesh.creation.cylinder(0.12, segment=[(0.8, -0.1, 0), (1.6, 0.6, 0)])
    knob = trimesh.creation.icosphere(2, 0.15).apply_translation((0, 0.85, 0))
    whole = trimesh.util.concatenate([body, handle, spout, knob])
    return mesh_asset(whole.vertices, whole.faces)


def asset_of(positions, triangles, material=None, **attributes):
    """Attributes are per vertex, or pairs of values and corners. `material` holds Builder.material's keywords."""
    builder = Builder()
    indexed = {
        k: v if isinstance(v, tuple) else (v, triangles) for k, v in {"POSITION": positions, **attributes}.items()
    }
    builder.part("mesh", indexed, None if material is None else builder.material("paint", **material))
    return builder.asset()


def soup(asset):
    """World triangles as a sorted list, each from its least corner: equal for equal geometry and winding."""
    surface = flatten(asset)
    triangles = [[tuple(p) for p in t] for t in (surface.positions[surface.triangles].round(5) + 0.0).tolist()]
    return sorted(min(t[k:] + t[:k] for k in range(3)) for t in triangles)


def open_edges(surface):
    """Directed edges, by position, that have no opposite."""
    corners = [list(map(tuple, t)) for t in surface.positions[surface.triangles].tolist()]
    edges = Counter((t[k], t[k - 2]) for t in corners for k in range(3))
    return [edge for edge, count in edges.items() if edges[edge[::-1]] != count]
