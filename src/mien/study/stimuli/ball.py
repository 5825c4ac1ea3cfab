"""The part of the mesh inside one ball, and which of its points a distortion may move."""

from functools import cached_property

import numpy as np

from mien.arrays import Array
from mien.geometry.adjacency import components
from mien.geometry.measure import areas, normalised
from mien.geometry.refine import edges_of
from mien.geometry.weld import distinct_rows, distinct_triangles
from mien.study.stimuli.head import MM, SourceHead
from mien.study.stimuli.patch import cut_patch

FEWEST_FREE = 12  # if fewer sites are visible, hidden ones may move too, so that the ball still gives a stimulus
CREASE = 100 * MM**2  # a hidden area smaller than this counts as a fold of the skin, and may move
LEAST_MOVE = 0.001 * MM  # a smaller displacement is only rounding error


class Ball:
    """A site is a set of vertices at one position, which move together.

    `points` and `inner` have a row for each site, `corners` are triangles of sites, and `normals` have a row for each
    vertex.
    """

    def __init__(self, head: SourceHead, centre: Array) -> None:
        self.head, self.patch = head, cut_patch(head, centre)
        self.points, self.inner = self.patch.site_points(), self.patch.inner()
        corners = self.patch.sites[self.patch.triangles]
        corners = corners[distinct_triangles(corners)]
        self.corners = corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]
        self.normals = normalised(self.patch.attributes["NORMAL"][:, :3] @ head.from_world[:3, :3].T)

    @cached_property
    def free(self) -> Array:
        """(S,) marks the inner sites that smoothing and simplification may move.

        A scan has only an outer surface. To treat a modelled head in the same way, open edges and hidden surfaces stay
        fixed. Otherwise eyeballs would shrink to nothing, and lips would draw back from the teeth.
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
        """(S,) marks the sites that cannot be seen, except those in small creases."""
        hidden = ~self.head.seen(self.points)
        unseen = self.corners[hidden[self.corners].all(axis=1)]
        regions = components(unseen, len(hidden))
        return np.bincount(regions[unseen[:, 0]], areas(self.points, unseen), len(hidden))[regions] > CREASE


def facing_of(normals: Array, reference: Array) -> Array:
    """(V, 1) −1 for vertices whose normals oppose `reference`, as on the back of a two-sided surface, else 1."""
    return np.where(np.einsum("ij,ij->i", normals, reference) < -0.5, -1, 1)[:, None]
