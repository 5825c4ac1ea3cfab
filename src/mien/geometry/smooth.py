"""Fits smooth fields on a surface to scattered values."""

import numpy as np
import robust_laplacian
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from mien.arrays import Array


def point_matrix(corners: Array, weights: Array, count: int) -> sparse.csr_array:
    """The (N, count) matrix that reads per-vertex values at barycentric points."""
    starts = np.arange(len(corners) + 1) * corners.shape[1]
    return sparse.csr_array((weights.ravel(), corners.ravel(), starts), shape=(len(corners), count))


def factored(system: sparse.sparray) -> SuperLU:
    """Factorise a symmetric, positive definite matrix, which needs no pivoting."""
    return splu(system.tocsc(), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


class Membrane:
    """A surface that resists stretching and bending; it keeps its operators between fits."""

    def __init__(self, positions: Array, triangles: Array) -> None:
        stiffness, mass = robust_laplacian.mesh_laplacian(positions, triangles)
        self.vertex_areas: Array = mass.diagonal()
        self._stretch = stiffness
        self._bend = stiffness @ sparse.diags_array(1 / self.vertex_areas) @ stiffness

    def stiffness(self, stretch: float, bend: float) -> sparse.csr_array:
        return sparse.csr_array(stretch * self._stretch + bend * self._bend)

    def fit(
        self, points: sparse.csr_array, values: Array, weights: Array, *, stretch: float = 0, bend: float = 1
    ) -> Array:
        """The (V, C) field that balances smoothness against the weighted errors at `values` (N, C).

        `points` (N, V) says where the values lie. With large weights and no stretch, this is
        biharmonic interpolation.
        """
        pull = points.T @ sparse.diags_array(weights)
        system = sparse.csc_array(self.stiffness(stretch, bend) + pull @ points)
        return factored(system).solve(pull @ values)
