"""Observers whose answers are unlikely under everyone else's scale (Pérez-Ortiz and Mantiuk 2017)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from mien.errors import InputError
from mien.runtime.blas import sized_threads
from mien.study.analysis.design import Design, natural_order
from mien.study.analysis.pairs import log_chance
from mien.study.analysis.trials import Trials

TESTS = ("mean", "sum", "none")
TUKEY_FENCE = 1.5  # an outlier lies this many interquartile ranges below the lower quartile
STANDARD_ERRORS = 3  # the `mean` test also requires this many standard errors below the median
FEWEST = 8  # observers for the `mean` test; quartiles of fewer are unreliable


@dataclass(frozen=True)
class Observer:
    """One observer's result in the outlier test. `score` is in interquartile ranges below the lower quartile."""

    observer: str
    trials: int
    log_likelihood: float
    score: float
    removed: bool


def screen_observers(trials: Trials, method: str, test: str) -> list[Observer]:
    """Score each observer by the log-likelihood of their answers under a fit to everyone else's.

    The `sum` test uses pwcmp's total, which falls with the number of trials. The `mean` test uses the mean per trial.
    """
    if test not in TESTS:
        raise InputError(f"there is no outlier test {test!r}; choose from {', '.join(TESTS)}")
    if test == "none" or len(np.unique(trials.columns.get("observer", ()))) < (FEWEST if test == "mean" else 3):
        return []
    design = Design(trials, trials.chosen(None), method, merge=False)
    counts = np.bincount(design.observer)
    likelihoods, noise = np.zeros((2, len(design.observers)))
    with sized_threads(design.pairs.count):
        for k, cells in enumerate(np.split(design.cells[np.argsort(design.observer)], np.cumsum(counts)[:-1])):
            own, others = design.pairs.split(cells)
            gaps, total = own.gaps(design.refit(others)), own.wins + own.losses
            won, lost = log_chance(gaps)[0], log_chance(-gaps)[0]
            terms, squares = own.wins * won + own.losses * lost, own.wins @ won**2 + own.losses @ lost**2
            noise[k] = np.sqrt(max(squares - terms.sum() ** 2 / counts[k], 0)) / counts[k]
            ways = gammaln(total + 1) - gammaln(own.wins + 1) - gammaln(own.losses + 1)
            published = np.maximum(terms + ways, np.log(1e-200))[own.first != own.second].sum()
            likelihoods[k] = published if test == "sum" else terms.sum() / counts[k]
    low, middle, high = np.quantile(likelihoods, [0.25, 0.5, 0.75], method="hazen")
    scores = np.maximum(low - likelihoods, 0) / max(high - low, 1e-9)
    # The quartile rule alone removes some honest observers by chance, above all in short sessions.
    removed = (
        (scores > TUKEY_FENCE)
        & (high - low > 1e-9)
        & ((test == "sum") | (middle - likelihoods > STANDARD_ERRORS * noise))
    )
    columns = design.observers, counts, likelihoods, scores, removed
    found = [Observer(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]
    return sorted(found, key=lambda observer: natural_order(observer.observer))
