"""The distortions of the mesh: noise, smoothing and simplification."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from mien.arrays import Array
from mien.geometry.adjacency import components
from mien.geometry.decimate import Decimated, Problem, StuckError, decimate
from mien.geometry.decimate.mesh import WELD
from mien.geometry.delaunay import delaunay
from mien.geometry.measure import areas, interpolate, lengths, normalised, signed_areas, sum_at
from mien.geometry.noise import perlin
from mien.geometry.refine import edges_of
from mien.geometry.smooth import Membrane
from mien.geometry.weld import compact, distinct_rows, distinct_triangles
from mien.study.stimuli.change import Change
from mien.study.stimuli.head import MM, RADIUS, Head
from mien.study.stimuli.patch import Patch, change_of, cut_patch, moved

NOISE, CYCLES_PER_MM, OCTAVES = {1: 0.10, 2: 0.15}, 2, 2
SMOOTHING = {1: 0.8, 2: 1.0}
KEPT = {1: 0.1, 2: 0.0}
FEWEST_FREE = 12
CREASE = 100 * MM**2  # a hidden area smaller than this is a fold in the outer sheet
LEAST_MOVE = 0.001 * MM  # less is rounding
HELD = 1e9  # the weight that holds a site in the biharmonic fill, in millimetres
UV_WEIGHT = 0.1  # against 1 for a distance; enough to keep the texture from sliding


class Shaper:
    """Distorts the mesh in one ball. Each method gives a change for each level."""

    def __init__(self, head: Head, centre: Array, seed: int) -> None:
        self.head, self.seed, self.patch = head, seed, cut_patch(head, centre)
        self.points, self.inner = self.patch.site_points(), self.patch.inner()
        corners = self.patch.sites[self.patch.triangles]
        corners = corners[distinct_triangles(corners)]
        self.corners = corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]
        self.depth = RADIUS - lengths(self.points - centre)
        self.normals = normalised(self.patch.attributes["NORMAL"][:, :3] @ head.from_world[:3, :3].T)

    def noise(self, levels: Sequence[int]) -> list[Change]:
        along, sites = self.patch.site_normals(self.points), self.patch.sites
        field = perlin(self.points * CYCLES_PER_MM / MM, octaves=OCTAVES, seed=self.seed) * self.depth * self.inner
        changes = []
        for level in levels:
            points = self.points + NOISE[level] * field[:, None] * along
            turn = (self.patch.site_normals(points) - along)[sites] * _facing(self.normals, along[sites])
            changes.append(self._change(self.inner, points, self.normals + turn))
        return changes

    def smooth(self, levels: Sequence[int]) -> list[Change]:
        if not self.free.any():
            return [Change() for _ in levels]
        used, numbers = compact(self.corners, len(self.points))
        held, local = ~self.free[used], (self.points[used] - self.patch.centre) / MM
        membrane, everywhere = Membrane(local, numbers[self.corners]), sparse.eye_array(len(used), format="csr")
        fill, sites = self.points.copy(), self.patch.sites
        fill[used[~held]] = self.patch.centre + membrane.fit(everywhere, local, HELD * held)[~held] * MM
        facing = _facing(self.normals, self.patch.site_normals(self.points)[sites])
        # A file's normals are seldom exactly its mesh's. Their difference is filled in too, or the rim would show.
        shaped, given = self.patch.site_normals(fill), sum_at(sites[:, None], facing * self.normals, len(fill))
        shaped[used] += membrane.fit(everywhere, (normalised(given) - shaped)[used], HELD * held, stretch=1, bend=0)
        way, turn = fill - self.points, facing * normalised(shaped)[sites] - self.normals
        shares = [SMOOTHING[level] for level in levels]
        return [self._change(self.free, self.points + share * way, self.normals + share * turn) for share in shares]

    def simp(self, levels: Sequence[int]) -> list[Change]:
        patch, free = self.patch, self.free[self.patch.sites]
        loose = free[patch.triangles].max(axis=1)
        if not loose.any() or self._is_plane(loose):
            return [Change() for _ in levels]
        problem, changes = self._problem(loose, free), []
        own = len(np.unique(patch.sites[free & (patch.origins >= 0)]))  # refining must not add to what is kept
        for level in levels:
            kept = max(round(KEPT[level] * own), 1 if KEPT[level] else 0)
            mesh = _decimated(problem, max(int(loose.sum() - 2 * (self.free.sum() - kept)), 1))
            changes.append(change_of(self.head, self._with_mesh(mesh, loose)))
        return changes

    @cached_property
    def free(self) -> Array:
        """(S,) the inner sites that smoothing and simplification may move.

        A scan is one outer sheet. To treat a modelled head alike, open edges and what cannot be seen
        stay, or else eyeballs would shrink to nothing and lips would draw back from the teeth.
        """
        edges = edges_of(self.corners).reshape(-1, 2)
        _, numbers = distinct_rows(edges)
        free = self.inner & np.isin(np.arange(len(self.inner)), self.corners)
        free[edges[np.bincount(numbers)[numbers] == 1]] = False
        if (seen := free & ~self._hidden()).sum() >= FEWEST_FREE:
            free = seen
        bodies = components(self.corners, len(free))
        return free & (np.bincount(bodies, ~free)[bodies] >= 3)

    def _hidden(self) -> Array:
        """(S,) the sites that cannot be seen, apart from those in mere creases."""
        hidden = ~self.head.seen(self.points)
        unseen = self.corners[hidden[self.corners].all(axis=1)]
        regions = components(unseen, len(hidden))
        return np.bincount(regions[unseen[:, 0]], areas(self.points, unseen), len(hidden))[regions] > CREASE

    def _change(self, free: Array, points: Array, normals: Array) -> Change:
        if lengths(points - self.points)[free].max(initial=0) < LEAST_MOVE:
            return Change()
        sites = self.patch.sites
        return change_of(self.head, moved(self.head, self.patch, free[sites], points[sites], normals))

    def _is_plane(self, triangles: Array) -> bool:
        points = self.patch.points[np.unique(self.patch.triangles[triangles])]
        offsets = points - points.mean(axis=0)
        return bool(np.abs(offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, 0]).max() < LEAST_MOVE)

    def _uv(self, patch: Patch) -> Array:
        """(V, 2) the UVs that the colour texture reads; zero for a part without any."""
        uv = np.zeros((len(patch.points), 2))
        for piece in np.unique(patch.pieces):
            if (name := self.head.surface.looks[piece].uv_name) in patch.attributes:
                uv[patch.pieces == piece] = patch.attributes[name][patch.pieces == piece, :2]
        return uv

    def _layout(self, patch: Patch) -> Array:
        """(V, 3) where to triangulate: in UV space as the paper does, or on the surface for a part without UVs."""
        uv = self._uv(patch)
        mapped = patch.pieces[patch.triangles[signed_areas(uv[patch.triangles]) != 0, 0]]
        return np.where(np.isin(patch.pieces, mapped)[:, None], np.pad(uv, ((0, 0), (0, 1))), patch.points)

    def _problem(self, loose: Array, free: Array) -> Problem:
        patch, uv = self.patch, self._uv(self.patch)
        seams = [values for name, values in patch.attributes.items() if name.startswith(("TEXCOORD_", "COLOR_"))]
        return Problem(
            positions=self.points[patch.sites],
            triangles=patch.triangles[loose],
            values=np.c_[self.normals, uv].astype(np.float32),
            weights=np.tile(np.float32((1, 1e-4, 1e-4, 1e-4, UV_WEIGHT, UV_WEIGHT)), (len(uv), 1)),  # type: ignore[arg-type]
            groups=patch.pieces.astype(np.int32),
            labels=distinct_rows(patch.pieces, *seams)[1],
            locked=~free,
            motion=np.zeros((len(uv), 0), np.float32),
            seamed=5,
            copies=np.ones(len(self.head.source.parts), int),
        )

    def _with_mesh(self, mesh: Decimated, loose: Array) -> Patch:
        """The patch with `mesh` in place of its `loose` triangles."""
        patch, count = self.patch, len(self.points)
        vertices = np.zeros(count, int)  # one at each site
        vertices[patch.sites] = np.arange(len(patch.sites))
        # A vertex that has stayed or landed on a held site belongs to it, to the last bit.
        distance, landed = KDTree(self.points).query(mesh.positions)
        held = (distance < 4 * WELD) & ~self.free[landed]
        sites = landed.copy()
        sites[~held] = count + distinct_rows(mesh.sites[~held])[1]
        nearest = mesh.nearest()
        new = (patch.sites[nearest] != sites) | (mesh.weights.max(axis=1) < 1)
        added = {name: interpolate(v, mesh.corners[new], mesh.weights[new]) for name, v in patch.attributes.items()}
        added["POSITION"] = patch.attributes["POSITION"][vertices[landed[new]]]  # free ones are moved below
        made, stay = (
            np.where(new, len(patch.sites) + np.cumsum(new) - 1, nearest)[mesh.triangles],
            patch.triangles[~loose],
        )
        result = replace(
            patch,
            points=np.vstack([patch.points, mesh.positions[new]]),
            attributes={name: np.vstack([values, added[name]]) for name, values in patch.attributes.items()},
            pieces=np.r_[patch.pieces, mesh.groups[new]],
            sites=np.r_[patch.sites, sites[new]],
            origins=np.r_[patch.origins, np.full(new.sum(), -1)],
            triangles=np.vstack([stay, made]),
            parents=np.r_[patch.parents[~loose], np.full(len(made), -1)],
        )
        result = replace(result, triangles=np.vstack([stay, delaunay(self._layout(result), made, result.sites, stay)]))
        points = result.site_points()
        normals = result.site_normals(points)[result.sites]
        normals *= _facing(np.vstack([self.normals, mesh.values[new, :3]]), normals)
        changed = np.isin(np.arange(len(points)), sites) & np.r_[self.inner, np.ones(len(points) - count, bool)]
        return moved(self.head, result, changed[result.sites], points[result.sites], normals)


def _facing(normals: Array, reference: Array) -> Array:
    """(V, 1) −1 for the vertices of a sheet's reverse side, and otherwise 1."""
    return np.where(np.einsum("ij,ij->i", normals, reference) < -0.5, -1, 1)[:, None]


def _decimated(problem: Problem, target: int) -> Decimated:
    """With `target` triangles, or as few as its seams and locks allow."""
    while True:
        try:
            return next(decimate(problem, [target], polish=False))
        except StuckError as stuck:
            target = stuck.count
