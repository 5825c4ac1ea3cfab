"""Reads action units and categories from photos, videos and 3D heads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from os import PathLike as OsPathLike
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset import Asset
from mien.asset.formats.dispatch import READERS
from mien.asset.formats.root import given_root
from mien.errors import InputError, MienError
from mien.expression.action_units import UNITS, column
from mien.expression.categories import CATEGORIES, category_chances, not_face_chances
from mien.expression.reading import network
from mien.expression.reading.custom_model import CustomModel, load_custom
from mien.expression.reading.sources import FrameFeatures, face_features, frames_of, is_video
from mien.expression.reading.training import TrainedReader
from mien.face.landmarks.detection import LandmarksLike
from mien.face.photo_fit.photos import ENDINGS
from mien.io.files import PathLike, as_paths, files_under
from mien.io.outputs.journal import Journal
from mien.io.tables.streaming import FileRows, TableStream
from mien.io.video import ENDINGS as VIDEOS
from mien.runtime.batch import Progress, Row, file_rows
from mien.web.reports.outputs import Outputs

__all__ = ["FileRows", "read"]

# Frames are classified in blocks, and a frame's baseline may come from later in its block.
# Longer blocks find a neutral face sooner, and need more memory.
BLOCK = 300
BASELINE_FRAMES = 30  # a video's baseline is the mean of this many of its most neutral frames
MOST_ACTIVITY = 0.8  # a frame counts as neutral if the probabilities of its units add up to less than this
READABLE = tuple(unit for unit in UNITS if unit not in network.UNREADABLE)

Source = PathLike | Array | Asset
ModelLike = PathLike | TrainedReader | CustomModel


@dataclass(frozen=True, eq=False)
class Reader:
    """Reads faces. It holds every option that affects a row, so it also identifies the rows for `resume`."""

    baseline: Array | None = None  # (2, F) the features of the person's neutral face
    custom: CustomModel | None = None
    landmarks: LandmarksLike = None

    @classmethod
    def of(cls, baseline: Source | None, model: ModelLike | None, landmarks: LandmarksLike) -> "Reader":
        if baseline is not None and model is not None:
            raise InputError("a model of your own is trained without baselines; leave out one of the two")
        neutral = None if baseline is None else face_features(_plain(baseline), landmarks).features.mean(axis=0)
        if isinstance(model, TrainedReader):
            return cls(neutral, model.model, landmarks)
        return cls(neutral, load_custom(model) if isinstance(model, str | OsPathLike) else model, landmarks)

    @property
    def columns(self) -> tuple[str, ...]:
        units = self.custom.units if self.custom and self.custom.units else READABLE
        return "file", "frame", *map(column, units), "category", "not_face", "error", "chance", "runners_up", "seconds"

    def __call__(self, source: Path | Array | Asset) -> Row:
        """The row of one photo or 3D head."""
        face = face_features(source, self.landmarks)
        rest = self.baseline if self.baseline is not None or face.rest is None else face.rest
        units = network.stated(face.units) if face.units else network.classify(face.features, rest)
        return self._described(face.features, units, together=True)[0] | {"frame": 0}

    def _classified(self, features: Array, found: network.Units) -> tuple[network.Units, Array | None]:
        """The units, from the user's model if it has any; and the probabilities of its categories, or None."""
        if self.custom is None:
            return found, None
        units, shares = self.custom.classify(features)
        own = network.Units(self.custom.units, units, units)
        return own if self.custom.units else found, shares if self.custom.categories else None

    def _described(self, features: Array, found: network.Units, *, together: bool = False) -> list[Row]:
        """A row for each picture, or with `together` one row of their mean."""

        def pooled(each: Array) -> Array:
            return each.mean(axis=0, keepdims=True) if together else each

        (numbers, chances, values), own = self._classified(features, found)
        chances, values = pooled(chances), pooled(values)
        names = (self.custom and self.custom.categories) or tuple(CATEGORIES)
        shares = category_chances(numbers, chances) if own is None else pooled(own)
        rows, shown = [], set(self.columns)
        for units, share, negation in zip(values.tolist(), shares, not_face_chances(numbers, chances), strict=True):
            best, *others = np.argsort(-share, kind="stable")[:3]
            row: Row = {
                column(n): round(value, 3) for n, value in zip(numbers, units, strict=True) if column(n) in shown
            }
            row |= {"category": names[best], "chance": round(float(share[best]), 3)}
            row |= {"not_face": round(float(negation), 3)}
            rows.append(row | {"runners_up": "; ".join(f"{names[k]} {share[k]:.2f}" for k in others)})
        return rows

    def _video(self, path: Path) -> Iterator[Row]:
        """A row for each frame. If no baseline was given, the most neutral frames so far serve as one."""
        calmest: list[tuple[float, Array]] = []
        for block, failure in _blocks(frames_of(path)):
            faces = [seen.features for seen in block if seen.features is not None]
            if faces and self.baseline is None:
                activity = network.classify(np.array(faces)).chances.sum(axis=1).tolist()
                calm = [pair for pair in zip(activity, faces, strict=True) if pair[0] < MOST_ACTIVITY]
                calmest = sorted(calmest + calm, key=lambda pair: pair[0])[:BASELINE_FRAMES]
            baseline = np.mean([features for _, features in calmest], axis=0) if calmest else self.baseline
            stacked = np.array(faces)
            rows = iter(self._described(stacked, network.classify(stacked, baseline)) if faces else ())
            for seen in block:
                own = {"frame": seen.frame, "seconds": round(seen.seconds, 3), "error": seen.error}
                yield own | ({} if seen.features is None else next(rows))
            if failure:
                yield {"error": str(failure).removeprefix(f"{path}: ")}

    def rows(
        self, files: list[Path], *, jobs: int = 1, scheduler: str | None = None, journal: Journal | None = None
    ) -> Iterator[Row]:
        """The rows of the photos and heads, and then those of the videos.

        A file that fails has a row with an `error` and no `frame`, after any frames that were read.
        """
        blank: Row = dict.fromkeys(self.columns) | {"error": ""}
        stills = [file for file in files if not is_video(file)]
        work = partial(file_rows, self, jobs=jobs, scheduler=scheduler)
        yield from (blank | row for row in (journal.rows(stills, work) if journal else work(stills)))
        yield from (blank | row | {"file": str(file)} for file in filter(is_video, files) for row in self._video(file))


def _blocks(frames: Iterator[FrameFeatures]) -> Iterator[tuple[list[FrameFeatures], MienError | None]]:
    """Lists of up to `BLOCK` frames. The last one comes with the error that ended the video, if there was one."""
    block: list[FrameFeatures] = []
    try:
        for seen in frames:
            block.append(seen)
            if len(block) == BLOCK:
                yield block, None
                block = []
    except MienError as error:
        yield block, error
    else:
        yield block, None


def _plain(source: Source) -> Path | Array | Asset:
    return Path(source) if isinstance(source, str | OsPathLike) else source


def input_files(given: PathLike | Iterable[PathLike]) -> list[Path]:
    return sorted(files_under(given, (*ENDINGS, *VIDEOS, *READERS)), key=is_video)


def read(
    inputs: Source | Iterable[PathLike], *, output: PathLike | None = None, baseline: Source | None = None,
    model: ModelLike | None = None, landmarks: LandmarksLike = None, report: PathLike | None = None,
    resume: bool = False, keep_rows: bool = True, jobs: int = 1, scheduler: str | None = None,
    progress: Progress | None = None,
) -> FileRows:  # fmt: skip
    """Read action units and expression categories. They describe how a face looks, and not what anyone feels.

    Parameters
    ----------
    inputs : path, iterable of paths, array or Asset
        Photos, videos, 3D heads, or folders of them; or one (H, W, 3) uint8 RGB image, or one loaded head.
    output : path, optional
        A CSV file. Each row is written as soon as it is ready.
    baseline : path, array or Asset, optional
        The same person's neutral face. It cannot be combined with `model`.
    model : path, TrainedReader or CustomModel, optional
        A classifier from `train`, to use in place of the bundled one.
    landmarks : path or Face, optional
        Where the face is on a 3D head. By default it is searched for.
    report : path, optional
        An HTML page with the units on each face, and a timeline for each video. The inputs must be files.
    resume : bool, default False
        Reuse the rows of unchanged photos and heads from an earlier run with the same `output` and options.
        Videos are read again.
    keep_rows : bool, default True
        If false, the returned list is empty, and the rows are only in `output`. Use this for huge inputs.
    jobs : int, default 1
        The number of processes.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    progress : callable, optional
        Is called with the number of files that are done, and their total.

    Returns
    -------
    FileRows
        A list with a row for each photo, head and video frame: `file`, `frame`, a column such as `AU12` for each
        unit, `category`, `not_face`, `error`, `chance`, `runners_up` and `seconds`. Units go from 0 to 1, and are
        present from 0.5. A file that cannot be read raises nothing: its row has an `error`.

    Raises
    ------
    InputError
        If an option is invalid, a folder holds nothing to read, or the baseline or the model cannot be read.
    NoFaceError
        If the baseline, or an input that is an array or an Asset, shows no readable face.
    OutputError
        If a file to write has the wrong ending, is an input, or cannot be written.
    """
    given = inputs if isinstance(inputs, np.ndarray | Asset) else as_paths(inputs)
    paths = given if isinstance(given, list) else []
    if not isinstance(given, list) and (report or resume):
        raise InputError("report and resume work only on files; save the image or the head, and give its path")
    others = [path for path in (baseline, model, landmarks) if isinstance(path, str | OsPathLike)]
    outputs = Outputs(output, report=report, inputs=[*paths, *others], resume=resume)
    files = input_files(paths)
    reader = Reader.of(baseline, model, landmarks)
    journal = Journal(outputs.output, (reader, given_root()), resume=resume)
    if isinstance(given, list):
        rows = reader.rows(files, jobs=jobs, scheduler=scheduler, journal=journal)
    else:
        rows = iter([dict.fromkeys(reader.columns) | {"file": "", "error": ""} | reader(given)])
    if report:
        from mien.expression.reading.report import Report  # loads matplotlib

        page = Report(reader.columns)
    stream = TableStream(outputs.output, reader.columns, keep_rows=keep_rows)
    faces = 0
    with journal:
        for row in stream.write(rows, max(len(files), 1), progress):
            faces += not row["error"]
            if report:
                page.add(row)
    if not faces:
        stream.failures = dict.fromkeys(map(str, files), "no frame shows a face") | stream.failures
    outputs.report(lambda: page.page())
    outputs.write()
    return stream.result(f"Faces read: {faces:,}.")
