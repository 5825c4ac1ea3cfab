"""The textures of a packed file, which fill the bytes that its mesh leaves."""

from dataclasses import replace

import cv2

from mien.asset import Asset
from mien.asset.formats.linked import texture_sides
from mien.asset.material import texture_sources
from mien.io.images import side_within
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.packing.ktx2 import encode_ktx2
from mien.optimizer.settings import STRONGEST
from mien.optimizer.textures.compression import MOST_TEXELS, weighted_image
from mien.optimizer.textures.images import becomes_webp, decoded, with_images
from mien.optimizer.textures.importance import KIND, TextureImportance
from mien.optimizer.textures.rate_control import ImageEncoder, QuickAllocation
from mien.optimizer.textures.uses import uses_of

STRENGTH = 1.5  # times the user's; this favours the face about as much as the mesh does
BEHIND = 0.2  # JODs added for what faces away: less than usual, as the strength magnifies it
TEXELS_PER_BYTE, LEAST_SIDE = 100, 1024  # more texels than this would never be kept, so work starts from smaller images
RESIZED = 1.5  # sizes are chosen anew for a budget that differs by this factor


class PackedTextures:
    """Every level has the source's UVs, so one set of images serves them all."""

    def __init__(self, attention: Importance, *, ktx2: bool) -> None:
        settings = replace(attention.settings, strength=min(STRENGTH * attention.settings.strength, STRONGEST))
        self._attention, self._ktx2 = attention.of_kind(KIND, settings), ktx2
        self._asset, self._numbers = attention.asset, list[int]()
        self._allotment: QuickAllocation | None = None

    def _others(self) -> int:
        """The bytes of the images that stay as they are."""
        return sum(len(image) for number, image in enumerate(self._asset.images) if number not in self._numbers)

    def choose_sizes(self, room: int) -> QuickAllocation | None:
        """Do the slow part for about `room` bytes. Returns None if the source's own images fit."""
        asset = self._asset
        if sum(map(len, asset.images)) <= max(room, 0):
            return None
        if self._allotment:
            wanted = max(room - self._others(), sum(map(len, self._allotment.least)))
            if 1 / RESIZED < wanted / self._allotment.budget < RESIZED:
                return self._allotment
        sides = list(map(texture_sides, asset.images))
        side = min(max(side_within(sides, TEXELS_PER_BYTE * room), LEAST_SIDE), side_within(sides, MOST_TEXELS))
        images, worth = (
            decoded(asset, *uses_of(asset), at_most=side),
            TextureImportance.of(self._attention, asset, coding=True, behind=BEHIND),
        )
        # A WebP beside a fallback must stay a WebP.
        paired = {
            n
            for own in asset.document.get("textures", [])
            if len(texture_sources(own)) > 1
            for n in texture_sources(own)
        }

        def choice(number: int) -> ImageEncoder:
            canvas, webp = (
                weighted_image(asset, worth, number, images[number]),
                becomes_webp(asset, number, not self._ktx2),
            )
            return ImageEncoder(canvas, asset.images[number], webp=webp, jpeg=number not in paired)

        choices = list(map(choice, images))
        self._numbers = list(images)
        self._allotment = QuickAllocation(choices, room - self._others()) if choices else None
        return self._allotment

    def on(self, mesh: Asset, room: int) -> Asset:
        """`mesh` with images that fill `room` bytes, or with the smallest if even those need more."""
        allotment = self.choose_sizes(room)
        files = dict(zip(self._numbers, allotment.files(room - self._others()), strict=True)) if allotment else {}
        made = with_images(mesh, {number: file for number, file in files.items() if file is not mesh.images[number]})
        return _with_ktx2(mesh, made, room) if self._ktx2 else made


def _with_ktx2(mesh: Asset, sized: Asset, room: int) -> Asset:
    """Each image that a texture shows starts at its size in `sized`, and all shrink alike until they fit."""
    uses, free = uses_of(mesh)
    shown = {use.image for use in uses}
    images = {k: pixels for k, pixels in decoded(mesh, uses, free).items() if k in shown}
    data = {use.image for use in uses if use.role != "colour"}
    scale, room = 1.0, room - sum(len(image) for k, image in enumerate(sized.images) if k not in images)
    while True:
        # KHR_texture_basisu needs sides that are multiples of four.
        sides = {k: [max(4, 4 * round(scale * side / 4)) for side in texture_sides(sized.images[k])] for k in images}
        files = {
            k: encode_ktx2(cv2.resize(pixels, sides[k], interpolation=cv2.INTER_AREA), colour=k not in data)
            for k, pixels in images.items()
        }
        if (size := sum(map(len, files.values()))) <= room or max(map(max, sides.values()), default=0) <= 4:
            return with_images(sized, files)
        scale *= min(max(room / size, 0.01) ** 0.5, 0.95)
