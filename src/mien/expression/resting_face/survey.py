"""Scores how angry or sad neutral faces look, by comparing their proportions with those of a population."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from statistics import NormalDist

import numpy as np

from mien.arrays import Array
from mien.asset.formats.dispatch import READERS
from mien.asset.formats.root import given_root
from mien.errors import InputError, about, warn
from mien.expression.resting_face.measurement import Measurer, is_head
from mien.face.landmarks.landmark_file import read_landmarks
from mien.face.measures.resting import LONDON, MEASURES, Population, look_of
from mien.face.photo_fit.photos import ENDINGS
from mien.io.files import PathLike, as_paths, files_under
from mien.io.outputs.journal import Journal
from mien.io.tables.reading import ENDINGS as TABLES
from mien.io.tables.reading import read_table
from mien.io.tables.streaming import FileRows
from mien.runtime.batch import Progress, Row, file_rows
from mien.web.reports.outputs import Outputs

COLUMNS = ("file", "score", "percentile", "looks", "reason", *MEASURES, "note", "error")
NOTABLE = 0.5  # a proportion is given as a reason if it is this many standard deviations from the mean

Paths = PathLike | Iterable[PathLike]


class RestingScores(FileRows):
    """What `resting` returns: a list with a row for each face, and the `population` that they are compared with."""

    def __init__(self, rows: list[Row], population: Population) -> None:
        counts = Counter(row["looks"] for row in rows)
        whose = "people of the London Set" if population is LONDON else "faces of your population"
        summary = (
            f"Scored {len(rows) - counts[None]:,} of {len(rows):,} against {population.size:,} {whose}: "
            f"{counts['angry']:,} angry-looking, {counts['sad']:,} sad-looking. This is appearance, not feeling."
        )
        super().__init__(rows, COLUMNS, {row["file"]: row["error"] for row in rows if row["error"]}, summary)
        self.population = population

    @staticmethod
    def sentence(row: Row) -> str:
        """A scored row in words."""
        looks = "neither angry nor sad" if row["looks"] == "neither" else row["looks"]
        note = f" Note: {row['note']}." if row["note"] else ""
        return f"{row['file']}: looks {looks} ({row['score']:+.2f}): {row['reason']}.{note}"


def resting(
    inputs: Paths, *, output: PathLike | None = None, population: Paths | None = None,
    landmarks: PathLike | None = None, report: PathLike | None = None, resume: bool = False, jobs: int = 1,
    scheduler: str | None = None, progress: Progress | None = None,
) -> RestingScores:  # fmt: skip
    """Score how angry or sad neutral faces look. This describes appearance, and not what anyone feels.

    Parameters
    ----------
    inputs : path or iterable of paths
        Neutral photos, 3D heads, or folders of them.
    output : path, optional
        A CSV file for the rows.
    population : path or iterable of paths, optional
        The faces to compare with: more inputs, or CSV files from this function. The default is the London Set.
    landmarks : path, optional
        A JSON file that says where the face is. The input must then be a single 3D head.
    report : path, optional
        An HTML page that shows the faces among the population.
    resume : bool, default False
        Reuse the measurements of unchanged files from an earlier run with the same `output`.
    jobs : int, default 1
        The number of processes.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    progress : callable, optional
        Is called with the number of files that are done, and their total.

    Returns
    -------
    RestingScores
        A list with a row for each face: `file`, `score`, `percentile`, `looks`, `reason`, `brow_to_mouth`,
        `height_to_width`, `note` and `error`. The score is in standard deviations of the population: negative looks
        angry, and positive looks sad. A face that cannot be measured raises nothing: its row has an `error`.

    Raises
    ------
    InputError
        If an option is invalid, a folder holds no faces, or the population is too small or cannot be read.
    OutputError
        If a file to write has the wrong ending, is an input, or cannot be written.
    """
    named = as_paths(inputs)
    sources = as_paths(() if population is None else population)
    outputs = Outputs(output, report=report, inputs=[*named, *sources, landmarks], resume=resume)
    files = _files(named)
    tables = [path for path in sources if path.suffix.lower() in TABLES]
    others = _files([path for path in sources if path not in tables])
    from_tables = list(map(_read_measures, tables))
    if landmarks is not None and (len(files) != 1 or not is_head(files[0]) or others):
        raise InputError("landmarks belong to one 3D head; give it alone, and any population as a CSV")
    with about(landmarks):
        measurer = Measurer(None if landmarks is None else read_landmarks(landmarks)[0])
    every = list(dict.fromkeys([*files, *others]))
    measured: dict[Path, Row] = {}
    with Journal(outputs.output, (measurer, given_root()), resume=resume) as journal:
        for row in journal.rows(every, lambda left: file_rows(measurer, left, jobs=jobs, scheduler=scheduler)):
            measured[Path(row["file"])] = row
            if progress:
                progress(len(measured), len(every))
        # An image that a head uses as a texture is not a photo to score, unless the user named it.
        textures = {Path(file) for row in measured.values() for file in row.get("linked", ())}
        files, others = ([f for f in own if f in named or f.resolve() not in textures] for own in (files, others))
        norm = LONDON if population is None else _population([measured[file] for file in others], from_tables)
        scores = RestingScores([_scored(measured[file], norm) for file in files], norm)
        outputs.table(COLUMNS, scores)
        if report:
            from mien.expression.resting_face.report import page

            outputs.report(lambda: page(scores, measurer))
        outputs.write()
    return scores


def _files(paths: list[Path]) -> list[Path]:
    return files_under(paths, (*ENDINGS, *READERS))


def _read_measures(path: Path) -> Array:
    with about(path):
        measures = read_table(path, having=MEASURES[:1]).matrix(MEASURES, missing=True)
        measures = measures[np.isfinite(measures[:, 0])]
        if not ((measures > 0) & (measures < 10)).all():
            raise InputError("its proportions are not those of faces; give a table from `expression resting`")
        return measures


def _population(rows: list[Row], from_tables: list[Array]) -> Population:
    if failed := [row for row in rows if row["error"]]:
        warn(f"the population leaves out {len(failed):,} files, such as {failed[0]['file']}: {failed[0]['error']}")
    measures = np.reshape([[row[name] for name in MEASURES] for row in rows if not row["error"]], (-1, 2))
    return Population.of(np.vstack([measures, *from_tables]))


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
    """The unusual proportions in words, with the more unusual one first."""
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
