"""Refits a simplified part's morph targets to the source's.

A coarse lid stands a little outside the arc that it replaces. Offsets copied from the source would
keep that margin in a blink, and the eye would not quite close. Fitted by least squares, as the positions
were, they make the posed mesh the best fit to the posed source.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from mien.arrays import Array
from mien.asset import Part
from mien.geometry.decimate import Matches
from mien.geometry.smooth import point_matrix

INERTIA = 0.02  # regularises the fit: the share of a vertex's weight that pulls it toward its copied offset


def refit_targets(source: Part, part: Part, matches: Matches, sites: Array, held: Array) -> Part:
    """Refit the offsets of `part` to those of `source`, at the pairs of points in `matches`.

    Vertices with the same `sites` number move together, and `held` vertices keep their offsets.
    """
    moving = [k for k, target in enumerate(part.targets) if "POSITION" in target and target["POSITION"].any()]
    if not moving or not len(matches.trust):
        return part
    _, firsts, sites = np.unique(sites, return_index=True, return_inverse=True)
    theirs = point_matrix(matches.source_corners, matches.source_weights, len(source.positions))
    ours = point_matrix(sites[matches.corners], matches.weights, len(firsts))
    pull = ours.T @ sparse.diags_array(matches.trust)
    normal, cross = pull @ ours, pull @ theirs
    inertia = (INERTIA + 1e12 * held[firsts]) * normal.diagonal() + 1e-9 * normal.diagonal().mean()
    solver = splu(sparse.csc_array(normal + sparse.diags_array(inertia)))
    targets = list(part.targets)
    for k in moving:
        given, wanted = part.targets[k]["POSITION"][firsts], source.targets[k]["POSITION"]
        offsets = given + solver.solve(cross @ wanted - normal @ given)
        offsets[held[firsts]] = given[held[firsts]]
        offsets[~given.any(axis=1)] = 0  # a target moves no vertex that it did not move before
        targets[k] = {**targets[k], "POSITION": offsets[sites].astype(np.float32)}
    return replace(part, targets=tuple(targets))
