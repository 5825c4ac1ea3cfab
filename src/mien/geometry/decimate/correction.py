"""Corrects a problem's weights from the errors that a trial result turned out to have.

Where error falls as a power of the density of triangles, the total is least when every triangle carries as much
as every other. So weights rise where a triangle carries more than the mean, and fall where it carries less.
"""

import numpy as np

from mien.arrays import Array
from mien.geometry.adjacency import components
from mien.geometry.decimate.mesh import Mesh
from mien.geometry.measure import sum_at

GAIN = 0.8  # the power of a triangle's share of error by which weights change; under 1, as shares are noisy
STEP = 8  # the most that one trial changes a weight by
REDUCTION = 1.5  # a weight falls by at most this power of the number of vertices that merged there
LEAST_PART = 2  # triangles that a vanished part would need


def corrections(source: Mesh, trial: Mesh, became: Array, of_source: Array, of_trial: Array) -> Array:
    """A factor for each of the source's wedges, from the errors that those and the trial's are to blame for.

    `became` maps the source's wedges to the trial's, or to −1 in a part that has vanished.
    """
    sites, count, alive = trial.site[trial.triangles], len(trial.positions), became >= 0
    vanished = components(source.triangles[~alive[source.triangles].any(axis=1)], len(alive))
    homes = np.where(alive, trial.site[became], count + vanished)  # a site of the trial, or a vanished part
    blame = np.bincount(homes, of_source, count + len(alive))
    blame[:count] += np.bincount(trial.site, of_trial, count)
    if not blame.any():
        return np.ones(len(alive))
    merged = np.bincount(homes, 1 / np.bincount(source.site)[source.site], len(blame))
    corners = np.bincount(sites.ravel(), minlength=count)

    def smoothed(values: Array) -> Array:
        return sum_at(sites, values[sites].mean(axis=1), count) / corners

    shares = np.r_[smoothed(3 * blame[:count] / corners), blame[count:] / LEAST_PART] * len(sites) / blame.sum()
    # Where the trial kept the source's own triangles it has no error, which is no sign that they could go.
    least = np.maximum(np.r_[smoothed(merged[:count]), merged[count:]], 1) ** -REDUCTION
    return np.clip(shares**GAIN, np.maximum(least, 1 / STEP), STEP)[homes]
