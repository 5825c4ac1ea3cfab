"""Corrects a problem's weights by the errors that were measured on a trial result.

If error falls as a power of the density of triangles, the total is least when every triangle has the same error. So
weights rise where a triangle has more error than the mean, and fall where it has less.
"""

import numpy as np

from mien.arrays import Array
from mien.geometry.adjacency import components
from mien.geometry.decimate.mesh import Mesh
from mien.geometry.measure import sum_at

# Weights change by this power of a triangle's error relative to the mean. It is under 1, as the errors are noisy.
GAIN = 0.8
STEP = 8  # the largest factor by which one trial changes a weight
REDUCTION = 1.5  # a weight falls by at most this power of the number of vertices that merged there
LEAST_PART = 2  # the triangles that it would take to keep a part that has vanished


def corrections(source: Mesh, trial: Mesh, became: Array, of_source: Array, of_trial: Array) -> Array:
    """A factor for each of the source's wedges, from the errors of the source's wedges and of the trial's.

    `became` maps the source's wedges to the trial's, or to −1 in a part that has vanished.
    """
    sites, count, alive = trial.site[trial.triangles], len(trial.positions), became >= 0
    vanished = components(source.triangles[~alive[source.triangles].any(axis=1)], len(alive))
    homes = np.where(alive, trial.site[became], count + vanished)  # a site of the trial, or a vanished part
    error = np.bincount(homes, of_source, count + len(alive))
    error[:count] += np.bincount(trial.site, of_trial, count)
    if not error.any():
        return np.ones(len(alive))
    merged = np.bincount(homes, 1 / np.bincount(source.site)[source.site], len(error))
    corners = np.bincount(sites.ravel(), minlength=count)

    def smoothed(values: Array) -> Array:
        return sum_at(sites, values[sites].mean(axis=1), count) / corners

    shares = np.r_[smoothed(3 * error[:count] / corners), error[count:] / LEAST_PART] * len(sites) / error.sum()
    # Where the trial kept the source's own triangles, it has no error. That does not show that they can be removed.
    least = np.maximum(np.r_[smoothed(merged[:count]), merged[count:]], 1) ** -REDUCTION
    return np.clip(shares**GAIN, np.maximum(least, 1 / STEP), STEP)[homes]
