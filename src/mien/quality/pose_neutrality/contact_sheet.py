"""The report of `quality score`: a contact sheet of the photos with the lowest scores."""

import heapq
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import MienError
from mien.face.photo_fit.fit import Fit, fit_photo
from mien.face.photo_fit.networks import cut
from mien.face.synthesis.portraits import Setting, Sitter, Studio
from mien.face.synthesis.skin import Complexion
from mien.io.images import encode_image, heat_colours, to_bytes, to_linear
from mien.quality.pose_neutrality.neutrality import residuals
from mien.render import Light
from mien.web.reports.document import Section, document

MOST_PHOTOS, MOST_FAILURES = 120, 500
HOTTEST = 0.008  # the displacement, in metres, that gets the heat map's brightest colour
_SIDE = 192
_LIGHT = Light(lamps=((0.3, 0.4, 0.85, 0.65),), ambient=0.35, gloss=0.15)


class ContactSheet:
    """Keeps a fixed number of the worst rows, so its memory does not grow with the input."""

    def __init__(self) -> None:
        self._count = 0
        self._worst: list[tuple[float, int, dict[str, Any]]] = []
        self._failures: list[dict[str, Any]] = []

    def add(self, row: dict[str, Any]) -> None:
        self._count += 1
        if row["error"]:
            self._failures += [row][: MOST_FAILURES - len(self._failures)]
            return
        lowest = min(row["pose_lasso"], row["neutrality"] or 0) - 100 * (row.get("passed") is False)
        heapq.heappush(self._worst, (-lowest, -self._count, row))
        if len(self._worst) > MOST_PHOTOS:
            heapq.heappop(self._worst)

    def page(self, summary: str) -> bytes:
        studio = Studio()
        rows = [row for *_, row in sorted(self._worst, reverse=True)]
        text = (
            f"The lowest scores first, {MOST_PHOTOS} at most. Beside each face is the fitted head, coloured by how far "
            f"its expression moves each place from rest: from black at 0 to pale yellow at {1000 * HOTTEST:.0f} mm."
        )
        sections = [Section("Photos", text, gallery=[card for row in rows if (card := _card(row, studio))], wide=True)]
        if self._failures:
            sections.append(Section("Not scored", rows=self._failures, columns=("file", "error")))
        return document("Photo quality", summary, sections)


def _card(row: dict[str, Any], studio: Studio) -> tuple[bytes, str] | None:
    try:
        fit = fit_photo(row["file"])
    except MienError:  # the file has changed since it was scored
        return None
    face = to_bytes(cut(fit.found.image, replace(fit.found.crop, angle=0), _SIDE))
    scores = f"pose {row['pose_lasso']:.0f}" + (
        f", neutrality {row['neutrality']:.0f}" if row["neutrality"] is not None else ""
    )
    verdict = {True: ": passed", False: ": failed", None: ""}[row.get("passed")]
    angles = ", ".join(f"{name} {round(row[name])}°" for name in ("yaw", "pitch", "roll"))
    caption = "\n".join([Path(row["file"]).name + verdict, f"{angles}; {scores}", row["advice"]])
    return encode_image(np.hstack([face, heat_map(fit, studio)]), "JPEG", quality=85), caption


def heat_map(fit: Fit, studio: Studio) -> Array:
    """A picture of the fitted head, coloured by how far its expression moves each vertex."""
    colours = to_linear(heat_colours(residuals(fit.expression) / HOTTEST)) + 0.02
    scene = studio.scene(Sitter(fit.identity, Complexion()), fit.expression, colours=colours)
    return studio.photograph(scene, Setting(fit.yaw, fit.pitch, fit.roll, _LIGHT, (0.6, 0.6, 0.6), width=4.2), _SIDE)
