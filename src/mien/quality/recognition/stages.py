"""Runs long work in stages, and keeps each finished stage in a journal, so that a later run can resume."""

import base64
import io
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from mien.arrays import Array
from mien.io.outputs.journal import Journal
from mien.io.stored import unzipped
from mien.runtime.batch import Outcome, Progress, run_batch

Item = TypeVar("Item")
Arrays = dict[str, Array]

_STAGES_TO_A_PROCESS = 6  # with fewer, starting the process costs more than it saves


@dataclass(frozen=True)
class Stages:
    journal: Journal
    jobs: int | None = 1  # None chooses the number from the cores and the amount of work
    scheduler: str | None = None
    progress: Progress | None = None

    def run(
        self, work: Callable[[Item], Any], items: Sequence[Item], stamp: Callable[[Item], str],
        intact: Callable[[Item], bool] = lambda _: True, finish: Callable[[Any], Arrays] = dict,
    ) -> list[Outcome[Arrays]]:  # fmt: skip
        """Each item's outcome, in order. A kept one is reused if its `stamp` is the same and it is `intact`.

        `finish` runs in this process, and turns what `work` returned into the arrays to keep.
        """
        stamps = list(map(stamp, items))
        done = {
            at: Outcome(unzipped(base64.b64decode(self.journal[stamps[at]]["arrays"])))
            for at, item in enumerate(items)
            if stamps[at] in self.journal and intact(item)
        }
        waiting = [at for at in range(len(items)) if at not in done]
        enough = max(1, min(os.cpu_count() or 1, len(waiting) // _STAGES_TO_A_PROCESS))
        jobs = enough if self.jobs is None else self.jobs
        for number, outcome in run_batch(work, [items[at] for at in waiting], jobs=jobs, scheduler=self.scheduler):
            at = waiting[number]
            if outcome.error:
                done[at], self.journal.keep = outcome, True
            else:
                arrays: dict[str, Any] = finish(outcome.value)
                done[at] = Outcome(arrays, warnings=outcome.warnings)
                np.savez(buffer := io.BytesIO(), **arrays)
                self.journal[stamps[at]] = {"arrays": base64.b64encode(buffer.getvalue()).decode()}
            if self.progress:
                self.progress(len(done), len(items))
        return [done[at] for at in range(len(items))]
