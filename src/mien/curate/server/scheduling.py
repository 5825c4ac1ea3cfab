"""Which heads a rater sees next."""

import logging

import numpy as np

from mien.arrays import Array
from mien.curate.acceptability.active_learning import most_telling
from mien.curate.server.heads import Heads
from mien.curate.server.rater_store import RaterStore
from mien.errors import InputError
from mien.web.server.store import Json

FIRST_AT_RANDOM = 20  # the expert's first heads are random, so that the model has ratings to start from
BATCH = 3  # the last head of each of the expert's batches is drawn at random


class Scheduler:
    """Heads are numbered in their shuffled order, so the first remaining head is a random draw."""

    def __init__(self, heads: Heads, store: RaterStore, expert: str) -> None:
        self._heads, self._store, self._expert = heads, store, expert
        self._ids = list(heads.portraits)
        self._numbers = {head: number for number, head in enumerate(self._ids)}
        self._readable = np.ones(len(self._ids), bool)

    def batch(self, rater: int) -> list[Json]:
        """Return a few heads that have not been assigned to the rater, or none if there are no more."""
        expert = self._store.named(self._expert)
        rows = {expert: 0}
        trials = [trial for trial in self._store.fields("id", "chosen") if trial[2] in self._numbers]
        for who, *_ in trials:
            rows.setdefault(who, len(rows))
        ratings = np.full((len(rows), len(self._ids)), np.nan)
        assigned = np.zeros(len(self._ids), bool)
        reasons = {}
        for who, accept, head, chosen in trials:
            number = self._numbers[head]
            assigned[number] |= who == rater
            if accept is not None:
                ratings[rows[who], number] = accept
                if who == expert:
                    reasons[number] = chosen
        while len(left := np.flatnonzero(self._readable & ~assigned)):
            if rater == expert:
                picks = self._for_expert(ratings, left, int(assigned.sum()))
            else:
                # Prefer heads that the expert has rated, and among those the ones with the fewest ratings.
                order = np.lexsort((np.isfinite(ratings[:, left]).sum(0), np.isnan(ratings[0, left])))
                picks = [(number, reasons.get(number, "random")) for number in left[order[:BATCH]].tolist()]
            contents = [self._content(*pick) for pick in picks]
            if all(contents):
                return contents
        return []

    def _for_expert(self, ratings: Array, left: Array, assigned: int) -> list[tuple[int, str]]:
        """Choose heads up to and including the next random one, which is every third.

        The random head is reserved first, so the model cannot bias it.
        """
        count, values = min(BATCH - assigned % BATCH, len(left)), self._heads.values
        if values is None or assigned < FIRST_AT_RANDOM or count == 1:
            return [(int(left[0]), "random")]
        informative = most_telling(values, ratings, left[1:], count - 1)
        return [*((int(number), "model") for number in informative), (int(left[0]), "random")]

    def _content(self, number: int, chosen: str) -> Json:
        """Return a trial's content.

        It is empty if the portrait cannot be read, and that head is skipped from then on.
        """
        try:
            return {
                "id": self._ids[number],
                "chosen": chosen,
                "digest": self._heads.digest(self._ids[number], decode=True),
            }
        except InputError as error:
            logging.getLogger("mien").warning("warning: left out %s", error)
            self._readable[number] = False
            return {}
