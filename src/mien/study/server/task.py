"""A study as the server sees it: its settings, its page, its trials and its media."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mien.errors import InputError
from mien.io.files import PathLike
from mien.io.tables import encode_csv
from mien.study.server.answers import table_of
from mien.study.server.exclusions import excluded_pairs
from mien.study.server.results import jod_table, rating_table
from mien.study.server.scenes import Scene
from mien.study.server.schedule import Pairs, Ratings
from mien.web.reports.pages import render_page
from mien.web.server.site import Medium, Words
from mien.web.server.store import Json, Store

MAX_TRIALS = 100_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options that shape a study, as `serving` describes them."""

    task: str
    trials: int | None
    training: int
    instructions: str | None
    question: str | None
    exclude: PathLike | None
    sampler: str
    seed: int

    def __post_init__(self) -> None:
        for wrong, message in (
            (self.task not in ("pairs", "rating"), f"there is no task {self.task!r}; use pairs or rating"),
            (self.sampler not in ("active", "random"), f"there is no sampler {self.sampler!r}; use active or random"),
            (self.trials is not None and not 1 <= self.trials <= MAX_TRIALS, "--trials must be from 1 to 100,000"),
            (not 0 <= self.training <= 1000, "--training must be from 0 to 1,000"),
            (self.seed < 0, "--seed must not be negative"),
            (self.exclude and self.task == "rating", "--exclude lists pairs, and the rating task shows none"),
        ):
            if wrong:
                raise InputError(message)


class Study:
    words = Words()
    scripts = Path(__file__).parent

    def __init__(self, scenes: Sequence[Scene], settings: Settings) -> None:
        self._scenes, self._settings = scenes, settings
        self._numbers = {scene.name: number for number, scene in enumerate(scenes)}
        self._conditions = {(scene.name, c.name): c for scene in scenes for c in scene.conditions}
        self._schedule = (
            Pairs(scenes, excluded_pairs(scenes, settings.exclude), active=settings.sampler == "active")
            if settings.task == "pairs"
            else Ratings(scenes)
        )
        self.trials, self.choices = settings.trials or self._schedule.usual_length, self._schedule.choices

    def summary(self) -> str:
        scenes = ", ".join(f"{scene.name} ({len(scene.conditions):,} {scene.kind}s)" for scene in self._scenes)
        return f"Scenes: {scenes}. Trials for each observer: {self.trials:,}."

    def design(self) -> Json:
        """Return everything that must stay the same for old and new answers to be pooled."""
        digests = {"/".join(key): condition.digest for key, condition in self._conditions.items()}
        return {"task": self._settings.task, "labels": list(self._scenes[0].conditions[0].labels), "digests": digests}

    def page(self) -> bytes:
        settings = self._settings
        return render_page(
            "study/server/study.html",
            rating=settings.task == "rating",
            paragraphs=re.split(r"\n\s*\n", settings.instructions.strip()) if settings.instructions else None,
            question=settings.question,
            references=all(scene.reference for scene in self._scenes),
            models=any(scene.kind == "model" for scene in self._scenes),
            trials=self.trials,
            training=settings.training,
        )

    def practice(self, observer: int) -> list[Json]:
        """Return the contents of a new observer's training trials."""
        random = np.random.default_rng([self._settings.seed, observer, 0])
        contents = list[Json]()
        while len(contents) < self._settings.training:
            contents += self._schedule.practice(random)
        return contents[: self._settings.training]

    def batch(self, observer: int, assigned: int, store: Store) -> list[Json]:
        """Return the contents of one or more trials to follow those that are already `assigned`."""
        random = np.random.default_rng([self._settings.seed, observer, 1 + assigned])
        return self._schedule.batch(store.answered(), random)

    def view(self, content: Json) -> Json:
        """Return what the page may know of a trial, which does not include its conditions."""
        number = self._numbers[content["scene"]]
        scene = self._scenes[number]
        common = number if scene.reference else None
        return {
            "kind": scene.kind,
            "slots": len(content["shown"]),
            "common": common,
            "turn": content["turn"],
        } | scene.stage

    def medium(self, content: Json, slot: int) -> Medium | None:
        if not 0 <= slot < len(content["shown"]):
            return None
        cells = content["shown"][slot ^ content["swapped"]]
        return self._conditions[content["scene"], cells["condition"]].sides[cells["side"]]()

    def common(self, number: int) -> Medium | None:
        reference = self._scenes[number].reference if 0 <= number < len(self._scenes) else None
        return reference() if reference else None

    def results(self, store: Store) -> Json:
        return (jod_table if self._settings.task == "pairs" else rating_table)(table_of(store)[1])

    def csv(self, store: Store) -> bytes:
        return encode_csv(*table_of(store))
