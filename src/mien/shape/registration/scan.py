"""A scan made ready for matching: cut to the head, welded, turned outwards, and with normals free of noise."""

from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.face.landmarks.points import HEAD_CENTRE
from mien.geometry.adjacency import BORDER, TANGLED, bucket, twins
from mien.geometry.closest import Closest, TriangleTree
from mien.geometry.measure import area_vectors, areas, lengths, normalised, smoothstep, sum_at
from mien.geometry.weld import compact, distinct_rows, distinct_triangles
from mien.shape.registration.folds import dots
from mien.shape.registration.hidden import hidden

RADIUS = 3.8  # Only what is this near to the head's centre is kept.
CELL = 0.012  # About 0.75 mm, which is less than the template's usual shortest edges.
DENSE = 150_000  # If a scan has more triangles than this, the vertices in each cell are merged.
SAMPLES = 6000
HAIR = 0.08  # About 5 mm. Where hair may grow, anything further above the skin is taken for hair.


class Matches(NamedTuple):
    points: Array  # (N, 3) on the scan
    normals: Array  # (N, 3) the scan's normals there
    distance: Array  # (N,)
    inside: Array  # (N,) false on the scan's border, where all the matches of points over a hole end up

    def confidence(self, normals: Array, reach: float | Array) -> Array:
        """(N,) the confidence, from 0 to 1, that each match is skin with these `normals`, not hair or an inner wall."""
        facing = smoothstep(0.1, 0.7, dots(self.normals, normals))
        return self.inside * facing * robust(self.distance, reach)


def robust(distance: Array, reach: float | Array) -> Array:
    """Tukey's weights, which are zero beyond `reach`."""
    return np.maximum(1 - (distance / reach) ** 2, 0) ** 2


def reach_under_hair(reach: float, hairy: Array, heights: Array) -> Array:
    """(N,) the largest distance of a match. It is shorter for matches above the skin where hair may grow."""
    return reach - hairy * (heights > 0) * max(reach - HAIR, 0)


class Scan:
    """A scan that points can be matched to. `guide` is a rough fit of the skin, which shows where outside is."""

    def __init__(self, positions: Array, triangles: Array, guide: TriangleTree) -> None:
        near = lengths(positions - np.array(HEAD_CENTRE)) < RADIUS
        positions, triangles = _merged(positions, triangles[near[triangles].any(axis=1)], positions)
        self._whole = positions, triangles
        if len(triangles) > DENSE:
            positions, triangles = _merged(positions, triangles, np.floor(positions / CELL))
        triangles = _outwards(positions, triangles, guide)
        self._edge = edge_of(triangles, len(positions))
        self._normals = _smooth_normals(positions, triangles)
        self.tree = TriangleTree(positions, triangles[~hidden(positions, triangles, guide)])
        self.samples, self.sample_areas = self._sampled()

    def match(self, points: Array) -> Matches:
        found = self.tree.closest(points)
        normals = normalised(found.blend(self._normals))
        return Matches(found.blend(self.tree.positions), normals, found.distance, is_inside(found, self._edge))

    def gaps(self, points: Array) -> tuple[Array, Array]:
        """The distances to the scan at full resolution, and whether each nearest point is away from its border."""
        tree = TriangleTree(*self._whole)
        found = tree.closest(points)
        return found.distance, is_inside(found, edge_of(tree.triangles, len(tree.positions)))

    def _sampled(self) -> tuple[Matches, Array]:
        """Points all over the scan, most where the face has detail, and the area that each stands for."""
        positions, triangles = self.tree.positions, self.tree.triangles
        density = 0.05 + smoothstep(1.9, 0.9, lengths(positions[triangles].mean(axis=1) - (0, -0.6, 0.2)))
        total = np.cumsum(areas(positions, triangles) * density)
        chosen = np.searchsorted(total, (np.arange(SAMPLES) + 0.5) * total[-1] / SAMPLES)
        weights = np.random.default_rng(0).dirichlet(np.ones(3), SAMPLES)
        points, normals = (np.einsum("nk,nkc->nc", weights, v[triangles[chosen]]) for v in (positions, self._normals))
        samples = Matches(points, normalised(normals), np.zeros(SAMPLES), np.ones(SAMPLES, bool))
        return samples, total[-1] / SAMPLES / density[chosen]


def is_inside(found: Closest, edge: Array) -> Array:
    return (found.blend(edge) < 0.999) | (found.weights.min(axis=1) > 1e-6)


def edge_of(triangles: Array, count: int) -> Array:
    """(count,) 1 for the vertices of open edges, and 0 for the others."""
    edge = np.zeros(count)
    edge[triangles.ravel()[twins(triangles, bucket(triangles, count)) == BORDER]] = 1
    return edge


def _merged(positions: Array, triangles: Array, keys: Array) -> tuple[Array, Array]:
    """Merge all the vertices that have the same key into one at their mean."""
    used, numbers = compact(triangles, len(positions))
    firsts, groups = distinct_rows(keys[used])
    means = sum_at(groups[:, None], positions[used], len(firsts)) / np.bincount(groups)[:, None]
    a, b, c = (corners := groups[numbers[triangles]]).T
    corners = corners[(a != b) & (b != c) & (c != a)]
    return means, corners[distinct_triangles(corners)]


def _outwards(positions: Array, triangles: Array, guide: TriangleTree) -> Array:
    """Wind the triangles to face outwards. A scan may be inside out, or wound at random."""
    mixed = (twins(triangles, bucket(triangles, len(positions))) == TANGLED).mean() > 0.02
    voters = triangles if mixed else triangles[:: len(triangles) // 2000 + 1]
    found, vectors = guide.closest(positions[voters].mean(axis=1)), area_vectors(positions, voters)
    votes = dots(vectors, normalised(area_vectors(guide.positions, found.corners)))
    turned = votes < 0 if mixed else np.array([votes @ robust(found.distance, 0.1) < 0])
    return np.ascontiguousarray(np.where(turned[:, None], triangles[:, ::-1], triangles))


def _smooth_normals(positions: Array, triangles: Array) -> Array:
    """Vertex normals that are averaged over about one cell, to remove the scanner's noise."""
    vectors = area_vectors(positions, triangles)
    rounds = int(min(CELL**2 / max(np.median(lengths(vectors)), 1e-12), 4))
    for _ in range(rounds):
        vectors = sum_at(triangles, vectors, len(positions))[triangles].sum(axis=1)
    return normalised(sum_at(triangles, vectors, len(positions)))
