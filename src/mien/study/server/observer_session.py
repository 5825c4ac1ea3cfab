"""Leads each anonymous observer through a study's trials, in order and once."""

from collections.abc import Sequence

from mien.study.server.task import Study
from mien.web.server.store import Json, Store
from mien.web.server.trial_session import Refusal, TrialSession


class ObserverSession(TrialSession):
    """An observer is identified by a secret key that their page generates."""

    def __init__(self, study: Study, store: Store) -> None:
        super().__init__(store, study.choices, ahead=2)
        self._study = study

    def state(self, key: str, *, join: bool = False) -> Json | None:
        """Return an observer's state. An unknown key gives None, or with `join` a new observer."""
        with self._store.transaction():
            if (observer := self._store.observer(key)) is None:
                if not join:
                    return None
                observer = self._store.join(key)
                self._store.assign(observer, self._study.practice(observer), training=True)
            return self._state(observer)

    def _authorise(self, key: str, ticket: str) -> int:
        trial = self._store.trial(ticket)
        if trial is None or trial.observer != self._store.observer(key):
            raise Refusal(404, "You have no such trial.")
        if trial.answer is None and not self._is_current(trial.observer, ticket):
            raise Refusal(409, "An earlier trial has no answer yet.")
        return trial.observer

    def _next_batch(self, observer: int) -> Sequence[Json]:
        assigned = sum(not trial.training for trial in self._store.trials(observer))
        remaining = self._study.trials - assigned
        return self._study.batch(observer, assigned, self._store)[:remaining] if remaining > 0 else []

    def _describe(self, observer: int) -> Json:
        trials = self._store.trials(observer)
        training = sum(trial.training for trial in trials)
        trials = trials[: training + self._study.trials]  # the study may have been restarted with fewer trials
        answered = [trial for trial in trials if trial.answer is not None]
        waiting = [trial for trial in trials if trial.answer is None]
        return {
            "observer": observer,
            "done": len(answered),
            "training": training,
            "trials": self._study.trials,
            "milliseconds": sum(trial.milliseconds or 0 for trial in answered),
            "next": [{"ticket": trial.ticket, **self._study.view(trial.content)} for trial in waiting[: self._ahead]],
        }
