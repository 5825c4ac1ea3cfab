"""New UVs for a UV group. Its islands are scaled and packed, and the square is then warped to even out the error."""

from collections.abc import Mapping
from importlib.util import find_spec

import cv2
import numpy as np
from scipy import sparse

from mien.arrays import Array
from mien.geometry.atlas import unwrap
from mien.geometry.measure import lengths, signed_areas, sum_at
from mien.geometry.warp import Stretch, grid_matrix, warp
from mien.geometry.weld import distinct_rows
from mien.io.images import shrunk
from mien.optimizer.textures.layout.islands import is_stacked, islands, repacked
from mien.optimizer.textures.layout.texel_density import POWER, demand
from mien.optimizer.textures.layout.uv_group import UvGroup
from mien.optimizer.textures.resampling import Size
from mien.render import rasterise_uv

CELLS = 64  # along each side of the warp's grid; a finer grid follows the demand better, and takes longer
GUTTER = 2.0  # texels between islands, so that bilinear sampling never mixes two
MIP_GUTTER = 1 / 256  # and at least this share of the side, for the mip-maps of a large image
EMPTY_DEMAND = 2e-3  # an empty cell's demand for texels, relative to the mean; it keeps the cell from collapsing
# The weight of `_straightness`. It is much higher for stacked charts, which must stay aligned with each other.
STRAIGHT, STRAIGHT_STACKED = 1.0, 1000.0
TEXELS_PER_ISLAND = 400  # with fewer, the gutters take so much room that the mesh is cut into new charts
MOST_RECUT = 100_000  # triangles; xatlas is too slow for more


def lay_out(group: UvGroup, images: Mapping[int, Array], size: Size, *, recut: bool) -> tuple[UvGroup, Array, bool]:
    """Lay a group out for an image of `size`. If `recut`, a mesh with very many islands may be cut into new charts.

    Returns the group (a new one if it was cut), its new (V, 2) UVs, and whether any charts share texels.
    """
    uv = _normalised(group.uv, group.triangles)
    labels, owners = islands(uv, group.triangles)
    stacked, texels = is_stacked(uv, group.triangles, owners), size[0] * size[1]
    shattered = labels.max() > max(texels / TEXELS_PER_ISLAND, 100)
    if recut and shattered and not stacked and len(group.triangles) <= MOST_RECUT and find_spec("xatlas"):
        cut, fresh = _recut(group)
        if (found := islands(fresh, cut.triangles))[0].max() < labels.max() / 2:
            group, uv, (labels, owners) = cut, fresh, found
    cells = int(min(CELLS, np.sqrt(texels) / GUTTER + 2))  # one cell must be able to hold a gutter
    side = cells * int(np.clip(round(2 * np.sqrt(texels) / cells), 4, 10))  # of the map of demand
    if labels.max() > 0:
        density = cv2.dilate(demand(group, images, uv, side // 2)[0], np.ones((2, 2))) ** (1 / (1 + POWER))
        coarse = np.multiply(size, min(1, 512 / max(size)))  # packing finer is slow, and the warp closes the gaps
        uv = _normalised(repacked(uv, group.triangles, labels, owners, density, coarse), group.triangles)
    gutters = _gutters(uv, group.triangles, labels, max(GUTTER / np.sqrt(texels), MIP_GUTTER), cells)
    stiffness = _straightness(group, uv, cells) * (STRAIGHT_STACKED if stacked else STRAIGHT)
    extent = size / np.sqrt(texels)
    nodes = warp([_by_cell(*demand(group, images, uv, side), cells), gutters], stiffness, extent) / extent
    margin = np.minimum(0.5 / np.array(size), 0.25)  # so that no sample wraps round
    return (
        group,
        margin + (1 - 2 * margin) * _without_flips(uv, grid_matrix(uv, cells) @ nodes, group.triangles),
        stacked,
    )


def _without_flips(before: Array, uv: Array, triangles: Array) -> Array:
    """A thin triangle can flip where the warp bends under it. Move its corners in small steps until it flips back."""
    firsts, sites = distinct_rows(before)
    uv, corners, wanted = uv[firsts], sites[triangles], signed_areas(before[triangles])
    for _ in range(50):
        if not (bad := (signed_areas(uv[corners]) * wanted <= 0) & (np.abs(wanted) > 1e-12)).any():
            break
        points = uv[corners[bad]]
        slopes = (np.roll(points, -1, axis=1) - np.roll(points, 1, axis=1))[..., ::-1] * (0.5, -0.5)
        lack = (0.02 * wanted[bad] - 1.1 * signed_areas(points)) / ((slopes**2).sum(axis=(1, 2)) + 1e-30)
        moves = np.clip(slopes * lack[:, None, None], -0.25 / CELLS, 0.25 / CELLS).reshape(-1, 2)
        uv = np.clip(uv + sum_at(corners[bad].reshape(-1, 1), moves, len(uv)), 0, 1)
    return uv[sites]


def _normalised(uv: Array, triangles: Array) -> Array:
    """Scale and shift the UVs to lie just inside the unit square."""
    low, high = uv[triangles].min(axis=(0, 1)), uv[triangles].max(axis=(0, 1))
    return np.clip((uv - low) / (high - low), 0, 1 - 1e-9)


def _recut(group: UvGroup) -> tuple[UvGroup, Array]:
    ((old, triangles, uv),) = unwrap([(group.positions, group.triangles)], 1024)
    return group.remade(old, triangles), _normalised(uv.astype(float), triangles)


def _by_cell(weights: Array, metrics: Array, cells: int) -> Stretch:
    empty = EMPTY_DEMAND * np.array([1, 0.5, 0, 0.5])
    sums = shrunk(np.dstack([weights, metrics * weights[..., None]]), (cells, cells)) * weights.size + empty
    return Stretch(sums[..., 0] / cells**2, sums[..., 1:] / sums[..., :1], POWER)


def _gutters(uv: Array, triangles: Array, labels: Array, width: float, cells: int) -> Stretch:
    """A cost that rises steeply as the gap between two islands falls below `width`."""
    drawn = rasterise_uv(uv, triangles, (8 * cells, 8 * cells))
    column, line = (uv[triangles].mean(axis=1) * 8 * cells).astype(int).T
    drawn.triangle[line, column] = np.arange(len(triangles))  # an island may be a mere point, for a flat colour
    places = np.indices(drawn.triangle.shape)[::-1].transpose(1, 2, 0)
    nearest = drawn.spread(np.dstack([places, labels[triangles[drawn.triangle, 0]]]))
    totals = np.zeros((cells**2, 4))
    for one, other in ((np.s_[:, 1:], np.s_[:, :-1]), (np.s_[1:], np.s_[:-1])):
        divide = nearest[one][..., 2] != nearest[other][..., 2]
        gaps = (nearest[one] - nearest[other])[divide][:, :2] / 8  # in cells
        spans = lengths(gaps)
        x, y = (gaps / (spans * np.clip(spans - 1 / 8, 1 / 4, 1))[:, None]).T * cells * width
        own = places[one][divide] // 8 @ np.array([1, cells])
        totals += sum_at(own[:, None], np.c_[np.ones(len(x)), x * x, x * y, y * y], cells**2)
    counts = totals[:, :1]
    metric = totals[:, 1:] / np.maximum(counts, 1) + np.array([1e-3, 0, 1e-3])
    # With this weight, a gap of `width` just balances the pressure of the charts to expand.
    weight = POWER * width / cells / 4 * np.minimum(counts / 4, 1)
    return Stretch(weight.reshape(cells, cells), metric.reshape(cells, cells, 3), 2)


def _straightness(group: UvGroup, uv: Array, cells: int) -> sparse.csr_array:
    """A cost for bending the warp under long edges.

    An edge stays straight, so its triangle would flip, or would slip against the triangles that are stacked on it.
    """
    ends = uv[group.triangles].reshape(-1, 2), uv[np.roll(group.triangles, 1, axis=1)].reshape(-1, 2)
    spans = lengths(ends[0] - ends[1])
    long = spans > 0.5 / cells
    a, b, shares = ends[0][long], ends[1][long], np.repeat(group.mass + 1 / len(group.mass), 3)[long]
    bends = grid_matrix((a + b) / 2, cells) - (grid_matrix(a, cells) + grid_matrix(b, cells)) / 2
    return (bends.T @ sparse.diags_array(shares / spans[long] ** 2) @ bends).tocsr()
