"""Runs long work in stages, and saves each finished stage, so that a later run can resume."""

import hashlib
import io
import os
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from mien.arrays import Array
from mien.io.outputs.writing import write_files
from mien.runtime.batch import Outcome, Progress, run_batch

Item = TypeVar("Item")
Arrays = dict[str, Array]

VERSION = 1
_STAGES_TO_A_PROCESS = 6  # with fewer, starting the process costs more than it saves


@dataclass(frozen=True)
class Stages:
    folder: Path | None = None  # where finished stages are saved
    resume: bool = False
    jobs: int | None = 1  # None chooses the number from the cores and the amount of work
    scheduler: str | None = None
    progress: Progress | None = None

    def run(
        self, work: Callable[[Item], Arrays], items: Sequence[Item], recipe: Callable[[Item], str],
        intact: Callable[[Item], bool] = lambda _: True,
    ) -> list[Outcome[Arrays]]:  # fmt: skip
        """Each item's outcome, in order. A saved one is reused if its `recipe` is the same and it is `intact`."""
        start = f"{VERSION} {version('mien')} "
        stamps = [hashlib.sha256((start + recipe(item)).encode(errors="replace")).hexdigest() for item in items]
        done: dict[int, Outcome[Arrays]] = {}
        for at, item in enumerate(items if self.resume else ()):
            if (stored := self._stored(at, stamps[at])) is not None and intact(item):
                done[at] = Outcome(stored)
        waiting = [at for at in range(len(items)) if at not in done]
        enough = max(1, min(os.cpu_count() or 1, len(waiting) // _STAGES_TO_A_PROCESS))
        jobs = enough if self.jobs is None else self.jobs
        for number, outcome in run_batch(work, [items[at] for at in waiting], jobs=jobs, scheduler=self.scheduler):
            at = waiting[number]
            done[at] = outcome
            if self.folder and outcome.value is not None:
                arrays: dict[str, Any] = {"stamp": stamps[at], **outcome.value}
                np.savez(buffer := io.BytesIO(), **arrays)
                write_files({self.folder / f"{at}.npz": buffer.getvalue()})
            if self.progress:
                self.progress(len(done), len(items))
        return [done[at] for at in range(len(items))]

    def clear(self) -> None:
        """Remove the stages, and their folder if it holds nothing else."""
        if self.folder and self.folder.is_dir():
            for file in self.folder.glob("*.npz"):
                if file.stem.isdecimal():
                    file.unlink()
            if not any(self.folder.iterdir()):
                self.folder.rmdir()

    def _stored(self, number: int, stamp: str) -> Arrays | None:
        if self.folder is None:
            return None
        try:
            with (self.folder / f"{number}.npz").open("rb") as file, np.load(file) as stored:
                return {name: stored[name] for name in stored if name != "stamp"} if stored["stamp"] == stamp else None
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
            return None
