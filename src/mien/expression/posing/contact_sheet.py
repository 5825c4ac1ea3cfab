"""Renders close-ups of a face, and a captioned contact sheet of its expressions."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mien.arrays import Array
from mien.asset import Asset, flatten
from mien.expression.posing.names import Expression, code_of
from mien.expression.posing.rig import baked
from mien.face.landmarks.detection import LandmarksLike, face_of
from mien.face.photo_fit.angles import LEVEL, rotation_of
from mien.face.synthesis.portraits import SOFT_LIGHT
from mien.io.images import to_bytes
from mien.render import Camera, Scene

SIDE, LINE = 320, 20  # in pixels: the side of a picture, and the height of a line of its caption
_INK, _FAINT, _ALERT = (20, 20, 20), (95, 95, 95), (170, 40, 20)


def close_up_camera(pixels: int) -> Camera:
    return Camera(np.array([0, -0.4, 0]), rotation_of(pitch=LEVEL), 3.6, (pixels, pixels), 20)


def close_up(scene: Scene, pixels: int) -> Array:
    """A (pixels, pixels, 3) uint8 picture. The scene must be in the face's coordinate frame."""
    return to_bytes(scene.render(close_up_camera(pixels), light=SOFT_LIGHT, background=0.3).colour)


def contact_sheet(
    asset: Asset, expressions: Sequence[Expression], lacking: Mapping[str, list[str]], landmarks: LandmarksLike = None
) -> Array:
    """(H, W, 3) uint8. Under each face are its name, its units, and the shapes that the rig lacks for it."""
    rest = flatten(baked(asset, {}))
    from_world = face_of(rest, landmarks).from_world
    scene = Scene(rest)
    captions = [_caption(expression, lacking.get(expression.name, [])) for expression in expressions]
    columns = len(expressions) if len(expressions) <= 5 else math.ceil(math.sqrt(len(expressions)))
    height = SIDE + LINE * max(map(len, captions)) + 12
    sheet = Image.new("RGB", (columns * SIDE, math.ceil(len(expressions) / columns) * height), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for number, (expression, caption) in enumerate(zip(expressions, captions, strict=True)):
        left, top = number % columns * SIDE, number // columns * height
        posed = copy(scene)  # only the vertices differ, so the textures are prepared once
        posed.surface = flatten(baked(asset, expression.shapes)).moved(from_world)
        sheet.paste(Image.fromarray(close_up(posed, SIDE)), (left, top))
        for line, (text, ink) in enumerate(caption):
            draw.text((left + 8, top + SIDE + 4 + LINE * line), text, ink, font)
    return np.asarray(sheet)


def _caption(expression: Expression, lacking: list[str]) -> list[tuple[str, tuple[int, int, int]]]:
    code = code_of(expression.units)
    texts = (expression.name, _INK), (code * (code != expression.name), _FAINT)
    lacks = f"lacks {', '.join(lacking)}" * bool(lacking), _ALERT
    return [(line, ink) for text, ink in (*texts, lacks) for line in textwrap.wrap(text, 34)]
