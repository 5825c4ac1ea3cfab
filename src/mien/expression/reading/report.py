"""The report of `expression read`: the units on each face, and a timeline for each video."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from mien.arrays import Array
from mien.errors import MienError
from mien.expression.action_units import UNITS, column, shapes_of
from mien.expression.reading.sources import face_features, is_video
from mien.face.model.bundled import head_model
from mien.face.photo_fit import regressor
from mien.face.photo_fit.networks import cut
from mien.geometry.measure import lengths
from mien.io.images import encode_image, to_bytes
from mien.runtime.batch import Row
from mien.web.reports.document import Section, document
from mien.web.reports.plots import encode_figure, new_figure

MOST_STILLS, MOST_VIDEOS, MOST_FAILURES = 120, 20, 500
COLUMNS = 1000  # the width of a timeline; the frames of a longer video are averaged
_SIDE = 320


class Timeline:
    """A video's units over time, in constant memory. Each column sums a run of frames, and the runs grow as needed."""

    def __init__(self, units: list[str]) -> None:
        self.units = units
        self.categories = Counter[str]()
        self._sums = np.zeros((COLUMNS, len(units) + 1))  # each unit's sum, and then the number of faces
        self._run = 1  # frames in a column
        self._frames = 0
        self._seconds = 0.0

    def add(self, row: Row) -> None:
        if self._frames == COLUMNS * self._run:
            self._sums = np.vstack([self._sums[::2] + self._sums[1::2], 0 * self._sums[::2]])
            self._run *= 2
        if not row["error"]:
            self._sums[self._frames // self._run] += [*(row[name] for name in self.units), 1]
        self.categories[row["category"] or "no face"] += 1
        self._frames += 1
        self._seconds = row["seconds"]

    def section(self, name: str) -> Section:
        sums = self._sums[: -(-self._frames // self._run)]
        figure, (axes,) = new_figure(11, 1.2 + 0.24 * len(self.units))
        means = sums[:, :-1] / np.where(sums[:, -1:] > 0, sums[:, -1:], np.nan)
        extent = 0, max(self._seconds, 0.01), len(self.units) - 0.5, -0.5
        figure.colorbar(
            axes.imshow(means.T, cmap="magma", vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="nearest")
        )
        axes.set_yticks(range(len(self.units)), list(map(_named, self.units)))
        axes.set_xlabel("seconds")
        axes.grid(False)
        shares = ", ".join(f"{name} {count / self._frames:.0%}" for name, count in self.categories.most_common(6))
        return Section(name, f"{self._frames:,} frames: {shares}.", figures=[encode_figure(figure, ".png")])


def _named(unit: str) -> str:
    return f"{unit} {UNITS.get(int(unit[2:]), ('',))[0]}".strip()


class Report:
    def __init__(self, columns: tuple[str, ...]) -> None:
        self._units = [name for name in columns if name.startswith("AU")]
        self._stills: list[Row] = []
        self._failures: list[Row] = []
        self._videos: dict[str, Timeline] = {}

    def add(self, row: Row) -> None:
        if row["frame"] is None:
            self._failures += [row][: MOST_FAILURES - len(self._failures)]
        elif not is_video(Path(row["file"])):
            self._stills += [row][: MOST_STILLS - len(self._stills)]
        elif row["file"] in self._videos or len(self._videos) < MOST_VIDEOS:
            (self._videos.get(row["file"]) or self._videos.setdefault(row["file"], Timeline(self._units))).add(row)

    def page(self) -> bytes:
        cards = [card for row in self._stills if (card := self._card(row))]
        sections = [
            Section("Faces", f"The first {MOST_STILLS} at most, with the units that are present.", gallery=cards)
        ] * bool(cards)
        sections += [timeline.section(name) for name, timeline in self._videos.items()]
        sections += [Section("Not read", rows=self._failures, columns=("file", "error"))] * bool(self._failures)
        return document("Expressions", "Labels describe how a face looks, and not what anyone feels.", sections)

    def _card(self, row: Row) -> tuple[bytes, str] | None:
        try:
            found = face_features(Path(row["file"])).fit.found
        except MienError:  # the file has changed since it was read, or its face cannot be found without landmarks
            return None
        picture = to_bytes(cut(found.image, found.crop, _SIDE))
        points = found.crop.inside(found.points, _SIDE)
        present = [name for name in self._units if row[name] >= 0.5]
        for k, unit in enumerate(unit for unit in UNITS if column(unit) in present):
            _mark(picture, points, unit, side=k % 2)
        lines = [Path(row["file"]).name, f"{row['category']} {row['chance']:.2f} ({row['runners_up']})"]
        lines += ['the "not face"'] * (row["not_face"] >= 0.5) + [f"{_named(name)} {row[name]:.2f}" for name in present]
        return encode_image(picture, "JPEG", quality=88), "\n".join(lines)


def _mark(picture: Array, points: Array, unit: int, side: int) -> None:
    """Draw arrows where the unit moves the bundled head most, and the unit's number beside one of them."""
    model = head_model()
    moves = model.dense["colour"].on(model.expression.blend(shapes_of({unit: 1})))[:, :2] * (1, -1)
    strongest = int(lengths(moves).argmax())
    for k, place in enumerate(
        sorted((strongest, int(regressor.weights()["mirror"][strongest])), key=lambda i: points[i, 0])
    ):
        start, end = (
            np.rint(points[place] + reach * moves[place] / (lengths(moves[place]) + 1e-9)).astype(int).tolist()
            for reach in (-4, 12)
        )
        for colour, width in (((0, 0, 0), 4), ((255, 220, 90), 2)):
            cv2.arrowedLine(picture, start, end, colour, width, cv2.LINE_AA, tipLength=0.4)
            if k == side:
                cv2.putText(
                    picture,
                    str(unit),
                    (end[0] + (6 if side else -28), end[1] + 4),
                    cv2.FONT_HERSHEY_SIMPLEX,
                    0.55,
                    colour,
                    width - 1,
                    cv2.LINE_AA,
                )
