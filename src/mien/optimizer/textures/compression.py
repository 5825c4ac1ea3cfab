"""`texture`: the same asset with cheaper textures."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from mien.arrays import Array
from mien.asset import Asset, load
from mien.asset.formats.dispatch import AssetLike
from mien.asset.formats.linked import image_type, texture_sides
from mien.errors import BudgetError, InputError, about, warn
from mien.face.landmarks.points import Head
from mien.io.images import MAX_SIDE, side_within
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.lod.problem import named_pieces
from mien.optimizer.settings import Settings
from mien.optimizer.textures.codecs.weighted_image import WeightedImage
from mien.optimizer.textures.images import becomes_webp, decoded, describe, lossless, with_images
from mien.optimizer.textures.importance import KIND, TextureImportance
from mien.optimizer.textures.layout.resizing import shrink
from mien.optimizer.textures.layout.vertex_colours import needs_atlas, with_atlas
from mien.optimizer.textures.rate_control import SMALLEST_SIDE, ImageEncoder, allocate_bytes
from mien.optimizer.textures.uses import uses_of

MOST_TEXELS = 8192**2  # of all images together; beyond this, the largest are halved before any other work
LOSSLESS_UP_TO = 500_000  # bytes: a new image is stored without loss up to this, or up to its source's


@dataclass(frozen=True)
class TextureLimits:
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
        small = self.size is None or all(max(row["width"], row["height"]) <= self.size for row in rows)
        return small and (self.bytes is None or sum(row["bytes"] for row in rows) <= self.bytes)


def texture(
    asset: AssetLike, *, bytes: int | None = None, size: int | None = None, webp: bool = False, **settings: Any
) -> Asset:
    """The asset with cheaper textures, which lose least where viewers look. `Settings` lists the further options.

    `bytes` bounds all images together, and leaves the meshes as they are. `size` bounds each image's longer side, and
    lays the UVs out anew. Give either or both. Raises `BudgetError`, which names the least, if they cannot be met.
    """
    limits, chosen = required(TextureLimits(bytes, size, webp)), Settings(**settings)
    asset = load(asset)
    with about(asset.file):
        return TextureOptimizer(asset, chosen).alone(limits)


def required(limits: TextureLimits) -> TextureLimits:
    if not limits:
        raise BudgetError("give a budget: --bytes, --size or both")
    return limits


class TextureOptimizer(Importance):
    """Spends bytes and texels by the blur map, on an asset or on its levels of detail."""

    def __init__(self, asset: Asset, settings: Settings, heads: tuple[Head, ...] | None = None) -> None:
        super().__init__(asset.compressed(settings.compress), settings, KIND, heads)
        pieces = named_pieces(asset, settings.lock)
        self._locked = {part for (part, _), locked in zip(asset.instances(), pieces, strict=True) if locked}

    def alone(self, limits: TextureLimits) -> Asset:
        """As a call, when textures are all that the user asked for: so having nothing to do is worth a word."""
        result = self(limits)
        if not result.images:
            coloured = any(needs_atlas(self.asset, part) for part in self.asset.parts)
            raise InputError(
                "has no textures" + ("; give --size to make one from its vertex colours" if coloured else "")
            )
        if result is self.asset:
            warn(f"{self.asset.file or 'the asset'}: its textures are within that budget, so it is left as it is")
        elif limits.bytes is None and 0 < sum(map(len, self.asset.images)) < sum(map(len, result.images)):
            warn(
                f"{self.asset.file or 'the asset'}: its smaller textures are lossless and take more bytes; add --bytes"
            )
        return result

    def __call__(self, limits: TextureLimits, level: Asset | None = None) -> Asset:
        """The asset, or a `level` of detail of it, within the limits."""
        asset = level or self.asset
        bare = [k for k, part in enumerate(asset.parts) if needs_atlas(asset, part) and k not in self._locked]
        if limits.size and bare:
            asset = with_atlas(asset, self.asset, bare, 2 * limits.size)
        if limits.admit(asset):
            return asset
        side = side_within(list(map(texture_sides, asset.images)), MOST_TEXELS)
        images = decoded(asset, *uses_of(asset), at_most=max(side, 2 * (limits.size or 0)))
        changed: dict[int, Array] = {}
        if limits.size and not TextureLimits(size=limits.size).admit(asset):
            asset, changed = shrink(self, asset, images, limits.size, self._locked)
        return with_images(
            asset,
            _encoded(asset, TextureImportance.of(self, asset, coding=True), images | changed, set(changed), limits),
        )


def weighted_image(asset: Asset, worth: TextureImportance, number: int, pixels: Array) -> WeightedImage:
    """One of an asset's images, with what an error costs at each place."""
    uses, free = uses_of(asset)
    return WeightedImage.of(pixels, asset, worth, [use for use in uses if use.image == number], free=number in free)


def _encoded(
    asset: Asset, worth: TextureImportance, images: dict[int, Array], changed: set[int], limits: TextureLimits
) -> dict[int, bytes]:
    """New files for the `changed` images, and for any others if the bytes call for that."""

    def choice(number: int) -> ImageEncoder:
        webp, pixels = becomes_webp(asset, number, limits.webp), images[number]
        whole = lossless(pixels, webp=webp, effort=1) if number in changed else asset.images[number]
        return ImageEncoder(weighted_image(asset, worth, number, pixels), whole, webp=webp)

    def ample(number: int) -> bytes:
        source, webp = asset.images[number], becomes_webp(asset, number, limits.webp)
        exact = lossless(images[number], webp=webp)
        keep = image_type(source) == "png" or len(exact) <= max(len(source), LOSSLESS_UP_TO)
        return exact if keep else choice(number).ample(len(source))

    others = sum(len(data) for number, data in enumerate(asset.images) if number not in changed)
    # Under half a byte for each texel, that is not worth trying.
    if limits.bytes is None or limits.bytes > others + sum(images[number][..., 0].size for number in changed) / 2:
        files = {number: ample(number) for number in sorted(changed)}
        if limits.bytes is None or others + sum(map(len, files.values())) <= limits.bytes:
            return files
    reserved = sum(len(data) for number, data in enumerate(asset.images) if number not in images)
    return dict(zip(images, allocate_bytes(list(map(choice, images)), limits.bytes, reserved=reserved), strict=True))
