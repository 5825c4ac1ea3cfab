"""The page of `expression resting`: the faces among their population, and what was measured on each."""

from pathlib import Path

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset import load
from mien.errors import MienError
from mien.expression.posing.contact_sheet import close_up, close_up_camera
from mien.expression.resting_face.measurement import Measurer, is_head
from mien.expression.resting_face.survey import COLUMNS, RestingScores
from mien.face.measures.resting import DENSE, MARKED, MEASURES, Population
from mien.face.photo_fit.fit import fit_photo
from mien.face.photo_fit.networks import cut
from mien.geometry.measure import transform
from mien.io.images import encode_image, to_bytes
from mien.render import Scene
from mien.runtime.batch import Row
from mien.web.reports.document import Section, document
from mien.web.reports.plots import encode_figure, new_figure

MOST_FACES = 48
_SIDE = 256
_COLOURS = {"angry": "#c8452c", "neither": "#707070", "sad": "#2c6cc8"}
_BIAS = (
    "People see anger in a neutral face that is wide, with its brows close to its mouth, and sadness in one that is "
    "long and thin (Neth and Martinez 2009). That is a bias of the viewer's, and says nothing of how anyone feels. "
    "The rings are one and two standard deviations of the population."
)


def page(scores: RestingScores, measurer: Measurer) -> bytes:
    scored = [row for row in scores if not row["error"]]
    shown = sorted(sorted(scored, key=lambda row: -abs(row["score"]))[:MOST_FACES], key=lambda row: row["score"])
    text = (
        f"From the angriest-looking to the saddest-looking; at most the {MOST_FACES} farthest from zero. Yellow is "
        "brows to mouth, against the eye distance; green is brows to chin, against the width."
    )
    sections = [
        Section("Among the population", _BIAS, figures=[_plot(scored, scores.population)]),
        Section("Faces", text, gallery=[card for row in shown if (card := _card(row, measurer))]),
        Section("All files", rows=scores, columns=[name for name in COLUMNS if name != "reason"]),
    ]
    return document("Faces at rest", scores.summary(), sections)


def _plot(rows: list[Row], population: Population) -> bytes:
    figure, (axes,) = new_figure(7, 5)
    turn = np.linspace(0, 2 * np.pi, 100)
    spread = np.array(population.deviation)
    ring = np.c_[np.cos(turn), np.cos(turn - np.arccos(population.correlation))] * spread
    for size in (1, 2):
        axes.fill(*(population.mean + size * ring).T, color="black", alpha=0.06, linewidth=0)
    step = spread / population.score(population.mean + spread)  # raises the score by 1
    for looks, side in (("angry", -MARKED), ("sad", MARKED)):
        start, slope = tuple(population.mean + side * step), -spread[1] / spread[0]
        axes.axline(start, slope=slope, color=_COLOURS[looks], linestyle="--", linewidth=1)
    for looks, colour in _COLOURS.items():
        points = np.reshape([[row[name] for name in MEASURES] for row in rows if row["looks"] == looks], (-1, 2))
        axes.scatter(points[:, 0], points[:, 1], s=22, color=colour, label=f"looks {looks}")
    axes.set(xlabel="brows to mouth, in eye distances", ylabel="brows to chin, in face widths")
    axes.legend(loc="upper left")
    return encode_figure(figure, ".png")


def _card(row: Row, measurer: Measurer) -> tuple[bytes, str] | None:
    path = Path(row["file"])
    try:
        picture, points = _head(path, measurer) if is_head(path) else _photo(path)
    except MienError:  # the file has changed since it was measured
        return None
    brows, mouth, chin, *across = (np.round(16 * (site - 0.5)).astype(int) for site in DENSE.on(points))
    aside = np.array([48, 0])  # 3 pixels; OpenCV takes these coordinates in sixteenths of a pixel
    picture = picture.copy()
    for colour, lines in (
        ((255, 220, 60), [(brows - aside, mouth - aside), across[:2]]),
        ((90, 240, 200), [(brows + aside, chin + aside), across[2:]]),
    ):
        cv2.polylines(picture, [np.array(line, np.int32) for line in lines], False, colour, 1, cv2.LINE_AA, 4)
    caption = RestingScores.sentence(row | {"file": path.name}).replace(": ", "\n", 1)
    return encode_image(picture, "JPEG", quality=90, subsampling=0), caption


def _head(path: Path, measurer: Measurer) -> tuple[Array, Array]:
    surface, face = measurer.head(load(path))
    points = close_up_camera(_SIDE).project(transform(face.from_world, face.dense))
    return close_up(Scene(surface.moved(face.from_world)), _SIDE), points[:, :2]


def _photo(path: Path) -> tuple[Array, Array]:
    found = fit_photo(path).found
    return to_bytes(cut(found.image, found.crop, _SIDE)), found.crop.inside(found.points, _SIDE)
