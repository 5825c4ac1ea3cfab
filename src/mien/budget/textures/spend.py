"""`texture`: the same asset with cheaper textures."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from mien.arrays import Array
from mien.asset import Asset, load
from mien.asset.formats import AssetLike
from mien.asset.linked import image_type
from mien.budget.attention import Attention
from mien.budget.problem import named_pieces
from mien.budget.settings import Settings
from mien.budget.textures.allot import SMALLEST_SIDE, Choice, allot
from mien.budget.textures.canvas import Canvas
from mien.budget.textures.frames import with_own_frames
from mien.budget.textures.paint import needs_atlas, with_atlas
from mien.budget.textures.shrink import shrink
from mien.budget.textures.store import becomes_webp, decoded, describe, lossless, with_images
from mien.budget.textures.uses import uses_of
from mien.budget.textures.worth import KIND, Worth
from mien.errors import BudgetError, InputError, about, warn
from mien.media import MAX_SIDE

BYTES_PER_TEXEL = 1.0  # without a budget of bytes, a lossy image gets this much: its loss does not show


@dataclass(frozen=True)
class Limits:
    bytes: int | None = None  # of all images together
    size: int | None = None  # the longest side of each
    webp: bool = False

    def __post_init__(self) -> None:
        if self.bytes is not None and not isinstance(self.bytes, Integral):
            raise BudgetError(f"a budget of {self.bytes} bytes is impossible; give a whole number")
        if self.size is not None and not (isinstance(self.size, Integral) and SMALLEST_SIDE <= self.size <= MAX_SIDE):
            raise BudgetError(f"a texture size of {self.size} is impossible; give {SMALLEST_SIDE} to {MAX_SIDE} pixels")
        if self.webp and not self:
            raise BudgetError("WebP needs a budget for textures; give their bytes or their size")

    def __bool__(self) -> bool:
        return self.bytes is not None or self.size is not None

    def admit(self, asset: Asset) -> bool:
        rows = describe(asset)
        small = self.size is None or all(max(row["width"] or 0, row["height"] or 0) <= self.size for row in rows)
        return small and (self.bytes is None or sum(row["bytes"] for row in rows) <= self.bytes)


def texture(
    asset: AssetLike, *, bytes: int | None = None, size: int | None = None, webp: bool = False, **settings: Any
) -> Asset:
    """The asset with cheaper textures, which lose least where viewers look. `Settings` lists the further options.

    `bytes` bounds all images together, and leaves the meshes as they are. `size` bounds each image's longer side, and
    lays the UVs out anew. Give either or both. Raises `BudgetError`, which names the least, if they cannot be met.
    """
    limits, chosen = required(Limits(bytes, size, webp)), Settings(**settings)
    asset = load(asset)
    with about(asset.file):
        return Texturer(asset, chosen).alone(limits)


def required(limits: Limits) -> Limits:
    if not limits:
        raise BudgetError("give a budget: --bytes, --size or both")
    return limits


class Texturer(Attention):
    """Spends bytes and texels by the blur map, on an asset or on its levels of detail."""

    def __init__(self, asset: Asset, settings: Settings) -> None:
        super().__init__(asset, settings, KIND)
        pieces = named_pieces(asset, settings.lock)
        self._locked = {part for (part, _), locked in zip(asset.instances(), pieces, strict=True) if locked}

    def alone(self, limits: Limits) -> Asset:
        """As a call, when textures are all that the user asked for: so having nothing to do is worth a word."""
        result = self(limits)
        if not result.images:
            coloured = any(needs_atlas(self.asset, part) for part in self.asset.parts)
            raise InputError(
                "has no textures" + ("; give --size to make one from its vertex colours" if coloured else "")
            )
        if result is self.asset:
            warn(f"{self.asset.file or 'the asset'}: its textures are within that budget, so it is left as it is")
        return result

    def __call__(self, limits: Limits, level: Asset | None = None) -> Asset:
        given = asset = level or self.asset
        bare = [k for k, part in enumerate(asset.parts) if needs_atlas(asset, part) and k not in self._locked]
        if limits.size and bare:
            asset = with_atlas(asset, self.asset, bare, 2 * limits.size)
        if limits.admit(asset):
            return asset
        images = decoded(asset, uses_of(asset)[0])
        changed: dict[int, Array] = {}
        if limits.size and not Limits(size=limits.size).admit(asset):
            parts = (p if k in self._locked else with_own_frames(asset, p) for k, p in enumerate(asset.parts))
            asset = replace(asset, parts=tuple(parts))
            worth, seed = Worth.of(self, asset), self.settings.seed
            asset, changed = shrink(asset, worth, images, limits.size, locked=self._locked, seed=seed)
        ceiling = sum(map(len, (asset if asset is not given and bare else given).images))
        return with_images(asset, self._encoded(asset, images, changed, limits, ceiling))

    def _encoded(
        self, asset: Asset, images: dict[int, Array], changed: dict[int, Array], limits: Limits, ceiling: int
    ) -> "dict[int, bytes]":
        worth, (uses, free) = Worth.of(self, asset, coding=True), uses_of(asset)

        def choice(number: int, *, resize: bool) -> Choice:
            webp, pixels = becomes_webp(asset, number, limits.webp), changed.get(number, images[number])
            canvas = Canvas.of(pixels, asset, worth, [use for use in uses if use.image == number], free=number in free)
            whole = lossless(pixels, webp=webp, effort=1) if number in changed else asset.images[number]
            return Choice(canvas, whole, webp=webp, resize=resize)

        files = {}
        for number, pixels in changed.items() if limits.bytes is None or limits.bytes >= ceiling else ():
            if image_type(asset.images[number]) == "png" and not limits.webp:
                files[number] = lossless(pixels, webp=False)
            else:
                one, ample = choice(number, resize=False), int(BYTES_PER_TEXEL * pixels[..., 0].size) + 1000
                (files[number],) = allot([one], max(min(ample, len(asset.images[number])), len(one.smallest())))
        total = sum(len(files.get(number, data)) for number, data in enumerate(asset.images))
        if limits.bytes is None or (len(files) == len(changed) and total <= min(limits.bytes, ceiling)):
            return files
        reserved = sum(len(data) for number, data in enumerate(asset.images) if number not in images)
        choices = [choice(number, resize=True) for number in images]
        return dict(zip(images, allot(choices, min(limits.bytes, ceiling), reserved), strict=True))
