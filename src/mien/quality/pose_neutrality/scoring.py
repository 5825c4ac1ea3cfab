"""Scores face photos for head pose and expression neutrality."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mien.errors import InputError
from mien.face.photo_fit.fit import CLEAR_TURN, fit_photo
from mien.face.photo_fit.photos import photo_files
from mien.io.files import PathLike, as_paths
from mien.io.outputs.journal import Journal
from mien.io.tables.streaming import FileRows, TableStream
from mien.quality.pose_neutrality import ofiq
from mien.quality.pose_neutrality.advice import Limits, advice
from mien.quality.pose_neutrality.neutrality import neutrality
from mien.quality.pose_neutrality.pose import PoseModel, iso_pose
from mien.quality.pose_neutrality.pose import pose_model as load_pose_model
from mien.runtime.batch import Progress, Row, file_rows
from mien.web.reports.outputs import Outputs

__all__ = ["FileRows", "score"]

COLUMNS = ("file", "yaw", "pitch", "roll", "pose_iso", "pose_lasso", "neutrality", "error", "faces", "advice")


@dataclass(frozen=True)
class Scorer:
    """Scores one photo. It holds every option that affects a row, so it also identifies the rows for `resume`."""

    pose_model: PoseModel
    limits: Limits

    @property
    def columns(self) -> tuple[str, ...]:
        return (*COLUMNS, "passed") if self.limits else COLUMNS

    def __call__(self, path: Path) -> Row:
        start = time.perf_counter()
        fit = fit_photo(path)
        row: Row = {name: round(getattr(fit, name), 2) + 0.0 for name in ("yaw", "pitch", "roll")}
        row["pose_iso"] = round(float(iso_pose(row["yaw"], row["pitch"])), 3)
        row["pose_lasso"] = round(float(self.pose_model.quality(row["yaw"], row["pitch"])), 3)
        row["neutrality"] = round(neutrality(fit.expression), 3) if fit.turn <= CLEAR_TURN else None
        notes = [
            advice(fit, row, self.limits),
            "(pose_lasso is extrapolated)" * (not self.pose_model.covers(fit.yaw, fit.pitch)),
        ]
        row |= {"faces": fit.faces, "advice": " ".join(notes).strip()}
        passed = {"passed": fit.faces == 1 and not self.limits.broken(row)} if self.limits else {}
        return row | passed | {"milliseconds": round(1000 * (time.perf_counter() - start))}

    def rows(self, files: list[Path], *, jobs: int, scheduler: str | None) -> Iterator[Row]:
        """A row for each file, in order. Only a few are in memory at a time."""
        blank: Row = dict.fromkeys(self.columns) | ({"passed": False} if self.limits else {})
        return (blank | row for row in file_rows(self, files, jobs=jobs, scheduler=scheduler))


def score(
    photos: PathLike | Iterable[PathLike], *, output: PathLike | None = None, format: str = "mien",
    pose_model: PathLike | PoseModel = "arcface", max_yaw: float | None = None, max_pitch: float | None = None,
    max_roll: float | None = None, min_neutrality: float | None = None, report: PathLike | None = None,
    resume: bool = False, keep_rows: bool = True, jobs: int = 1, scheduler: str | None = None,
    progress: Progress | None = None,
) -> FileRows:  # fmt: skip
    """Score face photos for head pose and expression neutrality, and give advice on each.

    Parameters
    ----------
    photos : path or iterable of paths
        Photos, or folders of them.
    output : path, optional
        A CSV file. Each row is written as soon as it is ready.
    format : {"mien", "ofiq"}, default "mien"
        The layout of `output`. "ofiq" writes the three angles as OFIQ does.
    pose_model : str, path or PoseModel, default "arcface"
        The model behind `pose_lasso`: "arcface", "magface", "curricularface", "cognitec", or one from `fit`.
    max_yaw, max_pitch, max_roll : float, optional
        The largest angles with which a photo passes, in degrees from 0 to 180.
    min_neutrality : float, optional
        The lowest neutrality with which a photo passes, from 0 to 100.
    report : path, optional
        An HTML page that shows the photos with the lowest scores.
    resume : bool, default False
        Reuse the rows of unchanged photos from an earlier run with the same `output` and options.
    keep_rows : bool, default True
        If false, the returned list is empty, and the rows are only in `output`. Use this for huge inputs.
    jobs : int, default 1
        The number of processes.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    progress : callable, optional
        Is called with the number of photos that are done, and their total.

    Returns
    -------
    FileRows
        A list with a row for each photo: `file`, `yaw`, `pitch` and `roll` in degrees, `pose_iso`, `pose_lasso`
        and `neutrality` from 0 to 100, `error`, `faces` and `advice`. If any limit is given, rows also have
        `passed`. A photo that cannot be scored raises nothing: its row has an `error` and no scores.

    Raises
    ------
    InputError
        If an option is invalid, or a folder holds no photos.
    OutputError
        If a file to write has the wrong ending, is an input, or cannot be written.
    """
    if format.lower() not in ("mien", "ofiq") or (format.lower() == "ofiq" and not output):
        raise InputError("--format must be mien or ofiq, and ofiq needs -o")
    photos = as_paths(photos)
    outputs = Outputs(output, report=report, inputs=photos, resume=resume)
    limits = Limits(max_yaw=max_yaw, max_pitch=max_pitch, max_roll=max_roll, min_neutrality=min_neutrality)
    scorer = Scorer(load_pose_model(pose_model), limits)
    files = photo_files(photos)
    stream = TableStream(outputs.output, scorer.columns, keep_rows=keep_rows)
    if format.lower() == "ofiq":
        stream.header, stream.line = ofiq.HEADER, ofiq.ofiq_line
    if report:
        from mien.quality.pose_neutrality.contact_sheet import ContactSheet  # loads the renderer

        sheet = ContactSheet()
    with Journal(outputs.output, scorer, resume=resume) as journal:
        rows = journal.rows(files, partial(scorer.rows, jobs=jobs, scheduler=scheduler))
        counts = Counter[str]()
        for row in stream.write(rows, len(files), progress):
            counts["scored"] += not row["error"]
            counts["passed"] += bool(row.get("passed"))
            if report:
                sheet.add(row)
    summary = f"Scored {counts['scored']:,} of {len(files):,} photos."
    if limits:
        summary += f" {counts['passed']:,} passed."
    outputs.report(lambda: sheet.page(summary))
    outputs.write()
    return stream.result(summary)
