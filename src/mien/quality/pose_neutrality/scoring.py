"""Scores photos for pose and neutrality."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from mien.face.photo_fit.fit import CLEAR_TURN, fit_photo
from mien.face.photo_fit.photos import photo_files
from mien.io.files import PathLike
from mien.quality.pose_neutrality.advice import Limits, advice
from mien.quality.pose_neutrality.neutrality import neutrality
from mien.quality.pose_neutrality.pose import PoseModel, iso_pose
from mien.quality.pose_neutrality.pose import pose_model as load_pose_model
from mien.runtime.batch import Row, file_rows

COLUMNS = ("file", "yaw", "pitch", "roll", "pose_iso", "pose_lasso", "neutrality", "error", "faces", "advice")


@dataclass(frozen=True)
class Scorer:
    pose_model: PoseModel
    limits: Limits

    @property
    def columns(self) -> tuple[str, ...]:
        return (*COLUMNS, "passed") if self.limits else COLUMNS

    def __call__(self, path: Path) -> Row:
        start, fit = time.perf_counter(), fit_photo(path)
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
        """One for each file, in order, with only a few in memory at a time."""
        blank: Row = dict.fromkeys(self.columns) | ({"passed": False} if self.limits else {})
        return (blank | row for row in file_rows(self, files, jobs=jobs, scheduler=scheduler))


def score(
    photos: PathLike | Iterable[PathLike], *, pose_model: PathLike = "arcface", jobs: int = 1,
    scheduler: str | None = None, **limits: float | None,
) -> list[Row]:  # fmt: skip
    """A row of `COLUMNS` for each photo, and each under each folder. One that fails has only its `error`.

    With any of `max_yaw`, `max_pitch`, `max_roll` and `min_neutrality`, rows also say whether they `passed`.
    """
    scorer = Scorer(load_pose_model(pose_model), Limits(**limits))
    rows = scorer.rows(photo_files(photos), jobs=jobs, scheduler=scheduler)
    return [{name: row[name] for name in scorer.columns} for row in rows]
