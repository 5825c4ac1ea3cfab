"""Compresses and resizes an asset's textures so that they lose least where viewers look."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

from mien.arrays import Array
from mien.asset import Asset, encode, load
from mien.asset.formats.dispatch import AssetLike, check_holds
from mien.asset.formats.linked import image_type, texture_sides
from mien.errors import BudgetError, InputError, about, warn
from mien.face.landmarks.detection import LandmarksLike
from mien.face.landmarks.points import Head
from mien.io.files import PathLike
from mien.io.images import MAX_SIDE, side_within
from mien.optimizer.comparison import Comparison, Entry
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.lod.problem import named_pieces
from mien.optimizer.metrics.asset_metric import AssetMetric
from mien.optimizer.settings import Settings, check_bytes
from mien.optimizer.textures.codecs.weighted_image import WeightedImage
from mien.optimizer.textures.images import becomes_webp, decoded, describe, lossless, with_images
from mien.optimizer.textures.importance import KIND, TextureImportance
from mien.optimizer.textures.layout.resizing import shrink
from mien.optimizer.textures.layout.vertex_colours import needs_atlas, with_atlas
from mien.optimizer.textures.rate_control import SMALLEST_SIDE, ImageEncoder, allocate_bytes
from mien.optimizer.textures.uses import uses_of
from mien.optimizer.writing import OnWritten, add_report, write_outputs
from mien.web.reports.outputs import ANY, Outputs

MOST_TEXELS = 8192**2  # of all images together; beyond this, the largest are halved before any other work
LOSSLESS_UP_TO = 500_000  # bytes: a new image is stored without loss up to this, or up to its source's


@dataclass(frozen=True)
class TextureLimits:
    """A budget for textures. It is false if it sets no limit."""

    bytes: int | None = None  # of all images together
    size: int | None = None  # the longest side of each
    webp: bool = False

    def __post_init__(self) -> None:
        check_bytes(self.bytes)
        if self.size is not None and not (isinstance(self.size, Integral) and SMALLEST_SIDE <= self.size <= MAX_SIDE):
            raise BudgetError(f"a texture size of {self.size} is impossible; give {SMALLEST_SIDE} to {MAX_SIDE} pixels")
        if self.webp and not self:
            raise BudgetError("WebP needs a budget for textures; give their bytes or their size")

    def __bool__(self) -> bool:
        return self.bytes is not None or self.size is not None

    def are_met_by(self, asset: Asset) -> bool:
        rows = describe(asset)
        small = self.size is None or all(max(row["width"], row["height"]) <= self.size for row in rows)
        return small and (self.bytes is None or sum(row["bytes"] for row in rows) <= self.bytes)


def texture(
    asset: AssetLike, *, bytes: int | None = None, size: int | None = None, webp: bool = False,
    compress: str | None = None, lock: Sequence[str] = (), saliency: PathLike = "facemap", strength: float = 1,
    table: PathLike | None = None, landmarks: LandmarksLike = None, seed: int = 0, output: PathLike | None = None,
    report: PathLike | None = None, on_written: OnWritten | None = None,
) -> Asset:  # fmt: skip
    """Give an asset cheaper textures, which lose least where viewers look.

    Give `bytes`, `size` or both.

    Parameters
    ----------
    asset : Asset or path
        The source, which is not changed.
    bytes : int, optional
        The most bytes for all images together. This alone leaves the meshes as they are.
    size : int, optional
        The longest side of any image, in pixels. The UVs are laid out anew for it.
    webp : bool, default False
        Write images as WebP, which needs a reader of EXT_texture_webp.
    compress : str, optional
        How glTF is stored: "none" or "meshopt". By default it is stored as the source is.
    lock : sequence of str, default ()
        Names of nodes, meshes or materials whose UVs stay as they are.
    saliency, strength, table, landmarks
        Where viewers look, and how much that counts, as for `lod`. By default FaceMap's map is used at strength 1.
    seed : int, default 0
        Matches the command's --seed. The result does not depend on it.
    output : path, optional
        The file to write the result to, in any mesh format of `save` that holds textures.
    report : path, optional
        An .html file for a page that shows the result beside its source.
    on_written : callable, optional
        Is called with a `Written` once the files are written.

    Returns
    -------
    Asset
        The asset with its new textures. If the old ones already fit, they stay and there is a `MienWarning`.

    Raises
    ------
    MienError
        If the budget cannot be met (the message names the least that can), the asset has no textures, an option
        cannot be used, or a file cannot be written.
    """
    limits = TextureLimits(bytes, size, webp)
    if not limits:
        raise BudgetError("give a budget: --bytes, --size or both")
    settings = Settings(
        compress=compress, lock=lock, saliency=saliency, strength=strength, table=table, landmarks=landmarks, seed=seed
    )
    outputs = Outputs(output, endings=ANY, report=report, inputs=settings.files)
    source = load(asset)
    outputs.protect(source.sources)
    if output:
        check_holds(source, output)
    with about(source.file):
        optimizer = TextureOptimizer(source, settings)
        made = optimizer(limits)
        _check_gain(optimizer.asset, made, limits)
        if output:
            outputs.files |= encode(made, output)
        if report:
            add_report(outputs, _compare_with_uniform(optimizer, limits, made, Path(output or "result").name))
    sizes = {"bytes": sum(map(len, made.images)), "source_bytes": sum(map(len, source.images))}
    write_outputs(outputs, {"file": str(output or ""), **sizes, "images": describe(made)}, on_written)
    return made


def _check_gain(source: Asset, made: Asset, limits: TextureLimits) -> None:
    """Fail if there are no textures, and warn if nothing was gained, since the user asked for nothing else."""
    if not made.images:
        coloured = any(needs_atlas(source, part) for part in source.parts)
        raise InputError("has no textures" + ("; give --size to make one from its vertex colours" if coloured else ""))
    name = source.file or "the asset"
    if made is source:
        warn(f"{name}: its textures are within that budget, so it is left as it is")
    elif limits.bytes is None and 0 < sum(map(len, source.images)) < sum(map(len, made.images)):
        warn(f"{name}: its smaller textures are lossless and take more bytes; add --bytes")


def _compare_with_uniform(optimizer: "TextureOptimizer", limits: TextureLimits, made: Asset, name: str) -> Comparison:
    """Measure the errors of `made`, and of a baseline that has the same limits and is made without saliency."""
    metric = AssetMetric(optimizer.maps)
    settings = replace(optimizer.settings, saliency="uniform")
    baseline = TextureOptimizer(optimizer.asset, settings, optimizer.anatomy.heads)(limits)
    uniform = Entry("uniform", baseline, metric(baseline, back=False, figure=False))
    return Comparison(optimizer.maps, [Entry(name, made, metric(made), uniform=uniform)])


class TextureOptimizer(Importance):
    """Allocates bytes and texels by the saliency map for blur, on an asset or on its levels of detail."""

    def __init__(self, asset: Asset, settings: Settings, heads: tuple[Head, ...] | None = None) -> None:
        super().__init__(asset.compressed(settings.compress), settings, KIND, heads)
        pieces = named_pieces(asset, settings.lock)
        self._locked = {part for (part, _), locked in zip(asset.instances(), pieces, strict=True) if locked}

    def __call__(self, limits: TextureLimits, level: Asset | None = None) -> Asset:
        """Bring the textures of the asset, or of a `level` of detail of it, within the limits."""
        asset = level or self.asset
        bare = [k for k, part in enumerate(asset.parts) if needs_atlas(asset, part) and k not in self._locked]
        if limits.size and bare:
            asset = with_atlas(asset, self.asset, bare, 2 * limits.size)
        if limits.are_met_by(asset):
            return asset
        side = side_within(list(map(texture_sides, asset.images)), MOST_TEXELS)
        images = decoded(asset, *uses_of(asset), at_most=max(side, 2 * (limits.size or 0)))
        changed: dict[int, Array] = {}
        if limits.size and not TextureLimits(size=limits.size).are_met_by(asset):
            asset, changed = shrink(self, asset, images, limits.size, self._locked)
        importance = TextureImportance.of(self, asset, coding=True)
        return with_images(asset, _encoded(asset, importance, images | changed, set(changed), limits))


def weighted_image(asset: Asset, importance: TextureImportance, number: int, pixels: Array) -> WeightedImage:
    """Pair one of an asset's images with the weight of an error at each texel."""
    uses, free = uses_of(asset)
    return WeightedImage.of(
        pixels, asset, importance, [use for use in uses if use.image == number], free=number in free
    )


def _encoded(
    asset: Asset, importance: TextureImportance, images: dict[int, Array], changed: set[int], limits: TextureLimits
) -> dict[int, bytes]:
    """Encode the `changed` images, and the others too if the limit on bytes is not met otherwise."""

    def encoder(number: int) -> ImageEncoder:
        webp, pixels = becomes_webp(asset, number, limits.webp), images[number]
        whole = lossless(pixels, webp=webp, effort=1) if number in changed else asset.images[number]
        return ImageEncoder(weighted_image(asset, importance, number, pixels), whole, webp=webp)

    def ample(number: int) -> bytes:
        source, webp = asset.images[number], becomes_webp(asset, number, limits.webp)
        exact = lossless(images[number], webp=webp)
        keep = image_type(source) == "png" or len(exact) <= max(len(source), LOSSLESS_UP_TO)
        return exact if keep else encoder(number).ample(len(source))

    others = sum(len(data) for number, data in enumerate(asset.images) if number not in changed)
    # Encoding only the changed images, at high quality, is not tried with under half a byte for each of their texels.
    if limits.bytes is None or limits.bytes > others + sum(images[number][..., 0].size for number in changed) / 2:
        files = {number: ample(number) for number in sorted(changed)}
        if limits.bytes is None or others + sum(map(len, files.values())) <= limits.bytes:
            return files
    reserved = sum(len(data) for number, data in enumerate(asset.images) if number not in images)
    return dict(zip(images, allocate_bytes(list(map(encoder, images)), limits.bytes, reserved=reserved), strict=True))
