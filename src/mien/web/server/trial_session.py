"""Leads each observer through a task's trials, in order and once."""

from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from mien.web.server.store import Json, Store, Trial

AHEAD = 2  # trials that a page is told of: the one to show and the one to preload


class Medium(NamedTuple):
    content: bytes | Path
    media_type: str


class Words(NamedTuple):
    person: str = "observer"
    answer: str = "answer"
    trial: str = "trial"


class Site(Protocol):
    """What a server hands out. A trial's content stays on the server."""

    @property
    def words(self) -> Words:
        """What the owner's page calls things."""

    @property
    def scripts(self) -> Path:
        """The folder of its page's own scripts."""

    @property
    def trials(self) -> int:
        """For each observer, without training."""

    def page(self) -> bytes:
        """The observers' HTML."""

    def medium(self, content: Json, slot: int) -> Medium | None:
        """What stands in one place on the screen."""

    def common(self, number: int) -> Medium | None:
        """What many trials share and is no secret."""

    def results(self, store: Store) -> Json:
        """The owner's table: its `title`, `columns` and `rows`, and a `remark`."""

    def csv(self, store: Store) -> bytes:
        """All the answers."""


class Task(Site, Protocol):
    """What is asked. The page gets only `view` and the media."""

    @property
    def choices(self) -> Container[int]:
        """The possible answers."""

    def practice(self, observer: int) -> Sequence[Json]:
        """The contents of a new observer's training trials."""

    def batch(self, observer: int, dealt: int, store: Store) -> Sequence[Json]:
        """One or more contents to follow the `dealt` ones."""

    def view(self, content: Json) -> Json:
        """What the page may know of a trial."""


class Refusal(Exception):
    """A request that cannot be granted, with its HTTP status."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class TrialSession:
    """Observers go by a secret key that their page makes up, so that every request can be repeated."""

    def __init__(self, task: Task, store: Store) -> None:
        self._task, self._store = task, store

    def state(self, key: str, *, join: bool = False) -> Json | None:
        """Where an observer stands; None for a stranger, unless they `join`."""
        with self._store.transaction():
            if (observer := self._store.observer(key)) is None:
                if not join:
                    return None
                observer = self._store.join(key)
                self._store.deal(observer, self._task.practice(observer), training=True)
            return self._state(observer)

    def answer(self, key: str, ticket: str, answer: int, milliseconds: int) -> Json:
        """Keep an answer, unless the trial has one, and return the new state once that is on disk."""
        if answer not in self._task.choices:
            raise Refusal(422, "That is not one of the answers.")
        with self._store.transaction():
            trial = self._store.trial(ticket)
            if trial is None or trial.observer != self._store.observer(key):
                raise Refusal(404, "You have no such trial.")
            if trial.answer is None:
                if ticket != next(t.ticket for t in self._store.trials(trial.observer) if t.answer is None):
                    raise Refusal(409, "An earlier trial has no answer yet.")
                self._store.answer(ticket, answer, milliseconds)
            return self._state(trial.observer)

    def _state(self, observer: int) -> Json:
        trials = self._trials(observer)
        answered, waiting = [t for t in trials if t.answer is not None], [t for t in trials if t.answer is None]
        return {
            "observer": observer,
            "done": len(answered),
            "training": sum(trial.training for trial in trials),
            "trials": self._task.trials,
            "milliseconds": sum(trial.milliseconds or 0 for trial in answered),
            "next": [{"ticket": trial.ticket, **self._task.view(trial.content)} for trial in waiting[:AHEAD]],
        }

    def _trials(self, observer: int) -> list[Trial]:
        """An observer's trials. More are dealt as late as can be, to draw on the most answers."""
        while True:
            trials = self._store.trials(observer)
            training = sum(trial.training for trial in trials)
            dealt = len(trials) - training
            if dealt >= self._task.trials or sum(trial.answer is None for trial in trials) >= AHEAD:
                return trials[: training + self._task.trials]
            self._store.deal(observer, self._task.batch(observer, dealt, self._store)[: self._task.trials - dealt])
