"""Leads named raters through pictures to accept or reject, for as long as they like, with undo."""

from collections.abc import Callable, Sequence

from mien.curate.server.rater_store import RaterStore, tidy_name
from mien.errors import InputError
from mien.web.server.store import Json
from mien.web.server.trial_session import Refusal, TrialSession


class RaterSession(TrialSession):
    """A request with an out-of-date ticket changes nothing, and gets the current state.

    `batch` returns the contents of a rater's next trials, or none when every head has been assigned to them.
    """

    def __init__(self, store: RaterStore, batch: Callable[[int], Sequence[Json]], expert: str) -> None:
        super().__init__(store, choices=(0, 1), ahead=3)
        self._store: RaterStore = store
        self._batch, self._expert = batch, expert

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

    def undo(self, key: str, ticket: str) -> Json:
        """Take back the rater's last answer, if it has this ticket."""
        with self._store.transaction():
            rater = self._authorise(key, ticket)
            if (latest := self._store.latest(rater)) and latest.ticket == ticket:
                self._store.take_back(ticket)
            return self._state(rater)

    def _authorise(self, key: str, ticket: str) -> int:
        if (rater := self._store.visitor(key)) is None:
            raise Refusal(401, "Give your name first.")
        return rater

    def _next_batch(self, rater: int) -> Sequence[Json]:
        return self._batch(rater)

    def _describe(self, rater: int) -> Json:
        latest = self._store.latest(rater)
        return {
            "name": self._store.names()[rater],
            "expert": rater == self._store.named(self._expert),
            "done": self._store.count(rater),
            "last": {"ticket": latest.ticket, "answer": latest.answer} if latest else None,
            "next": [trial.ticket for trial in self._store.waiting(rater)[: self._ahead]],
        }
