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
FENCE = 1.5  # interquartile ranges under the lower quartile
SURE = 3  # standard errors under the median
FEWEST = 8  # observers; the quartiles of fewer mean little


@dataclass(frozen=True)
class Observer:
    observer: str
    trials: int
    log_likelihood: float
    score: float
    removed: bool


def judge_observers(trials: Trials, method: str, test: str) -> list[Observer]:
    """`sum` is pwcmp's log-likelihood, which falls with the number of trials. `mean` is that of one trial."""
    if test not in TESTS:
        raise InputError(f"there is no outlier test {test!r}; choose from {', '.join(TESTS)}")
    if test == "none" or len(np.unique(trials.columns.get("observer", ()))) < (FEWEST if test == "mean" else 3):
        return []
    design = Design(trials, trials.chosen(None), method, merge=False)
    counts, (likelihoods, noise) = np.bincount(design.observer), np.zeros((2, len(design.observers)))
    with sized_threads(design.pairs.count):
        for k, cells in enumerate(np.split(design.cells[np.argsort(design.observer)], np.cumsum(counts)[:-1])):
            own, others = design.pairs.parted(cells)
            gaps, total = own.gaps(design.refit(others)), own.wins + own.losses
            won, lost = log_chance(gaps)[0], log_chance(-gaps)[0]
            terms, squares = own.wins * won + own.losses * lost, own.wins @ won**2 + own.losses @ lost**2
            noise[k] = np.sqrt(max(squares - terms.sum() ** 2 / counts[k], 0)) / counts[k]
            ways = gammaln(total + 1) - gammaln(own.wins + 1) - gammaln(own.losses + 1)
            published = np.maximum(terms + ways, np.log(1e-200))[own.first != own.second].sum()
            likelihoods[k] = published if test == "sum" else terms.sum() / counts[k]
    low, middle, high = np.quantile(likelihoods, [0.25, 0.5, 0.75], method="hazen")
    scores = np.maximum(low - likelihoods, 0) / max(high - low, 1e-9)
    # Quartiles alone remove some faithful observers by luck, most of all in short sessions.
    removed = (scores > FENCE) & (high - low > 1e-9) & ((test == "sum") | (middle - likelihoods > SURE * noise))
    columns = design.observers, counts, likelihoods, scores, removed
    found = [Observer(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]
    return sorted(found, key=lambda observer: natural_order(observer.observer))
