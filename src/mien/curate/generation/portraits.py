"""Grey three-quarter portraits in which only the shape differs, and a contact sheet of them."""

from collections.abc import Mapping

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mien.arrays import Array
from mien.asset.material import Material
from mien.face.model.bundled import head_model
from mien.face.model.linear import HeadModel
from mien.face.synthesis.portraits import TEXTURE, Setting, Studio
from mien.face.synthesis.skin import Complexion, paint_skin
from mien.io.images import encode_image, to_linear
from mien.render import Light, Scene

LIGHT = Light(lamps=((-0.55, 0.5, 0.7, 0.9), (0.6, 0.05, 0.8, 0.2)), ambient=0.1, gloss=0.07)
SETTING = Setting(yaw=30, light=LIGHT, background=(0.88,) * 3, width=4.9)
COMPLEXION = Complexion(skin=(0.72,) * 3, hair=(0.27,) * 3, brows=0.85, lips=0.6)
CLAY = {"eyes": 0.5, "teeth": 0.8, "hair": 0.3}  # sRGB, for a model without a texture
SHEET, COLUMNS, TILE = 50, 10, 200  # The contact sheet's heads, its columns, and each tile's pixels.


class PortraitRenderer:
    """One camera, light and skin for all of a model's heads, so that raters judge the sliders and nothing else."""

    def __init__(self, model: HeadModel) -> None:
        self.model, self._studio = model, Studio(model)
        is_bundled = np.array_equal(model.uv, head_model().uv)
        image = encode_image(paint_skin(TEXTURE, COMPLEXION), "BMP") if is_bundled else model.texture
        self._material = Material((1, 1, 1, 1), image)
        self._greys = None if image else self._clay()

    def _clay(self) -> Array:
        greys = np.full(self.model.vertices.shape, COMPLEXION.skin[0])
        for part, grey in CLAY.items():
            greys[self.model.triangles[self.model.parts == part]] = grey
        return self._studio.surface(
            to_linear(greys), self._material
        ).positions  # split along the seams, as vertices are

    def portrait(self, vertices: Array, pixels: int) -> Array:
        """(pixels, pixels) uint8."""
        surface = self._studio.surface(vertices, self._material)
        scene = Scene(surface if self._greys is None else surface.painted(self._greys))
        return cv2.cvtColor(self._studio.photograph(scene, SETTING, pixels), cv2.COLOR_RGB2GRAY)


def jpeg(picture: Array) -> bytes:
    return encode_image(picture, "JPEG", quality=90)


def contact_sheet(tiles: Mapping[str, Array]) -> Array:
    """(H, W) uint8 of portraits that are TILE pixels wide, each under its id."""
    columns = min(COLUMNS, len(tiles))
    sheet = Image.new("L", (columns * TILE, -(-len(tiles) // columns) * TILE), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for number, (name, tile) in enumerate(tiles.items()):
        left, top = number % columns * TILE, number // columns * TILE
        sheet.paste(Image.fromarray(tile), (left, top))
        draw.text((left + 4, top + 3), name, 60, font)
    return np.asarray(sheet)
