"""Whether neutral faces look angry or sad, against a population, and why."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist

import numpy as np

from mien.arrays import Array
from mien.asset.formats.dispatch import READERS
from mien.errors import InputError, about, warn
from mien.expression.resting_face.measurement import Measurer, is_head
from mien.face.landmarks.landmark_file import read_landmarks
from mien.face.measures.resting import LONDON, MEASURES, Population, look_of
from mien.face.photo_fit.photos import ENDINGS
from mien.io.files import PathLike, as_paths, files_under
from mien.io.journal import Journal
from mien.io.tables.reading import read_table
from mien.runtime.batch import Row, file_rows

COLUMNS = ("file", "score", "percentile", "looks", "reason", *MEASURES, "note", "error")
NOTABLE = 0.5  # the deviation from which a proportion is given as a reason

Paths = PathLike | Iterable[PathLike]


@dataclass(frozen=True)
class Survey:
    rows: list[Row]
    population: Population
    measurer: Measurer

    @staticmethod
    def sentence(row: Row) -> str:
        looks = "neither angry nor sad" if row["looks"] == "neither" else row["looks"]
        note = f" Note: {row['note']}." if row["note"] else ""
        return f"{row['file']}: looks {looks} ({row['score']:+.2f}): {row['reason']}.{note}"

    def summary(self) -> str:
        counts = Counter(row["looks"] for row in self.rows)
        whose = "people of the London Set" if self.population is LONDON else "faces of your population"
        return (
            f"Scored {len(self.rows) - counts[None]:,} of {len(self.rows):,} against {self.population.size:,} {whose}: "
            f"{counts['angry']:,} angry-looking, {counts['sad']:,} sad-looking. This is appearance, not feeling."
        )


def resting(
    inputs: Paths, *, population: Paths | None = None, landmarks: PathLike | None = None, jobs: int = 1,
    scheduler: str | None = None,
) -> list[Row]:  # fmt: skip
    """A row of `COLUMNS` for each neutral photo and 3D head, named or under a folder. One that fails has its `error`.

    The `score` is in standard deviations of the population: negative looks angry, and positive sad. `population` is
    further inputs, or CSV files of such rows, in place of the London Set. `landmarks` serves a single 3D head.
    """
    return survey(inputs, population=population, landmarks=landmarks, jobs=jobs, scheduler=scheduler).rows


def survey(
    inputs: Paths, *, population: Paths | None = None, landmarks: PathLike | None = None, jobs: int = 1,
    scheduler: str | None = None, beside: Path | None = None, resume: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Survey:  # fmt: skip
    """As `resting`. Measures are journalled `beside` an output, and taken from there again with `resume`."""
    named, sources = as_paths(inputs), as_paths(() if population is None else population)
    files, tables = _files(named), [path for path in sources if path.suffix.lower() == ".csv"]
    others, tabled = _files([path for path in sources if path not in tables]), list(map(_tabled, tables))
    if landmarks is not None and (len(files) != 1 or not is_head(files[0]) or others):
        raise InputError("landmarks belong to one 3D head; give it alone, and any population as a CSV")
    with about(landmarks):
        measurer = Measurer(None if landmarks is None else read_landmarks(landmarks)[0])
    every, measured = list(dict.fromkeys([*files, *others])), dict[Path, Row]()
    journal = Journal(beside, measurer, resume=resume)
    for row in journal.rows(every, lambda left: file_rows(measurer, left, jobs=jobs, scheduler=scheduler)):
        measured[Path(row["file"])] = row
        progress(len(measured), len(every))
    textures = {Path(file) for row in measured.values() for file in row.get("linked", ())}
    files, others = ([f for f in own if f in named or f.resolve() not in textures] for own in (files, others))
    norm = LONDON if population is None else _population([measured[file] for file in others], tabled)
    return Survey([_scored(measured[file], norm) for file in files], norm, measurer)


def _files(paths: list[Path]) -> list[Path]:
    return files_under(paths, (*ENDINGS, *READERS))


def _tabled(path: Path) -> Array:
    with about(path):
        measures = read_table(path, having=MEASURES[:1]).matrix(MEASURES, missing=True)
        measures = measures[np.isfinite(measures[:, 0])]
        if not ((measures > 0) & (measures < 10)).all():
            raise InputError("its proportions are not those of faces; give a table from `expression resting`")
        return measures


def _population(rows: list[Row], tabled: list[Array]) -> Population:
    if failed := [row for row in rows if row["error"]]:
        warn(f"the population leaves out {len(failed):,} files, such as {failed[0]['file']}: {failed[0]['error']}")
    measures = np.reshape([[row[name] for name in MEASURES] for row in rows if not row["error"]], (-1, 2))
    return Population.of(np.vstack([measures, *tabled]))


def _scored(measured: Row, population: Population) -> Row:
    row = {name: measured.get(name) for name in COLUMNS}
    if row["error"]:
        return row
    measures = np.array([row[name] for name in MEASURES])
    score = round(float(population.score(measures)), 2) + 0.0
    looks = look_of(score)
    percentile = round(100 * NormalDist().cdf(score))
    return row | {"score": score, "percentile": percentile, "looks": looks, "reason": _reason(measures, population)}


def _reason(measures: Array, population: Population) -> str:
    """The proportions that stand out, the stronger first."""
    deviations, shares = population.deviations(measures), measures / population.mean - 1
    wordings = (
        (
            "the brows are {:.0%} closer to the mouth than usual",
            "the brows are {:.0%} farther from the mouth than usual",
        ),
        ("the face is {:.0%} shorter for its width than usual", "the face is {:.0%} longer for its width than usual"),
    )
    notable = [k for k in np.argsort(-np.abs(deviations)) if abs(deviations[k]) >= NOTABLE]
    clauses = [wordings[k][int(shares[k] > 0)].format(abs(shares[k])) for k in notable]
    return (", and " if deviations.prod() > 0 else ", but ").join(clauses) or "both proportions are near the usual"
