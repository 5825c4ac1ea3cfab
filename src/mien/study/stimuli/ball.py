"""The mesh in one ball, and which of its points a distortion may move."""

from functools import cached_property

import numpy as np

from mien.arrays import Array
from mien.geometry.adjacency import components
from mien.geometry.measure import areas, normalised
from mien.geometry.refine import edges_of
from mien.geometry.weld import distinct_rows, distinct_triangles
from mien.study.stimuli.head import MM, SourceHead
from mien.study.stimuli.patch import cut_patch

FEWEST_FREE = 12
CREASE = 100 * MM**2  # a hidden area smaller than this is a fold in the outer sheet
LEAST_MOVE = 0.001 * MM  # less is rounding


class Ball:
    """`points` and `inner` are by site, `corners` are triangles of sites, and `normals` are by vertex."""

    def __init__(self, head: SourceHead, centre: Array) -> None:
        self.head, self.patch = head, cut_patch(head, centre)
        self.points, self.inner = self.patch.site_points(), self.patch.inner()
        corners = self.patch.sites[self.patch.triangles]
        corners = corners[distinct_triangles(corners)]
        self.corners = corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]
        self.normals = normalised(self.patch.attributes["NORMAL"][:, :3] @ head.from_world[:3, :3].T)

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


def facing_of(normals: Array, reference: Array) -> Array:
    """(V, 1) −1 for the vertices of a sheet's reverse side, and otherwise 1."""
    return np.where(np.einsum("ij,ij->i", normals, reference) < -0.5, -1, 1)[:, None]
