"""Draws the sheet onto a scan: the coarse mesh slides until its features meet the scan's, and the fine one settles.

The stiffness falls step by step, as in Amberg, Romdhani and Vetter's non-rigid ICP (2007).
"""

from functools import cache

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from mien.arrays import Array
from mien.face.landmarks.mesh_fitting import Evidence
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import area_vectors, lengths, normalised
from mien.geometry.smooth import Membrane, factored, point_matrix
from mien.shape.registration.folds import dots
from mien.shape.registration.scan import Matches, Scan, is_inside, robust, short_of_hair
from mien.shape.registration.template import Region, sheet

# The size of the smallest feature that the sheet follows, and how far off the scan may be and still be skin.
SLIDES = ((0.12, 0.2), (0.08, 0.15), (0.055, 0.1), (0.04, 0.1), (0.03, 0.1))
SETTLINGS = ((0.025, 0.08), (0.014, 0.06), (0.009, 0.05))
STRETCH = 200  # against bending; it keeps the vertices evenly spread where the skin has no features
LANDMARK_PULL = 1e-4
ITERATIONS = 15  # of conjugate gradients; each slide goes on from the last
RETREATS = 16


class _Sliding(Membrane):
    def slide(
        self, points: sparse.csr_array, goals: Array, metrics: Array, start: Array, *, stretch: float, bend: float
    ) -> Array:
        """As `fit`, with a (3, 3) weight for each miss, so that the surface can move freely along the scan's."""
        stiffness = self.stiffness(stretch, bend)
        spread, size = sparse.csr_array(points.T), start.size
        # The same problem with one weight for all three axes is quick to factor, and preconditions this one.
        plain = stiffness + sparse.diags_array(spread @ np.einsum("nii->n", metrics) / 10 + 1e-9)
        factors = factored(plain)

        def pulled(misses: Array) -> Array:
            return spread @ np.einsum("nij,nj->ni", metrics, misses)

        def forces(flat: Array) -> Array:
            return (stiffness @ flat.reshape(-1, 3) + pulled(points @ flat.reshape(-1, 3))).ravel()

        system = LinearOperator((size, size), forces, dtype=float)
        guess = LinearOperator((size, size), lambda flat: factors.solve(flat.reshape(-1, 3)).ravel(), dtype=float)
        moved, _ = cg(system, pulled(goals).ravel(), start.ravel(), rtol=1e-9, maxiter=ITERATIONS, M=guess)
        return moved.reshape(-1, 3)


@cache
def _membrane() -> _Sliding:
    return _Sliding(sheet().mean[: len(sheet().used)], sheet().coarse.triangles)


def warp(scan: Scan, vertices: Array, evidence: Evidence, region: Region) -> tuple[Array, Array]:
    """The region on the scan, from the model's `vertices`; and the smooth shape that it settled from."""
    skin = sheet()
    rest = skin.subdivision @ vertices[skin.used]
    slid = rest + skin.subdivision @ _slid(scan, vertices, rest[: len(skin.used)], evidence)
    smooth = region.mesh.unfolded(slid[region.used], margin=0.4)
    points = _untucked(scan, region, _settled(scan, region, smooth))
    return region.mesh.unfolded(points, smooth), smooth


def _slid(scan: Scan, vertices: Array, rest: Array, evidence: Evidence) -> Array:
    """The coarse mesh's offsets."""
    marks, moved = evidence.anchors.on(vertices), np.zeros_like(rest)
    under = TriangleTree(rest, sheet().coarse.triangles).closest(marks)
    at_marks, misses = point_matrix(under.corners, under.weights, len(rest)), evidence.points - marks
    for size, reach in SLIDES:
        places, goals, metrics = _planes(scan, rest + moved, reach)
        trust = evidence.trust * robust(lengths(misses - at_marks @ moved), 3 * evidence.reach)
        moved = _membrane().slide(
            sparse.vstack([places, at_marks], format="csr"),
            np.r_[goals - places @ rest, misses],
            np.r_[metrics, LANDMARK_PULL * size**2 * trust[:, None, None] * np.eye(3)],
            moved,
            stretch=STRETCH * size**4,
            bend=size**4,
        )
    return moved


def _planes(scan: Scan, points: Array, reach: float) -> tuple[sparse.csr_array, Array, Array]:
    """Places on the coarse mesh, their matches, and (N, 3, 3) weights that count only misses along the normal.

    Matches run both ways, as only the scan's own points can draw the mesh into a crease.
    """
    mesh, hairy = sheet().coarse, sheet().hairy
    normals, ahead = mesh.normals(points), scan.match(points)
    back = TriangleTree(points, mesh.triangles).closest(scan.samples.points)
    behind = scan.samples._replace(distance=back.distance, inside=is_inside(back, mesh.border))
    places = sparse.vstack([sparse.eye_array(len(points)), point_matrix(back.corners, back.weights, len(points))])
    both = Matches(*map(np.concatenate, zip(ahead, behind, strict=True)))
    facings = normalised(places @ normals)
    reaches = short_of_hair(reach, places @ hairy, dots(both.points - places @ points, facings))
    reaches[len(points) :] /= 2  # the scan has more than skin
    weights = both.belief(facings, reaches) * np.r_[_membrane().vertex_areas, scan.sample_areas] / 2
    return sparse.csr_array(places), both.points, np.einsum("n,ni,nj->nij", weights, both.normals, both.normals)


def _settled(scan: Scan, region: Region, smooth: Array) -> Array:
    """Over a hole nothing pulls, and the offsets around it go on smoothly."""
    own, points = sparse.eye_array(len(smooth), format="csr"), smooth
    for size, reach in SETTLINGS:
        found = scan.match(points)
        belief = found.belief(region.mesh.normals(points), reach)
        goals = (found.points - smooth) * (belief / (belief + 1e-5))[:, None]
        weights = (belief + 1e-5) * region.membrane.vertex_areas
        points = smooth + region.membrane.fit(own, goals, weights, stretch=100 * size**4, bend=size**4)
    return points


def _untucked(scan: Scan, region: Region, points: Array) -> Array:
    """Draws back what has crossed a crease of the scan and lies on its far wall, as one lip's rim may on the other."""
    points, corners, mesh = points.copy(), region.features, region.mesh
    for _ in range(RETREATS):
        found = scan.match(points[corners].mean(axis=1))
        against = dots(found.normals, normalised(area_vectors(points, corners))) < 0.2
        moving = np.zeros(len(points), bool)
        moving[corners[against & found.inside & (found.distance < 0.03)]] = True
        if not moving.any():
            break
        moving |= mesh.inwards @ (moving & mesh.border) > 0  # to make room for a rim
        average = mesh.inwards[np.flatnonzero(moving)]
        for _ in range(2):
            points[moving] = average @ points
        corners = region.features[moving[region.features].any(axis=1)]
    return points
