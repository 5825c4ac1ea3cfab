"""New UV layouts, by xatlas."""

from collections.abc import Sequence

import mapbox_earcut
import numpy as np
import xatlas

from mien.arrays import Array


def unwrap(meshes: Sequence[tuple[Array, Array]], size: int) -> list[tuple[Array, Array, Array]]:
    """Lay (positions, triangles) pairs out in one image of about `size` texels a side.

    Returns for each mesh: every new vertex's old number, the triangles, and the UVs.
    """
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
    atlas, packing = xatlas.Atlas(), xatlas.PackOptions()
    packing.texels_per_unit, packing.padding, packing.bruteForce = 1, padding, len(outlines) <= 40
    packing.rotate_charts = packing.rotate_charts_to_axis = False
    for outline in outlines:
        triangles = mapbox_earcut.triangulate_float64(outline, np.array([len(outline)], np.uint32))
        atlas.add_uv_mesh(outline.astype(np.float32), triangles.reshape(-1, 3))
    atlas.generate(pack_options=packing)
    places = []
    for k, outline in enumerate(outlines):
        old, triangles, uv = atlas.get_mesh(k)
        given, placed = outline[old[triangles.ravel()]], uv[triangles.ravel()] * (atlas.width, atlas.height)
        scale = np.ptp(placed, axis=0) / np.ptp(given, axis=0)
        places.append((scale, placed.min(axis=0) - scale * given.min(axis=0)))
    return places
