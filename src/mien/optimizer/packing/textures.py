"""The textures of a packed file, which fill the bytes that its mesh leaves."""

from dataclasses import replace

import cv2

from mien.asset import Asset
from mien.asset.formats.linked import texture_sides
from mien.asset.material import texture_sources
from mien.asset.vrm import thumbnails
from mien.io.images import side_within
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.packing.ktx2 import encode_ktx2
from mien.optimizer.settings import STRONGEST
from mien.optimizer.textures.compression import MOST_TEXELS, weighted_image
from mien.optimizer.textures.image_encoder import ImageEncoder
from mien.optimizer.textures.images import becomes_webp, decoded, with_images
from mien.optimizer.textures.importance import KIND, TextureImportance
from mien.optimizer.textures.rate_control import QuickAllocation
from mien.optimizer.textures.uses import uses_of

STRENGTH = 1.5  # multiplies the user's strength, so that textures favour the face about as much as the mesh does
BEHIND = 0.2  # JODs added to what faces away; lower than usual, because the higher strength magnifies it
# To save time, images are first reduced to so many texels for each byte of the budget, since more would never be
# kept. This never reduces them below LEAST_SIDE.
TEXELS_PER_BYTE, LEAST_SIDE = 100, 1024
RESIZED = 1.5  # sizes are chosen again, which is slow, only when the budget has changed by this factor


class PackedTextures:
    """Encodes an asset's images for a packed file. They suit every level of detail, as all keep the source's UVs."""

    def __init__(self, importance: Importance, *, ktx2: bool) -> None:
        settings = replace(importance.settings, strength=min(STRENGTH * importance.settings.strength, STRONGEST))
        self._importance = importance.of_kind(KIND, settings)
        self._ktx2 = ktx2
        self._asset = importance.asset
        self._numbers: list[int] = []
        self._allocation: QuickAllocation | None = None

    def _unchanged_bytes(self) -> int:
        """The bytes of the images that stay as they are."""
        return sum(len(image) for number, image in enumerate(self._asset.images) if number not in self._numbers)

    def choose_sizes(self, room: int) -> QuickAllocation | None:
        """Choose the images' sizes for about `room` bytes, which is the slow step. None means that they already fit."""
        asset = self._asset
        if sum(map(len, asset.images)) <= max(room, 0):
            return None
        if self._allocation:
            wanted = max(room - self._unchanged_bytes(), sum(map(len, self._allocation.smallest)))
            if 1 / RESIZED < wanted / self._allocation.budget < RESIZED:
                return self._allocation
        sides = list(map(texture_sides, asset.images))
        side = min(max(side_within(sides, TEXELS_PER_BYTE * room), LEAST_SIDE), side_within(sides, MOST_TEXELS))
        images = decoded(asset, *uses_of(asset), at_most=side)
        weights = TextureImportance.of(self._importance, asset, coding=True, behind=BEHIND)
        # A WebP beside a fallback must stay a WebP.
        paired = {
            n
            for own in asset.document.get("textures", [])
            if len(texture_sources(own)) > 1
            for n in texture_sources(own)
        }

        def encoder(number: int) -> ImageEncoder:
            image = weighted_image(asset, weights, number, images[number])
            webp = becomes_webp(asset, number, not self._ktx2)
            return ImageEncoder(image, asset.images[number], webp=webp, jpeg=number not in paired)

        encoders = list(map(encoder, images))
        self._numbers = list(images)
        self._allocation = QuickAllocation(encoders, room - self._unchanged_bytes()) if encoders else None
        return self._allocation

    def on(self, mesh: Asset, room: int) -> Asset:
        """`mesh` with images that fill `room` bytes, or with the smallest if even those need more."""
        allocation = self.choose_sizes(room)
        files = (
            dict(zip(self._numbers, allocation.files(room - self._unchanged_bytes()), strict=True))
            if allocation
            else {}
        )
        made = with_images(mesh, {number: file for number, file in files.items() if file is not mesh.images[number]})
        return _with_ktx2(mesh, made, room) if self._ktx2 else made


def _with_ktx2(mesh: Asset, sized: Asset, room: int) -> Asset:
    """Convert the used images to KTX2. They start at their sizes in `sized`, and shrink together until they fit."""
    uses, free = uses_of(mesh)
    shown = {use.image for use in uses} - thumbnails(mesh.document)  # VRM allows only PNG and JPEG there
    images = {k: pixels for k, pixels in decoded(mesh, uses, free).items() if k in shown}
    data = {use.image for use in uses if use.role != "colour"}
    room -= sum(len(image) for k, image in enumerate(sized.images) if k not in images)
    scale = 1.0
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
