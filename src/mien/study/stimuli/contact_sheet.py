"""Close-ups of the stimuli, and the contact sheet and page that show them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mien.arrays import Array
from mien.asset import Asset, flatten
from mien.face.landmarks.points import HEAD_CENTRE
from mien.io.images import encode_image, shrunk, to_bytes
from mien.render import Camera, Scene, orbit
from mien.study.stimuli.change import Change, decals_alone, edited, with_only
from mien.study.stimuli.head import RADIUS, SourceHead
from mien.web.reports.pages import data_url, render_page

PIXELS, WIDTH = 160, 2.6 * RADIUS
LABELS, HEADER, GAP = 170, 28, 2  # in pixels
ROWS = 100  # further rows continue in a new block to the right
BACKGROUND, TEXT_COLOUR = (27, 26, 25), (233, 230, 226)

Rows = Mapping[str, Sequence[Array | None]]  # for each point, a picture or none under each title


class CloseUp:
    """Renders one ball from the direction that it faces, limited to the angles that observers can turn the head to."""

    def __init__(self, head: SourceHead, centre: Array) -> None:
        outward = centre - HEAD_CENTRE
        yaw = float(np.clip(np.degrees(np.arctan2(outward[0], outward[2])), -60, 60))
        self._head, self._camera = head, Camera(centre, orbit(yaw), WIDTH, (2 * PIXELS, 2 * PIXELS))
        self._among = np.split(head.near(centre, 3 * WIDTH / 2), head.first_triangles[1:-1])
        self._parts = [with_only(p, p.triangles[a]) for p, a in zip(head.source.parts, self._among, strict=True)]
        self._colour, self._depth = self._draw(replace(head.source, parts=tuple(self._parts)))

    def of(self, change: Change) -> Array:
        """Render a change as (PIXELS, PIXELS, 3) uint8. An empty change gives the reference."""
        source, colour = self._head.source, self._colour
        if change.edits:
            parts = list(self._parts)
            for edit in change.edits:
                parts[edit.part] = edited(source.parts[edit.part], edit, self._among[edit.part])
            colour, _ = self._draw(replace(source, parts=tuple(parts)))
        if change.decals:  # drawing them alone avoids decoding the source's images again
            over, depth = self._draw(decals_alone(source, change, self._head.pixels))
            colour = np.where((np.isfinite(depth) & (depth <= self._depth + 1e-5))[..., None], over, colour)
        return to_bytes(shrunk(colour, (PIXELS, PIXELS)))

    def _draw(self, asset: Asset) -> tuple[Array, Array]:
        _, picture, seen = Scene(flatten(asset).moved(self._head.from_world)).draw(self._camera)
        return picture.colour, seen.depth


def contact_sheet(titles: Sequence[str], rows: Rows) -> bytes:
    """A JPEG with a row for each point."""
    step = PIXELS + GAP
    block = LABELS + len(titles) * step
    sheet = Image.new("RGB", (block * -(-len(rows) // ROWS), HEADER + min(len(rows), ROWS) * step), BACKGROUND)
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for number, (name, pictures) in enumerate(rows.items()):
        left, top = number // ROWS * block, HEADER + number % ROWS * step
        draw.text((left + 8, top + PIXELS // 2 - 8), name, TEXT_COLOUR, font)
        for column, (title, picture) in enumerate(zip(titles, pictures, strict=True)):
            if top == HEADER:
                draw.text((left + LABELS + column * step + 4, 5), title, TEXT_COLOUR, font)
            if picture is not None:
                sheet.paste(Image.fromarray(picture), (left + LABELS + column * step, top))
    return _jpeg(np.asarray(sheet))


def report_page(name: str, titles: Sequence[str], rows: Rows, notes: Sequence[str]) -> bytes:
    urls = {point: [p if p is None else data_url(_jpeg(p), "jpeg") for p in row] for point, row in rows.items()}
    return render_page("study/stimuli/stimuli.html", title=name, titles=titles, rows=urls, notes=notes)


def _jpeg(picture: Array) -> bytes:
    """Encode at a quality so high that JPEG artefacts are not mistaken for the distortion."""
    return encode_image(picture, "JPEG", quality=95, subsampling=0)
