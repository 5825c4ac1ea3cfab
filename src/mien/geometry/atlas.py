"""New UV layouts, by xatlas, which is not installed on every platform."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import mapbox_earcut
import numpy as np

from mien.arrays import Array
from mien.errors import needs_package, warn


def unwrap(meshes: Sequence[tuple[Array, Array]], size: int) -> list[tuple[Array, Array, Array]]:
    """Lay (positions, triangles) pairs out in one image of about `size` texels a side.

    Returns for each mesh: every new vertex's old number, the triangles, and the UVs.
    """
    with needs_package("xatlas", "cutting a mesh into new UV charts"):
        import xatlas

    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    packing.resolution, packing.padding = size, 3
    scale = 100 / max(np.ptp(positions, axis=0).max() for positions, _ in meshes)  # xatlas drops tiny triangles
    for positions, triangles in meshes:
        atlas.add_mesh((positions * scale).astype(np.float32), triangles.astype(np.uint32))
    atlas.generate(pack_options=packing)
    return [(old.astype(int), new.astype(np.int32), uv) for old, new, uv in map(atlas.get_mesh, range(len(meshes)))]


def pack(outlines: Sequence[Array], padding: int) -> list[tuple[Array, Array]]:
    """Place (N, 2) polygons, measured in texels, side by side in about a square, without turning them.

    Returns a scale and a shift for each. The scale is near 1: xatlas rounds their sides to whole texels.
    """
    if not find_spec("xatlas"):
        warn("xatlas is not installed, so UV islands are packed less tightly and textures may be less sharp")
        return _in_rows(outlines, padding)
    # xatlas splits a polygon at a triangle without area. A little noise makes such triangles rare. A polygon that is
    # still split is replaced by its bounding box.
    random = np.random.default_rng(0)
    shapes = [outline + random.uniform(-0.02, 0.02, outline.shape) for outline in outlines]
    for _ in range(2):
        atlas = _packed(shapes, padding)
        if not (broken := [k for k in range(len(shapes)) if atlas.get_mesh_chart_count(k) != 1]):
            break
        for k in broken:
            shapes[k] = shapes[k].min(axis=0) + np.ptp(shapes[k], axis=0) * np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
    places = []
    for k, shape in enumerate(shapes):
        old, triangles, uv = atlas.get_mesh(k)
        placed = triangles[np.array(atlas.get_mesh_chart(k, 0).faces)].ravel()
        given, moved = shape[old[placed]], uv[placed] * (atlas.width, atlas.height)
        scale = np.ptp(moved, axis=0) / np.ptp(given, axis=0)
        places.append((scale, moved.min(axis=0) - scale * given.min(axis=0)))
    return places


def _in_rows(outlines: Sequence[Array], padding: int) -> list[tuple[Array, Array]]:
    """Place the polygons' bounding boxes in rows, the tallest first."""
    sizes = np.array([np.ptp(outline, axis=0) for outline in outlines]) + 2 * padding + 1
    width = max(np.sqrt(sizes.prod(axis=1).sum()), sizes[:, 0].max())
    corners, x, y, top = np.zeros_like(sizes), 0.0, 0.0, 0.0
    for k in np.argsort(-sizes[:, 1], kind="stable"):
        if x + sizes[k, 0] / 2 > width:
            x, y = 0.0, top
        corners[k] = x, y
        x, top = x + sizes[k, 0], max(top, y + sizes[k, 1])
    return [(np.ones(2), corner - outline.min(axis=0)) for corner, outline in zip(corners, outlines, strict=True)]


def _packed(shapes: Sequence[Array], padding: int) -> Any:
    import xatlas

    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    packing.texels_per_unit, packing.padding, packing.bruteForce = 1, padding, len(shapes) <= 40
    packing.rotate_charts = packing.rotate_charts_to_axis = False
    # All the arrays are kept alive together, because xatlas treats arrays at the same address as the same mesh.
    meshes = [(shape - shape.min(axis=0)).astype(np.float32) for shape in shapes]
    for points in meshes:
        triangles = mapbox_earcut.triangulate_float32(points, np.array([len(points)], np.uint32))
        atlas.add_uv_mesh(points, triangles.reshape(-1, 3))
    atlas.generate(pack_options=packing)
    return atlas
