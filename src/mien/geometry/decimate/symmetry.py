"""Keeps a symmetric mesh symmetric: decimate one half, and mirror the result.

Only the positions of the two halves must match. Their triangulations, UVs and rigs may differ.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from mien.arrays import Array
from mien.errors import InputError, warn
from mien.geometry.adjacency import border_edges, components
from mien.geometry.closest import TriangleTree
from mien.geometry.decimate.chain import Decimated, Matches, decimate
from mien.geometry.decimate.mesh import Problem, U, V, sites_of
from mien.geometry.measure import interpolate, lengths, normalised
from mien.geometry.weld import compact, distinct_rows

TOLERANCE = 0.012  # how far a vertex may lie from its mirror image; less on a fine mesh
MOSTLY = 0.9  # a connected part counts as symmetric if at least this share of its triangles have a mirror image


@dataclass(frozen=True, eq=False)
class Mirror:
    normal: Array  # (3,) unit
    offset: float
    tolerance: float

    def side(self, points: Array) -> Array:
        return points @ self.normal - self.offset

    def reflect(self, points: Array) -> Array:
        return points - 2 * self.side(points)[..., None] * self.normal

    def turn(self, vectors: Array) -> Array:
        return vectors - 2 * (vectors @ self.normal)[..., None] * self.normal


def decimate_mirrored(
    problem: Problem, targets: Iterable[int], guesses: Sequence[tuple[Array, float]], *, polish: bool = True
) -> Iterator[Decimated]:
    """Like `decimate`, but symmetric about the best plane near one of `guesses`, each a unit normal and an offset."""
    edges = lengths(np.subtract(*problem.positions[problem.triangles[:, :2].T]))
    tolerance = min(TOLERANCE, 0.1 * float(np.median(edges)))
    found = [_find_mirror(problem.positions, normal, offset, tolerance) for normal, offset in guesses]
    mirror, share = max(found, key=lambda pair: pair[1])
    if share < 0.25:
        raise InputError(f"is not symmetric: only {share:.0%} of its vertices have a mirror image; drop --symmetric")
    folded = Folded(problem, mirror)
    if (mirrored := 2 - 2 * len(folded.problem.triangles) / len(problem.triangles)) < MOSTLY:
        warn(f"{mirrored:.0%} of the triangles have a mirror image and stay symmetric; the other parts have none")
    return map(folded.unfold, decimate(folded.problem, targets, polish=polish))


def _find_mirror(points: Array, normal: Array, offset: float, tolerance: float) -> tuple[Mirror, float]:
    """The plane of symmetry near a guess, and the share of `points` that have a mirror image."""
    tree, mirror = KDTree(points), Mirror(normal, offset, tolerance)
    points = points[:: 1 + len(points) // 5000]
    for _ in range(30):
        distance, nearest = tree.query(mirror.reflect(points))
        close = distance <= np.quantile(distance, 0.5)
        ours, theirs = points[close], tree.data[nearest[close]]
        if np.median(distance) > 0 and (spans := (ours - theirs) * mirror.side(ours)[:, None]).any():
            normal = normalised(spans.sum(axis=0))
            mirror = Mirror(normal, float(((ours + theirs) @ normal).mean() / 2), tolerance)
    return mirror, float((distance < tolerance).mean())


class Folded:
    """A problem with its mirrored triangles folded onto their originals.

    A folded vertex stands for a pair of the problem's, and a folded group for a pair of groups.
    """

    def __init__(self, problem: Problem, mirror: Mirror) -> None:
        self._mirror, self._whole = mirror, problem
        self._sites, self._vertices = sites_of(problem)
        own, other, pinned, self._opposite = _pair_triangles(problem, mirror, self._sites)
        held = (pinned | (np.bincount(self._sites, problem.locked, len(pinned)) > 0))[self._sites]
        # Without a mirror image a corner pairs with itself, and counts once.
        paired = np.repeat((own != other).any(axis=1), 3)
        firsts, numbers = distinct_rows(own.ravel(), other.ravel(), paired)
        own, other, self._paired = own.ravel()[firsts], other.ravel()[firsts], paired[firsts]
        self._own, self._other = own, other
        kinds, groups = distinct_rows(problem.groups[own], problem.groups[other], self._paired)
        self._kinds = kinds
        labels = distinct_rows(problem.labels[own], problem.labels[other], problem.values[other, U : problem.seamed])[1]
        weights = np.c_[problem.weights[own], problem.weights[other, 1 + U :]]
        weights[:, : 1 + U] = (weights[:, : 1 + U] + problem.weights[other, : 1 + U]) / 2
        weights[:, 1 + U :] /= 2
        self.problem = replace(
            problem,
            positions=problem.positions[self._vertices[self._sites[own]]],
            triangles=numbers.reshape(-1, 3),
            values=np.c_[problem.values[own], problem.values[other, U:]],
            weights=weights,
            groups=groups,
            labels=labels,
            locked=held[own] | held[other],
            contrast=None if problem.contrast is None else np.maximum(problem.contrast[own], problem.contrast[other]),
            motion=np.c_[problem.motion[own], problem.motion[other]],
            copies=1 + self._paired[kinds],
        )

    def _places(self, half: Decimated) -> tuple[Array, Array, Array]:
        """Return the positions and sites of the half's vertices and their images, and which are on the centre line.

        Vertices on the centre line, and locked ones, take their position and site from the problem, so that they still
        meet their neighbours.
        """
        places = self._whole.positions[self._vertices]
        firsts, groups = distinct_rows(np.vstack([places, half.positions]))
        found = firsts[groups[len(places) :]]
        anchored = self._sites[self._own[half.nearest()[half.leaders()]]]
        own = np.where((places[anchored] == half.positions).all(axis=1), anchored, np.minimum(found, len(places) - 1))
        unmoved, other = found < len(places), self._opposite[own]
        held = np.bincount(self._sites[self._own], self.problem.locked, len(places))[own] > 0
        central = unmoved & (own == other)
        fixed = central | (unmoved & held & (other >= 0))
        positions = np.vstack(
            [half.positions, np.where(fixed[:, None], places[other], self._mirror.reflect(half.positions))]
        )
        free = len(places) + np.r_[half.sites, half.sites + len(own)]
        return positions, np.where(np.r_[central | (unmoved & held), fixed], np.r_[own, other], free), central

    def unfold(self, half: Decimated) -> Decimated:
        mirror, whole, kinds = self._mirror, self._whole, self._kinds[half.groups]
        paired, values = self._paired[kinds], half.values[:, : whole.values.shape[1]].astype(float)
        positions, sites, central = self._places(half)
        flat = normalised(values[:, :U] + mirror.turn(values[:, :U]))
        smooth = central & (
            np.abs(interpolate(whole.values[:, :U], self._own[half.corners], half.weights) @ mirror.normal) < 0.3
        )
        values[smooth, :U] = flat[smooth]
        images = interpolate(whole.values, self._other[half.corners], half.weights)
        images[:, :U] = mirror.turn(values[:, :U])
        for channels in (slice(U, V + 1), slice(V + 1, whole.seamed)):  # shared across the centre line
            same = (
                whole.values[self._own[half.corners], channels] == whole.values[self._other[half.corners], channels]
            ).all(axis=(1, 2))
            values[central, channels] = interpolate(whole.values[:, channels], self._own[half.corners], half.weights)[
                central
            ]
            images[same, channels] = values[same, channels]
        both = Decimated(
            positions=positions,
            triangles=np.vstack([half.triangles, half.triangles[paired[half.triangles[:, 0]], ::-1] + len(paired)]),
            values=np.vstack([values, images]),
            groups=whole.groups[np.r_[self._own[kinds], self._other[kinds]]],
            sites=sites,
            corners=np.vstack([self._own[half.corners], self._other[half.corners]]),
            weights=np.vstack([half.weights, half.weights]),
        )
        # A vertex on the centre line that is its own image is one vertex.
        firsts, numbers = distinct_rows(both.sites, both.nearest(), both.values[:, : whole.seamed].round(6))
        used, renumbered = compact(numbers[both.triangles], len(firsts))
        kept = {
            name: getattr(both, name)[firsts[used]]
            for name in ("positions", "values", "groups", "sites", "corners", "weights")
        }
        numbers, matches = renumbered[numbers], half.matches
        if matches:
            own = matches._replace(source_corners=self._own[matches.source_corners], corners=numbers[matches.corners])
            other = matches._replace(
                source_corners=self._other[matches.source_corners], corners=numbers[matches.corners + len(paired)]
            )
            mirrored = paired[matches.corners[:, 0]]
            matches = Matches(*(np.concatenate([a, b[mirrored]]) for a, b in zip(own, other, strict=True)))
        return Decimated(triangles=numbers[both.triangles], matches=matches, **kept)


def _mirror_sites(problem: Problem, mirror: Mirror, sites: Array) -> tuple[Array, Array]:
    """The vertex that mirrors each corner, (T, 3); and the site that mirrors each site, or -1."""
    positions, triangles = problem.positions, problem.triangles
    corners = positions[triangles]
    # Just inside each corner, the mirrored point lies on a triangle that has the mirrored corner.
    inside = mirror.reflect(0.8 * corners + 0.2 * corners.mean(axis=1, keepdims=True))
    around = TriangleTree(positions, triangles).closest(inside.reshape(-1, 3)).corners
    gaps = lengths(positions[around] - mirror.reflect(corners).reshape(-1, 1, 3))
    images, gaps = around[np.arange(len(around)), gaps.argmin(axis=1)], gaps.min(axis=1)
    closest_last = np.argsort(-gaps, kind="stable")
    opposite = np.full(sites.max() + 1, -1)
    opposite[sites[triangles.ravel()[closest_last]]] = np.where(gaps < mirror.tolerance, sites[images], -1)[
        closest_last
    ]
    opposite[opposite[opposite] != np.arange(len(opposite))] = -1
    # If a corner found another layer of the surface nearby, it takes any vertex of the correct site.
    vertex_at = np.zeros(len(opposite), np.int32)
    vertex_at[sites[triangles]] = triangles
    wanted = opposite[sites[triangles.ravel()]]
    return np.where(sites[images] == wanted, images, vertex_at[wanted]).reshape(-1, 3), opposite


def _matching_halves(corners: Array, opposite: Array, left: Array, right: Array) -> tuple[Array, Array]:
    """Shrink two sets of triangles until their outlines mirror each other; their diagonals may differ.

    Returns a mask of the triangles that remain in either set, and the left set's outline.
    """
    code = np.array([len(opposite), 1])
    edges, paired = np.stack([corners, np.roll(corners, -1, axis=1)], axis=-1) @ code, left | right
    while True:
        rims = [border_edges(corners[paired & half]) for half in (left, right)]
        lone = np.vstack(
            [ours[~np.isin(opposite[ours[:, ::-1]] @ code, theirs @ code)] for ours, theirs in (rims, rims[::-1])]
        )
        if not len(lone):
            return paired, rims[0]
        # Open the same hole in the other half; where that half lacks the edge, widen this one.
        across = opposite[lone] @ code
        paired &= ~np.isin(edges, np.where(np.isin(across, edges[paired]), across, lone @ code)).any(axis=1)


def _pair_triangles(problem: Problem, mirror: Mirror, sites: Array) -> tuple[Array, Array, Array, Array]:
    """Pair the triangles of the two halves.

    Returns the triangles to keep, each corner's mirror image (or the corner itself), whether each site is pinned, and
    each site's mirror image.
    """
    images, opposite = _mirror_sites(problem, mirror, sites)
    corners, central = sites[problem.triangles], opposite == np.arange(len(opposite))
    sides = np.where(central[corners], 0, mirror.side(problem.positions)[problem.triangles])
    left, right = sides.min(axis=1) >= 0, sides.max(axis=1) <= 0
    paired = (opposite[corners] >= 0).all(axis=1) & (left != right)
    paired &= (problem.groups[images] == problem.groups[images[:, :1]]).all(axis=1)
    part = components(corners, len(opposite))[corners[:, 0]]
    paired &= np.bincount(part, paired)[part] >= MOSTLY * np.bincount(part)[part]
    paired, rim = _matching_halves(corners, opposite, paired & left, paired & right)
    # Sites that touch an unpaired triangle are pinned, and so are the ends of the centre line.
    pinned = np.zeros(len(opposite), bool)
    pinned[corners[paired]] = True
    pinned &= np.bincount(corners[~paired].ravel(), minlength=len(opposite)) > 0
    turning = rim[central[rim].sum(axis=1) == 1]
    pinned[turning[central[turning]]] = True
    kept = ~(paired & right)
    return problem.triangles[kept], np.where(paired[:, None], images, problem.triangles)[kept], pinned, opposite
