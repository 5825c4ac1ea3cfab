"""Non-rigid ICP: the coarse template slides until its features meet the scan's, then the fine one fits the detail.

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
from mien.shape.registration.scan import Matches, Scan, is_inside, reach_under_hair, robust
from mien.shape.registration.template import Region, skin_template

# For each step, the size of the smallest feature that the template follows, and the largest distance of a match.
# Smaller sizes follow more detail and more noise. benchmarks/register.py measures the effect of these constants.
SLIDES = ((0.12, 0.2), (0.08, 0.15), (0.055, 0.1), (0.04, 0.1), (0.03, 0.1))
SETTLINGS = ((0.025, 0.08), (0.014, 0.06), (0.009, 0.05))
STRETCH = 200  # The stiffness to stretching, relative to bending. It keeps vertices evenly spread on featureless skin.
LANDMARK_PULL = 1e-4
ITERATIONS = 15  # Iterations of conjugate gradients. Few are needed, because each step starts from the last result.
PULL_BACK_ROUNDS = 16


class _Sliding(Membrane):
    def slide(
        self, points: sparse.csr_array, goals: Array, metrics: Array, start: Array, *, stretch: float, bend: float
    ) -> Array:
        """As `fit`, but with a (3, 3) weight for each residual, so that the surface can slide along the scan."""
        stiffness = self.stiffness(stretch, bend)
        spread, size = sparse.csr_array(points.T), start.size
        # The same problem with one weight for all three axes is quick to factor, and preconditions this one.
        plain = stiffness + sparse.diags_array(spread @ np.einsum("nii->n", metrics) / 10 + 1e-9)
        factors = factored(plain)

        def pulled(residuals: Array) -> Array:
            return spread @ np.einsum("nij,nj->ni", metrics, residuals)

        def forces(flat: Array) -> Array:
            return (stiffness @ flat.reshape(-1, 3) + pulled(points @ flat.reshape(-1, 3))).ravel()

        system = LinearOperator((size, size), forces, dtype=float)
        guess = LinearOperator((size, size), lambda flat: factors.solve(flat.reshape(-1, 3)).ravel(), dtype=float)
        moved, _ = cg(system, pulled(goals).ravel(), start.ravel(), rtol=1e-9, maxiter=ITERATIONS, M=guess)
        return moved.reshape(-1, 3)


@cache
def _membrane() -> _Sliding:
    return _Sliding(skin_template().mean[: len(skin_template().used)], skin_template().coarse.triangles)


def warp(scan: Scan, vertices: Array, evidence: Evidence, region: Region) -> tuple[Array, Array]:
    """Deform the model's `vertices` onto the scan. Returns the region's points, and those before the fine fit."""
    skin = skin_template()
    rest = skin.subdivision @ vertices[skin.used]
    slid = rest + skin.subdivision @ _slid(scan, vertices, rest[: len(skin.used)], evidence)
    smooth = region.mesh.unfolded(slid[region.used], margin=0.4)
    points = _pulled_out_of_creases(scan, region, _settled(scan, region, smooth))
    return region.mesh.unfolded(points, smooth), smooth


def _slid(scan: Scan, vertices: Array, rest: Array, evidence: Evidence) -> Array:
    """The offsets that slide the coarse mesh onto the scan."""
    marks, moved = evidence.anchors.on(vertices), np.zeros_like(rest)
    under = TriangleTree(rest, skin_template().coarse.triangles).closest(marks)
    at_marks, residuals = point_matrix(under.corners, under.weights, len(rest)), evidence.points - marks
    for size, reach in SLIDES:
        places, goals, metrics = _planes(scan, rest + moved, reach)
        trust = evidence.trust * robust(lengths(residuals - at_marks @ moved), 3 * evidence.reach)
        moved = _membrane().slide(
            sparse.vstack([places, at_marks], format="csr"),
            np.r_[goals - places @ rest, residuals],
            np.r_[metrics, LANDMARK_PULL * size**2 * trust[:, None, None] * np.eye(3)],
            moved,
            stretch=STRETCH * size**4,
            bend=size**4,
        )
    return moved


def _planes(scan: Scan, points: Array, reach: float) -> tuple[sparse.csr_array, Array, Array]:
    """Places on the coarse mesh, their matches, and (N, 3, 3) weights that count only residuals along the normal.

    Matches run both ways, because only the scan's own points can pull the mesh into a crease.
    """
    mesh, hairy = skin_template().coarse, skin_template().hairy
    normals, ahead = mesh.normals(points), scan.match(points)
    back = TriangleTree(points, mesh.triangles).closest(scan.samples.points)
    behind = scan.samples._replace(distance=back.distance, inside=is_inside(back, mesh.border))
    places = sparse.vstack([sparse.eye_array(len(points)), point_matrix(back.corners, back.weights, len(points))])
    both = Matches(*map(np.concatenate, zip(ahead, behind, strict=True)))
    face_normals = normalised(places @ normals)
    reaches = reach_under_hair(reach, places @ hairy, dots(both.points - places @ points, face_normals))
    reaches[len(points) :] /= 2  # Parts of the scan are not skin, so matches from it must be closer.
    weights = both.confidence(face_normals, reaches) * np.r_[_membrane().vertex_areas, scan.sample_areas] / 2
    return sparse.csr_array(places), both.points, np.einsum("n,ni,nj->nij", weights, both.normals, both.normals)


def _settled(scan: Scan, region: Region, smooth: Array) -> Array:
    """Fit the fine mesh to the scan's detail. Over a hole, the offsets are interpolated from around it."""
    own, points = sparse.eye_array(len(smooth), format="csr"), smooth
    for size, reach in SETTLINGS:
        found = scan.match(points)
        confidence = found.confidence(region.mesh.normals(points), reach)
        goals = (found.points - smooth) * (confidence / (confidence + 1e-5))[:, None]
        weights = (confidence + 1e-5) * region.membrane.vertex_areas
        points = smooth + region.membrane.fit(own, goals, weights, stretch=100 * size**4, bend=size**4)
    return points


def _pulled_out_of_creases(scan: Scan, region: Region, points: Array) -> Array:
    """Pull back vertices that crossed a crease and lie on its far side, as the rim of one lip may on the other."""
    points, corners, mesh = points.copy(), region.features, region.mesh
    for _ in range(PULL_BACK_ROUNDS):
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
