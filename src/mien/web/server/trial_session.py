"""What every trial session does: it keeps a queue of trials for each person, and records their answers in order."""

from abc import ABC, abstractmethod
from collections.abc import Container, Sequence

from mien.web.server.store import Json, Store


class Refusal(Exception):
    """A request that cannot be granted, with its HTTP status."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class TrialSession(ABC):
    """Every request can be repeated safely, because an answer counts only for the first unanswered trial.

    `choices` are the valid answers. A page is told of `ahead` trials: the one to show, and those to preload.
    """

    def __init__(self, store: Store, choices: Container[int], ahead: int) -> None:
        self._store, self._choices, self._ahead = store, choices, ahead

    def answer(self, key: str, ticket: str, answer: int, milliseconds: int) -> Json:
        """Record an answer if `ticket` is the person's current trial. Return their state once it is on disk."""
        if answer not in self._choices:
            raise Refusal(422, "That is not one of the answers.")
        with self._store.transaction():
            observer = self._authorise(key, ticket)
            if self._is_current(observer, ticket):
                self._store.answer(ticket, answer, milliseconds)
            return self._state(observer)

    def _is_current(self, observer: int, ticket: str) -> bool:
        return any(trial.ticket == ticket for trial in self._store.waiting(observer)[:1])

    def _state(self, observer: int) -> Json:
        """Fill the queue and describe it. Trials are chosen as late as possible, to use the most answers."""
        while len(self._store.waiting(observer)) < self._ahead and (contents := self._next_batch(observer)):
            self._store.assign(observer, contents)
        return self._describe(observer)

    @abstractmethod
    def _authorise(self, key: str, ticket: str) -> int:
        """Return the number of the person who has this key. Raise `Refusal` if they may not send this ticket."""

    @abstractmethod
    def _next_batch(self, observer: int) -> Sequence[Json]:
        """Return the contents of a person's next trials, or none if there are no more."""

    @abstractmethod
    def _describe(self, observer: int) -> Json:
        """Return what the page needs to know: the person's progress and their next trials."""
