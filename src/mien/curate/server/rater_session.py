"""Leads named raters through pictures to accept or reject, for as long as they like, with undo."""

from collections.abc import Callable, Sequence

from mien.curate.server.rater_store import RaterStore, tidy_name
from mien.errors import InputError
from mien.web.server.store import Json
from mien.web.server.trial_session import Refusal

AHEAD = 3  # trials that a page is told of: the one to show and two to preload


class RaterSession:
    """Every request can be repeated: one whose ticket is out of date changes nothing, and gets the present state.

    `batch` gives a rater's next contents, and none when they have been dealt all.
    """

    def __init__(self, store: RaterStore, batch: Callable[[int], Sequence[Json]], expert: str) -> None:
        self._store, self._batch, self._expert = store, batch, expert

    def join(self, key: str, name: str) -> Json:
        try:
            name = tidy_name(name)
        except InputError as error:
            raise Refusal(422, f"{str(error).capitalize()}.") from error
        with self._store.transaction():
            rater = self._store.visitor(key) or self._store.admit(key, name)
            if rater != self._store.named(name):
                raise Refusal(409, "This key stands for another name.")
            self._store.respell(self._expert)
            return self._state(rater)

    def answer(self, key: str, ticket: str, answer: int, milliseconds: int) -> Json:
        """Keep an answer to the rater's present trial, and return the new state once that is on disk."""
        if answer not in (0, 1):
            raise Refusal(422, "That is not one of the answers.")
        with self._store.transaction():
            rater = self._rater(key)
            if ticket in [trial.ticket for trial in self._store.waiting(rater)[:1]]:
                self._store.answer(ticket, answer, milliseconds)
            return self._state(rater)

    def undo(self, key: str, ticket: str) -> Json:
        """Take back the rater's last answer, if it has this ticket."""
        with self._store.transaction():
            rater = self._rater(key)
            if (latest := self._store.latest(rater)) and latest.ticket == ticket:
                self._store.take_back(ticket)
            return self._state(rater)

    def _rater(self, key: str) -> int:
        if (rater := self._store.visitor(key)) is None:
            raise Refusal(401, "Give your name first.")
        return rater

    def _state(self, rater: int) -> Json:
        while len(self._store.waiting(rater)) < AHEAD and (contents := self._batch(rater)):
            self._store.deal(rater, contents)
        latest = self._store.latest(rater)
        return {
            "name": self._store.names()[rater],
            "expert": rater == self._store.named(self._expert),
            "done": self._store.count(rater),
            "last": {"ticket": latest.ticket, "answer": latest.answer} if latest else None,
            "next": [trial.ticket for trial in self._store.waiting(rater)[:AHEAD]],
        }
