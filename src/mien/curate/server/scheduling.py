"""Which heads a rater sees next."""

import logging

import numpy as np

from mien.arrays import Array
from mien.curate.acceptability.active_learning import most_telling
from mien.curate.server.heads import Heads
from mien.curate.server.rater_store import RaterStore
from mien.errors import InputError
from mien.web.server.store import Json

FIRST_AT_RANDOM = 20
BATCH = 3  # the last head of each of the expert's batches is drawn at random


class Scheduler:
    """Heads go by their place in the shuffled order, so the first one that is left is a random draw."""

    def __init__(self, heads: Heads, store: RaterStore, expert: str) -> None:
        self._heads, self._store, self._expert = heads, store, expert
        self._ids = list(heads.portraits)
        self._numbers = {head: number for number, head in enumerate(self._ids)}
        self._sound = np.ones(len(self._ids), bool)

    def batch(self, rater: int) -> list[Json]:
        """A few heads that the rater has not been dealt; none if there are no more."""
        expert = self._store.named(self._expert)
        rows = {expert: 0}
        trials = [trial for trial in self._store.fields("id", "chosen") if trial[2] in self._numbers]
        for who, *_ in trials:
            rows.setdefault(who, len(rows))
        ratings, dealt = np.full((len(rows), len(self._ids)), np.nan), np.zeros(len(self._ids), bool)
        reasons = {}
        for who, accept, head, chosen in trials:
            number = self._numbers[head]
            dealt[number] |= who == rater
            if accept is not None:
                ratings[rows[who], number] = accept
                if who == expert:
                    reasons[number] = chosen
        while len(left := np.flatnonzero(self._sound & ~dealt)):
            if rater == expert:
                picks = self._for_expert(ratings, left, int(dealt.sum()))
            else:
                order = np.lexsort((np.isfinite(ratings[:, left]).sum(0), np.isnan(ratings[0, left])))
                picks = [(number, reasons.get(number, "random")) for number in left[order[:BATCH]].tolist()]
            contents = [self._content(*pick) for pick in picks]
            if all(contents):
                return contents
        return []

    def _for_expert(self, ratings: Array, left: Array, dealt: int) -> list[tuple[int, str]]:
        """Up to and with the next third head. That is drawn first, so that the model has no say in it."""
        count, values = min(BATCH - dealt % BATCH, len(left)), self._heads.values
        if values is None or dealt < FIRST_AT_RANDOM or count == 1:
            return [(int(left[0]), "random")]
        telling = most_telling(values, ratings, left[1:], count - 1)
        return [*((int(number), "model") for number in telling), (int(left[0]), "random")]

    def _content(self, number: int, chosen: str) -> Json:
        """Empty for a head whose portrait cannot be shown, which is left out from then on."""
        try:
            return {
                "id": self._ids[number],
                "chosen": chosen,
                "digest": self._heads.digest(self._ids[number], decode=True),
            }
        except InputError as error:
            logging.getLogger("mien").warning("warning: left out %s", error)
            self._sound[number] = False
            return {}
