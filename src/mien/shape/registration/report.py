"""The page for checking a run by eye, with the worst fits first."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset import Surface, flatten, load
from mien.asset.material import PLAIN_GREY
from mien.face.landmarks.back_projection import draft
from mien.geometry.align import similarity
from mien.geometry.closest import TriangleTree
from mien.io.images import encode_image, heat_colours, to_linear
from mien.render import Camera, Light, Scene, orbit
from mien.render.scene import STUDY_LIGHT
from mien.runtime.batch import Row, run_batch
from mien.shape.registration.template import region_of
from mien.web.reports.document import Section, document

MOST_PICTURES = 48
HOTTEST = 2.0  # millimetres
_VIEWS = {"face": ((0.0, -0.4, -0.3), 3.9), "head": ((0.0, -0.7, -1.1), 5.6)}  # centre and width
_EVEN = Light(lamps=((0.0, 0.3, 0.95, 0.5),), ambient=0.5, gloss=0)


def summary_of(rows: Sequence[Row]) -> str:
    done = [row for row in rows if not row["error"]]
    text = f"Registered {len(done):,} of {len(rows):,} scans"
    if not done:
        return f"{text}."
    distances, folded = [row["distance_mm"] for row in done], sum(row["folds"] > 0 for row in done)
    return (
        f"{text}. Distance to the face: median {np.median(distances):.2f} mm, worst {max(distances):.2f} mm. "
        f"Least coverage: {min(row['coverage'] for row in done):.0%}. With folds: {folded:,}."
    )


def report_page(rows: Sequence[Row], columns: Sequence[str], region: str, *, jobs: int, scheduler: str | None) -> bytes:
    ordered = sorted(rows, key=_badness, reverse=True)
    shown = [row for row in ordered if not row["error"]][:MOST_PICTURES]
    work = [(Path(row["file"]).absolute(), Path(row["output"]).absolute(), row["unit_mm"], region) for row in shown]
    outcomes = run_batch(_picture, work, jobs=jobs, scheduler=scheduler)
    pictures = sorted((index, each.value) for index, each in outcomes if each.value)
    key = (
        "Each picture has the scan, the result, and the result's distance from the scan: dark purple is 0, "
        f"and pale yellow is {HOTTEST:g} mm or more, as where the model filled a hole."
    )
    more = f" These are the worst {MOST_PICTURES}." * (len(shown) == MOST_PICTURES)
    gallery = [(picture, _caption(shown[index])) for index, picture in pictures]
    sections = [Section("Worst first", key + more, gallery=gallery, wide=True)] * bool(gallery)
    return document("Registration", summary_of(rows), [*sections, Section("All scans", rows=ordered, columns=columns)])


def _badness(row: Row) -> tuple[bool, bool, float]:
    """The sort key of a row. A coverage of zero counts as much as a distance of one millimetre."""
    if row["error"]:
        return True, True, 0
    return False, row["folds"] > 0, row["distance_mm"] + 1 - row["coverage"]


def _caption(row: Row) -> str:
    return f"{row['file']}\n{row['distance_mm']:.2f} mm, {row['coverage']:.0%} covered, {row['folds']} folds"


def _picture(work: tuple[Path, Path, float, str]) -> bytes:
    scan_file, output, unit, region = work
    scan, result = flatten(load(scan_file)), flatten(load(output))
    distance = TriangleTree(scan.positions, scan.triangles).closest(result.positions).distance * unit
    frame = similarity(result.positions, region_of(region).mean)
    centre, width = _VIEWS[region]
    camera = Camera(np.array(centre), orbit(25), width * 0.75, (240, 320))

    def drawn(surface: Surface, light: Light = STUDY_LIGHT) -> Array:
        return Scene(surface).render(camera, light=light).colour

    result, scan = result.moved(frame), draft(scan.moved(frame), np.array(centre), width)
    heat = result.painted(to_linear(heat_colours(0.2 + 0.8 * distance / HOTTEST)))
    views = [drawn(scan.painted(PLAIN_GREY[:3])), drawn(result), drawn(heat, light=_EVEN)]
    return encode_image(np.hstack(views), "JPEG", quality=85)
