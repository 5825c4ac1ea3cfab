"""A mesh's UV charts, laid flat with little distortion by SLIM (Rabinovich et al. 2017)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from mien.arrays import Array
from mien.errors import needs_extra
from mien.geometry.adjacency import border_edges, components
from mien.geometry.atlas import unwrap
from mien.geometry.closest import TriangleTree
from mien.geometry.decimate import Problem
from mien.geometry.decimate.mesh import U, V, weld
from mien.geometry.measure import areas, signed_areas, sum_at
from mien.geometry.weld import compact

with needs_extra("remesh"):
    import igl

SLIM_STEPS = 10  # more steps leave less distortion, and take longer


@dataclass(frozen=True, eq=False)
class Chart:
    vertices: Array  # (N,) in the problem
    sites: Array  # (N,)
    triangles: Array  # (T, 3) among its own vertices
    flat: Array  # (N, 2) at the surface's own scale
    stretch: Array  # (N,) the ratio of a length in the plane to that length on the surface
    rim: Array  # (E, 2) directed edges
    tree: TriangleTree | None  # of the flat chart; None if it could not be laid flat


def flat_charts(problem: Problem) -> list[Chart]:
    mesh, vertices, _ = weld(problem)
    charts = []
    for own, triangles in _islands(mesh.triangles, len(vertices)):
        points = mesh.positions[mesh.site[own]]
        pieces = [(np.arange(len(own)), triangles, mesh.values[own, U : V + 1].astype(float))]
        if not _is_flat(*pieces[0][1:]):  # no usable UVs: cut new charts
            ((old, cut, uv),) = unwrap([(points, triangles)], 1024)
            pieces = [(old[inner], faces, uv[inner].astype(float)) for inner, faces in _islands(cut, len(old))]
        for inner, faces, uv in pieces:
            flat = _relaxed(points[inner], faces, uv) if _is_flat(faces, uv) else None
            tree = None if flat is None else TriangleTree(np.c_[flat, np.zeros(len(flat))], faces)
            flat = uv if flat is None else flat
            sizes = sum_at(faces, np.c_[np.abs(signed_areas(flat[faces])), areas(points[inner], faces)], len(flat))
            stretch = np.clip(np.sqrt(sizes[:, 0] / (sizes[:, 1] + 1e-300)), 0.25, 4)
            charts.append(
                Chart(vertices[own[inner]], mesh.site[own[inner]], faces, flat, stretch, border_edges(faces), tree)
            )
    return charts


def _islands(triangles: Array, count: int) -> Iterator[tuple[Array, Array]]:
    labels = components(triangles, count)[triangles[:, 0]]
    for label in np.unique(labels):
        used, numbers = compact(triangles[labels == label], count)
        yield used, numbers[triangles[labels == label]]


def _is_flat(triangles: Array, uv: Array) -> bool:
    """Whether a chart has an outline that does not touch itself, and few enough folds that relaxing can undo them."""
    signed, rim = signed_areas(uv[triangles]), border_edges(triangles)
    one_way = max((signed > 0).mean(), (signed < 0).mean()) > 0.98
    return bool(one_way and len(rim) and len(np.unique(rim[:, 0])) == len(rim) == len(np.unique(rim[:, 1])))


def _relaxed(points: Array, triangles: Array, uv: Array) -> Array | None:
    uv = uv * (1, np.sign(signed_areas(uv[triangles]).sum()))
    uv = (uv - uv.mean(axis=0)) * np.sqrt(areas(points, triangles).sum() / signed_areas(uv[triangles]).sum())
    inner = np.ones(len(uv), bool)
    inner[border_edges(triangles)] = False
    links = sparse.csr_array(
        (np.ones(triangles.size), (triangles.ravel(), np.roll(triangles, 1, 1).ravel())), (len(uv),) * 2
    )
    folded = np.zeros(len(uv), bool)
    # SLIM must start without folds. Smooth them away, over an area that grows with the steps.
    for step in range(300):
        if not (bad := signed_areas(uv[triangles]) <= 1e-12).any():
            break
        folded[triangles[bad]] = True
        folded |= (links @ folded > 0) & (step % 10 == 9)
        moving = folded & (inner | (step > 100))
        uv[moving] = (uv + (links + links.T) @ uv / (links + links.T).sum(axis=1)[:, None])[moving] / 2
    else:
        return None
    arrays = map(np.asfortranarray, (points, triangles.astype(np.int32), uv))
    state = igl.slim_precompute(
        *arrays, igl.MappingEnergyType.SYMMETRIC_DIRICHLET, np.zeros(0, np.int32), np.zeros((0, 2), order="F"), 0.0
    )
    relaxed = np.ascontiguousarray(igl.slim_solve(state, SLIM_STEPS))
    return relaxed if np.isfinite(relaxed).all() and (signed_areas(relaxed[triangles]) > 0).all() else uv
