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
from mien.errors import InputError, MienError
from mien.expression.action_units import UNITS, column
from mien.expression.categories import CATEGORIES, category_chances, not_face_chances
from mien.expression.reading import network
from mien.expression.reading.custom_model import Custom, load_custom
from mien.expression.reading.sources import Seen, frames_of, is_video, sight_of
from mien.face.landmarks.detection import LandmarksLike
from mien.face.photo_fit.photos import ENDINGS
from mien.io.files import PathLike, files_under
from mien.io.journal import Journal
from mien.io.video import ENDINGS as VIDEOS
from mien.runtime.batch import Row, file_rows

BLOCK = 300  # frames that are read together, and may look ahead for a baseline
CALMEST = 30  # frames that make a video's baseline
CALM = 0.8  # the most that a frame's units may add up to, in chances, to be one of them
READABLE = tuple(unit for unit in UNITS if unit not in network.UNREADABLE)

Source = PathLike | Array | Asset


@dataclass(frozen=True, eq=False)
class Reader:
    baseline: Array | None = None  # (2, F)
    custom: Custom | None = None
    landmarks: LandmarksLike = None

    @classmethod
    def of(cls, baseline: Source | None, model: PathLike | None, landmarks: LandmarksLike) -> "Reader":
        if baseline is not None and model is not None:
            raise InputError("a model of your own is trained without baselines; leave out one of the two")
        still = None if baseline is None else sight_of(_plain(baseline), landmarks).features.mean(axis=0)
        return cls(still, None if model is None else load_custom(model), landmarks)

    @property
    def columns(self) -> tuple[str, ...]:
        units = self.custom.units if self.custom and self.custom.units else READABLE
        return "file", "frame", *map(column, units), "category", "not_face", "error", "chance", "runners_up", "seconds"

    def __call__(self, source: Path | Array | Asset) -> Row:
        """A photo's or a head's row."""
        sight = sight_of(source, self.landmarks)
        rest = self.baseline if self.baseline is not None or sight.rest is None else sight.rest
        units = network.stated(sight.units) if sight.units else network.classify(sight.features, rest)
        return self._described(sight.features, units, together=True)[0] | {"frame": 0}

    def _classified(self, features: Array, found: network.Units) -> tuple[network.Units, Array | None]:
        """The user's model takes over the units, and gives its own categories' chances, if it has any."""
        if self.custom is None:
            return found, None
        units, shares = self.custom.classify(features)
        own = network.Units(self.custom.units, units, units)
        return own if self.custom.units else found, shares if self.custom.categories else None

    def _described(self, features: Array, found: network.Units, *, together: bool = False) -> list[Row]:
        """A row for each picture, or one for all `together`."""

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
        """Without a given baseline, it is the mean of the calmest frames so far, if any is calm."""
        calmest: list[tuple[float, Array]] = []
        for block, failure in _blocks(frames_of(path)):
            faces = [seen.features for seen in block if seen.features is not None]
            if faces and self.baseline is None:
                activity = network.classify(np.array(faces)).chances.sum(axis=1).tolist()
                calm = [pair for pair in zip(activity, faces, strict=True) if pair[0] < CALM]
                calmest = sorted(calmest + calm, key=lambda pair: pair[0])[:CALMEST]
            baseline = np.mean([features for _, features in calmest], axis=0) if calmest else self.baseline
            rows = iter(
                self._described(stacked := np.array(faces), network.classify(stacked, baseline)) if faces else ()
            )
            for seen in block:
                own = {"frame": seen.frame, "seconds": round(seen.seconds, 3), "error": seen.error}
                yield own | ({} if seen.features is None else next(rows))
            if failure:
                yield {"error": str(failure).removeprefix(f"{path}: ")}

    def rows(
        self, files: list[Path], *, jobs: int = 1, scheduler: str | None = None, journal: Journal | None = None
    ) -> Iterator[Row]:
        """Photos and heads, and then videos.

        A file that fails has a row with an `error` and no `frame`, after any frames that were read.
        """
        blank: Row = dict.fromkeys(self.columns) | {"error": ""}
        stills, work = [f for f in files if not is_video(f)], partial(file_rows, self, jobs=jobs, scheduler=scheduler)
        yield from (blank | row for row in (journal.rows(stills, work) if journal else work(stills)))
        yield from (blank | row | {"file": str(file)} for file in filter(is_video, files) for row in self._video(file))


def _blocks(frames: Iterator[Seen]) -> Iterator[tuple[list[Seen], MienError | None]]:
    block: list[Seen] = []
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
    inputs: Source | Iterable[PathLike], *, baseline: Source | None = None, model: PathLike | None = None,
    landmarks: LandmarksLike = None, jobs: int = 1, scheduler: str | None = None,
) -> list[Row]:  # fmt: skip
    """A row for each photo, 3D head and frame of video, named or under a folder; or one for an image array or an Asset.

    A unit is present from 0.5 up. `baseline` is the same person's neutral face, and `model` a file from `train`.
    """
    reader = Reader.of(baseline, model, landmarks)
    if isinstance(inputs, np.ndarray | Asset):
        return [dict.fromkeys(reader.columns) | {"file": "", "error": ""} | reader(inputs)]
    return list(reader.rows(input_files(inputs), jobs=jobs, scheduler=scheduler))
