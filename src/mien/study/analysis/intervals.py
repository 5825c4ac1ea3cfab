"""95% intervals of a design's scores, in probits."""

import numpy as np

from mien.arrays import Array
from mien.errors import warn
from mien.study.analysis.design import Design

Z = 1.959964  # the standard normal's 97.5% quantile
_REDRAWS = 10  # attempts for each sample, as pwcmp's method must reject a sample that disconnects the conditions


def intervals(design: Design, origin: Array, samples: int, random: np.random.Generator) -> Array:
    """(2, N) lower and upper limits of each score minus `origin @ scores`; NaN where there are none."""
    replicates = _replicates(design, samples, random)
    replicates -= (replicates @ origin)[:, None]
    if design.method == "pwcmp":
        none = np.full((2, len(origin)), np.nan)
        return np.quantile(replicates, [0.025, 0.975], axis=0, method="hazen") if len(replicates) else none
    # The posterior variance has two parts: sampling noise, and the bias from the prior's shrinkage. The bootstrap
    # measures only the first. Use its estimate of that part wherever it is larger than the model's.
    covariance = design.posterior.covariance
    relative = covariance - origin @ covariance
    whole = relative.diagonal() - relative @ origin
    if len(replicates) > 1:
        noise = replicates.var(axis=0, ddof=1) * len(design.observers) / (len(design.observers) - 1)
        whole = np.maximum(whole, noise + (relative**2).sum(axis=1) / design.posterior.variance)
    return design.scores - design.scores @ origin + np.array([[-Z], [Z]]) * np.sqrt(np.maximum(whole, 0))


def _replicates(design: Design, samples: int, random: np.random.Generator) -> Array:
    """(samples, N) scores of observers drawn with replacement."""
    count, found = len(design.observers), list[Array]()
    for _ in range(_REDRAWS * samples * (count > 1)):
        pairs = design.weighted(np.bincount(random.integers(count, size=count), minlength=count))
        if design.method == "bayes" or not pairs.groups().any():
            found.append(design.refit(pairs))
        if len(found) == samples:
            return np.array(found)
    if samples and design.method == "pwcmp":
        warn("there are too few observers to resample, so no intervals are given; --method bayes has them")
    return np.zeros((0, design.pairs.count))
