"""From trials to a table of JODs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from mien.errors import InputError, warn
from mien.io.tables.cells import key_of
from mien.runtime.blas import sized_threads
from mien.study.analysis.design import Design, natural_order
from mien.study.analysis.intervals import intervals
from mien.study.analysis.outliers import Observer, screen_observers
from mien.study.analysis.pairs import JOD
from mien.study.analysis.trials import Trials, TrialsLike, read_trials

COLUMNS = ("condition", "jod", "jod_low", "jod_high")
MOST_SAMPLES = 100_000


@dataclass(frozen=True, eq=False)
class Scale:
    """The result of `scale`: a row of JODs for each condition, and what they were computed from."""

    rows: list[dict[str, Any]]  # their keys are `columns`; a higher JOD is better
    columns: tuple[str, ...]
    by: list[str]
    method: str
    observers: list[Observer]  # the outlier test's results; empty if it did not run
    trials: Trials  # those that were scaled

    @property
    def removed(self) -> list[str]:
        return [observer.observer for observer in self.observers if observer.removed]

    def describe(self) -> dict[str, Any]:
        counts = {"trials": len(self.trials), "observers": len(np.unique(self.trials.columns.get("observer", ())))}
        tested = list(map(asdict, self.observers))
        return {"method": self.method, **counts, "removed": self.removed, "results": self.rows, "outlier_test": tested}


def screened(trials: Trials, method: str, outliers: str) -> tuple[Trials, list[Observer]]:
    """Remove the outliers' trials, unless they are needed to connect the conditions. Also return the test's results."""
    observers = screen_observers(trials, method, outliers)
    if not (removed := [observer.observer for observer in observers if observer.removed]):
        return trials, observers
    kept = ~np.isin(trials.columns["observer"], removed)
    design = Design(trials, trials.chosen(None), method)
    if design.pairs.recounted(design.cells[kept]).groups().max() > design.pairs.groups().max():
        warn(f"the outliers {', '.join(removed)} are kept, as only their trials link some conditions to the rest")
        return trials, [replace(observer, removed=False) for observer in observers]
    return trials.only(kept), observers


def fit_scale(
    trials: TrialsLike, *, by: Sequence[str] | str | None = None, method: str = "bayes", outliers: str = "mean",
    bootstrap: int = 100, reference: str | None = None, per: str | None = None,
    columns: Mapping[str, str] | str | None = None, seed: int = 0,
) -> Scale:  # fmt: skip
    """Compute what `mien.study.scale` returns, without writing files."""
    if not 0 <= bootstrap <= MOST_SAMPLES:
        raise InputError(f"bootstrap is {bootstrap}; it must be from 0 to {MOST_SAMPLES:,}")
    given, random = read_trials(trials, columns), np.random.default_rng(abs(seed))
    factors, method, group = given.chosen(by), method.lower(), key_of(per) if per else None

    def designs(trials: Trials) -> dict[str, Design]:
        values = trials.column(per) if per else np.full(len(trials), "")
        names = sorted(np.unique(values).tolist(), key=natural_order)
        found = {name: Design(trials.only(values == name), factors, method) for name in names}
        for name, design in found.items():
            design.check_connected(f" of {group} {name}" if per else "")
            _origin(design, reference)
        return found

    found = designs(given)  # done first, so that a fault in the design is reported before the slow outlier test
    kept, observers = screened(given, method, outliers.lower())
    rows = [
        ({group: name} if group else {}) | row
        for name, design in (found if kept is given else designs(kept)).items()
        for row in _rows(design, reference, bootstrap, random)
    ]
    return Scale(rows, (group, *COLUMNS) if group else COLUMNS, factors, method, observers, kept)


def _origin(design: Design, reference: str | None) -> np.ndarray:
    """(N,) the weights whose dot product with the scores counts as zero.

    The name `ref` also matches FaceMap's `ref_ref` and `0_ref`.
    """
    found = np.array([reference in (None, label) for label in design.labels])
    if not found.any() and (found := (design.values == reference).any(axis=1)).sum() != 1:
        raise InputError(f"the reference {reference!r} is not one condition; they are named like {design.labels[0]!r}")
    return found / found.sum()


def _rows(design: Design, reference: str | None, samples: int, random: np.random.Generator) -> list[dict[str, Any]]:
    if design.method == "pwcmp" and design.pairs.groups(by_wins=True).any():
        warn("some conditions always win or always lose, and pwcmp's scale may run away; --method bayes is bounded")
    origin = _origin(design, reference)
    with sized_threads(len(origin)):
        table = JOD * np.vstack([design.scores - design.scores @ origin, intervals(design, origin, samples, random)])
    cells = [[None if np.isnan(value) else round(value, 6) + 0.0 for value in row] for row in table.T.tolist()]
    rows = [dict(zip(COLUMNS, (label, *row), strict=True)) for label, row in zip(design.labels, cells, strict=True)]
    return sorted(rows, key=lambda row: natural_order(str(row["condition"])))
