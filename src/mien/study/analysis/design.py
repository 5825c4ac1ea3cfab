"""A study's trials as arrays of indices, with their fit, which can be repeated on resampled observers."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mien.arrays import Array
from mien.errors import InputError
from mien.study.analysis import bayes, pwcmp
from mien.study.analysis.pairs import Pairs, check_condition_count
from mien.study.analysis.trials import Trials

METHODS = ("bayes", "pwcmp")


def natural_order(text: str) -> list[tuple[int, str]]:
    """A sort key under which r6 comes before r10."""
    return [(len(piece) if piece.isdecimal() else 0, piece) for piece in re.split(r"(\d+)", text)]


class Design:
    def __init__(self, trials: Trials, by: Sequence[str], method: str, *, merge: bool = True) -> None:
        if method not in METHODS:
            raise InputError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
        self.method = method
        self.values, self.winners, self.losers = trials.conditions(by, merge=merge)
        check_condition_count(len(self.values))
        self.labels = ["_".join(values) for values in self.values.tolist()]
        self.pairs, self.cells = Pairs.of(len(self.labels), self.winners, self.losers)
        # If the table names no observers, each trial counts as an observer of its own.
        self.observers, self.observer = np.unique(
            trials.columns.get("observer", np.arange(len(trials))), return_inverse=True
        )

    @cached_property
    def posterior(self) -> bayes.Posterior:
        return bayes.posterior(self.pairs)

    @cached_property
    def scores(self) -> Array:
        """(N,) probits, with a mean of zero."""
        if self.method == "bayes":
            return self.posterior.scores
        return pwcmp.fit(self.pairs, pwcmp.fit(self.pairs, np.zeros(self.pairs.count), rough=True))

    def weighted(self, weights: Array) -> Pairs:
        """Return the counts that would result if each observer had taken part `weights` times."""
        return self.pairs.recounted(self.cells, weights[self.observer])

    def refit(self, pairs: Pairs) -> Array:
        if self.method == "bayes":  # the prior is not learned again, as repeated observers would look like signal
            return bayes.mode(pairs, self.posterior.variance, self.scores, 2e-3).scores
        return pwcmp.fit(pairs, self.scores, rough=True)

    def check_connected(self, where: str = "") -> None:
        groups = self.pairs.groups()
        if groups.any():
            members = [
                sorted(np.array(self.labels)[groups == g].tolist(), key=natural_order) for g in np.unique(groups)
            ]
            lists = [", ".join(names[:8]) + f" and {len(names) - 8} more" * (len(names) > 8) for names in members]
            shown = "; ".join(f"({text})" for text in lists[:12]) + "; ..." * (len(lists) > 12)
            raise InputError(
                f"the design{where} is disconnected: no trial links these {len(lists)} groups: {shown}. "
                "Compare conditions across them, or scale each by itself"
            )
