"""The pose-impact map: mated similarity and error rates in each cell of a grid of angles."""

from typing import Any

import numpy as np

from mien.arrays import Array

COLUMNS = ("yaw", "pitch", "pairs", "similarity", "eer", "fnmr")
FALSE_MATCH_RATE = 0.01  # at which the FNMR is taken
CELL = 15  # the side of a cell in degrees, if the angles do not already lie on a grid
_MOST_LEVELS = 25  # angles with more distinct values than this are not taken for a grid


def equal_error_rate(mated: Array, non_mated: Array) -> float:
    """The error rate at the threshold where false non-matches and false matches are equally frequent."""
    mated, non_mated = np.sort(mated), np.sort(non_mated)
    thresholds = np.r_[np.union1d(mated, non_mated), np.inf]
    missed = np.array(np.searchsorted(mated, thresholds)) / len(mated)
    accepted = 1 - np.searchsorted(non_mated, thresholds) / len(non_mated)
    after = int(np.argmax(missed >= accepted))  # never the first, where none is missed and all are accepted
    return float(np.interp(0, (missed - accepted)[after - 1 : after + 1], missed[after - 1 : after + 1]))


def impact_cells(angles: Array, similarity: Array, non_mated: Array) -> list[dict[str, Any]]:
    """A row for each cell that holds some of the (P, 2) yaws and pitches. The rates are None without `non_mated`."""
    centres = np.stack([_centres(values) for values in angles.T], axis=1)
    cells, numbers = np.unique(centres, axis=0, return_inverse=True)
    threshold = np.quantile(non_mated, 1 - FALSE_MATCH_RATE, method="higher") if len(non_mated) else None
    rows = []
    for number, (yaw, pitch) in enumerate(cells.tolist()):
        mated = similarity[numbers == number]
        rates: tuple[float | None, ...] = (None, None)
        if threshold is not None:
            rates = (equal_error_rate(mated, non_mated), float(np.mean(mated <= threshold)))
        rows.append(dict(zip(COLUMNS, (yaw, pitch, len(mated), float(mated.mean()), *rates), strict=True)))
    return rows


def _centres(angles: Array) -> Array:
    on_grid = len(np.unique(angles)) <= min(_MOST_LEVELS, len(angles) / 2)
    return (angles if on_grid else CELL * np.round(angles / CELL)) + 0.0  # no negative zero
