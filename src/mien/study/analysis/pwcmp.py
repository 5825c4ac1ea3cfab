"""Scores under pwcmp's prior (Pérez-Ortiz and Mantiuk 2017), which favours the gaps that the other pairs show."""

import numpy as np

from mien.arrays import Array
from mien.study.analysis.pairs import Pairs, log_chance, minimise

SPACING = 0.008  # probits between the grid's nodes in a rough fit; a finer grid is slower and more exact


def fit(pairs: Pairs, start: Array, *, rough: bool = False) -> Array:
    """Return the (N,) scores in probits.

    Each pair's prior depends only on the gap between its scores. `rough` interpolates the prior on a grid of gaps,
    which is several times faster, and changes the scores by about 1e-5.
    """
    apart = pairs.first != pairs.second
    forms, shares = _forms(pairs, apart)
    spacing = SPACING * min(1, 8 / np.sqrt(forms.sum(axis=0).max()))

    def objective(scores: Array) -> tuple[float, Array, Array]:
        cost, gradient, curvatures = pairs.loss(scores)
        gaps = pairs.gaps(scores)
        places, weights = np.abs(gaps), np.where(apart, 1, 0.5)  # a pair counts in both orders, and a cell once
        if rough and (nodes := int(places.max() / spacing) + 2) < len(places):
            below, part = (places / spacing).astype(int), places / spacing % 1
            weights = np.bincount(below, weights * (1 - part), nodes) + np.bincount(below + 1, weights * part, nodes)
            prior, slopes = _prior(np.arange(nodes) * spacing, weights, forms, shares)
            slopes = slopes[below] * (1 - part) + slopes[below + 1] * part
        else:
            prior, slopes = _prior(places, weights, forms, shares)
        # The prior counts each ordered pair, so the likelihood is doubled beside it.
        return cost + prior / 2, gradient + pairs.net(slopes * np.sign(gaps)) / 2, curvatures

    return minimise(pairs, objective, start, ridge=0, tolerance=3e-5 if rough else 5e-7)[0]


def _forms(pairs: Pairs, apart: Array) -> tuple[Array, Array]:
    """Return the (2, G) distinct counts of wins and losses among ordered pairs, and how many pairs have each.

    In a unanimous pair, one answer is first moved to the other side.
    """
    wins = np.r_[pairs.wins[apart], pairs.losses[apart], pairs.wins[~apart]]
    totals = wins + np.r_[pairs.losses[apart], pairs.wins[apart], pairs.wins[~apart]]
    wins = np.where(wins == 0, 1, np.where(wins == totals, wins - 1, wins))
    base = totals.max() + 1
    keys, shares = np.unique(wins * base + totals - wins, return_counts=True)
    return np.stack(np.divmod(keys, base)), shares


def _prior(places: Array, weights: Array, forms: Array, shares: Array) -> tuple[float, Array]:
    """Return the prior's cost when `weights` pairs have each gap of ±`places`, and its slope for a pair at each gap."""
    (log_win, up, _), (log_loss, down, _) = log_chance(np.r_[places, -places]), log_chance(np.r_[-places, places])
    weights, chances = np.r_[weights, weights], np.c_[log_win, log_loss] @ forms
    chances -= chances.max(axis=0, where=weights[:, None] > 0, initial=-np.inf)
    np.exp(np.minimum(chances, 50, out=chances), out=chances)
    totals = weights @ chances
    inverse = 1 / (chances @ (shares / totals) + 0.1)
    # A gap affects its own pair's prior directly, and all other pairs' priors through the normalising totals.
    own, others = shares / totals, shares / totals**2 * ((weights * inverse) @ chances)
    sums = chances @ np.vstack([forms * own, forms * others]).T
    slopes = up * (sums[:, 2] - inverse * sums[:, 0]) - down * (sums[:, 3] - inverse * sums[:, 1])
    return float(weights @ np.log(inverse)), slopes[: len(places)] - slopes[len(places) :]
