"""`pack`: one compressed GLB within a number of bytes, or within an error."""

from dataclasses import replace
from functools import cached_property
from numbers import Integral

import cv2
import numpy as np

from mien.asset import Asset, load
from mien.asset.formats import AssetLike
from mien.asset.gltf.write import file_of
from mien.asset.linked import texture_sides
from mien.asset.order import in_cache_order
from mien.budget.gaps import Gaps
from mien.budget.packing.ktx2 import encode_ktx2, encoder
from mien.budget.packing.precision import GRADES, at_grade
from mien.budget.packing.trade import Trade, as_read, bare_size
from mien.budget.review import BOUNDED
from mien.budget.settings import STRONGEST, Settings, check_fractions
from mien.budget.simplifier import Simplifier
from mien.budget.textures import Limits, Texturer
from mien.budget.textures.allot import TooFewBytesError
from mien.budget.textures.store import decoded, with_images
from mien.budget.textures.uses import uses_of
from mien.errors import BudgetError, about, warn
from mien.face.find import LandmarksLike
from mien.files import PathLike

TEXTURE_STRENGTH = 1.25  # which favours the face about as much in the textures
FILLED = 0.97  # of the budget
TRIES = 5
FAVOUR = 3.2  # how much more the face counts than in a LOD, about as in the trade


def pack(
    asset: AssetLike, *, bytes: int | None = None, max_error: float | None = None, ktx2: bool = False,
    saliency: PathLike = "facemap", strength: float = 1, table: PathLike | None = None, landmarks: LandmarksLike = None,
    lock: tuple[str, ...] | list[str] = (), seed: int = 0,
) -> Asset:  # fmt: skip
    """The asset that looks best in a GLB of at most so many `bytes`, as `save` writes it.

    With `max_error` in their place, about the smallest whose `face`, `hands` and `body` stay under that. Textures
    become WebP, or with `ktx2` GPU textures. Raises `BudgetError`, which names the least, if the bytes are too few.
    """
    if (bytes is None) == (max_error is None):
        raise BudgetError("give one budget: --bytes or --max-error")
    if not (bytes is None or isinstance(bytes, Integral)):
        raise BudgetError(f"a budget of {bytes} bytes is impossible; give a whole number")
    check_fractions([] if max_error is None else [max_error], "an error")
    if ktx2:
        encoder()
    steering = Settings(saliency=saliency, strength=strength, table=table, landmarks=landmarks, lock=lock, seed=seed)
    asset = load(asset)
    with about(asset.file):
        packer = Packer(asset, replace(steering, compress="meshopt"), ktx2=ktx2)
        packer.simplifier.favour, packer.simplifier.levels_errors = FAVOUR, bytes is None
        result = packer.within_bytes(bytes) if bytes is not None else packer.within_error(max_error or 0)
        if fault := Gaps(packer.simplifier).fault(result):
            warn(f"{asset.file or 'the asset'}: {fault}")
        return result


class Packer:
    def __init__(self, asset: Asset, settings: Settings, *, ktx2: bool) -> None:
        self.simplifier, self._ktx2 = Simplifier(replace(asset, shares_images=False), settings), ktx2
        self._source, self._levels = self.simplifier.original, dict[int, Asset]()

    @cached_property
    def _trade(self) -> Trade:
        return Trade(self.simplifier)

    @cached_property
    def _texturer(self) -> Texturer:
        settings = self.simplifier.settings
        settings = replace(settings, strength=min(TEXTURE_STRENGTH * settings.strength, STRONGEST))
        texturer = Texturer(self.simplifier.asset, settings, self.simplifier.anatomy.heads)
        texturer.seen = self.simplifier.seen
        return texturer

    def _mesh(self, count: int, grade: int) -> Asset:
        if count not in self._levels:
            (level,) = self.simplifier.chain([count], quiet=True)
            self._levels[count] = in_cache_order(level) if level is self._source else level
        return at_grade(self._levels[count], grade, self.simplifier.reference)

    def within_bytes(self, budget: int) -> Asset:
        total = self._source.triangle_count
        if not self._ktx2 and len(file_of(whole := self._mesh(total, 0))) <= budget:
            return whole
        (count, grade, _), fitting, low, high = (
            self._trade.split(budget),
            list[Asset](),
            self._trade.fewest - 1,
            total + 1,
        )
        for _ in range(TRIES):
            mesh = self._mesh(count, grade)
            made = self._textured(mesh, budget)
            if (size := len(file_of(made))) <= budget:
                fitting.append(made)
            low, high = (count, high) if size <= budget else (low, count)
            if FILLED * budget <= size <= budget or high - low <= 1:
                break
            # The textures cannot take up the difference, so the triangles must.
            counts = np.arange(low + 1, high, dtype=float)
            change = (self._trade.sizes(counts) / self._trade.sizes(np.array(float(count))) - 1) * bare_size(mesh)
            count = int(counts[np.abs(size + change - (1 + FILLED) / 2 * budget).argmin()])
        if fitting:
            return max(fitting, key=lambda own: own.triangle_count)
        least = self._textured(self._mesh(self._trade.fewest, len(GRADES) - 1), budget)
        if (size := len(file_of(least))) > budget:
            raise BudgetError(f"cannot go down to {budget:,} bytes: it needs {size:,} or more; raise the budget")
        return least

    def within_error(self, limit: float) -> Asset:
        """The probes say about where to look, and each result's true error corrects them."""
        best = self._mesh(self._source.triangle_count, 0)
        best = self._textured(best, 1 << 40) if self._ktx2 else best
        budgets, aim = (
            np.geomspace(self._trade.sizes(np.array(self._trade.fewest * 2.0)) + 2000, len(file_of(best)), 60),
            limit,
        )
        foretold = [self._trade.split(budget).error for budget in budgets]
        low, high = -1, len(budgets)
        for _ in range(TRIES):
            step = next((k for k, error in enumerate(foretold) if error <= aim), len(budgets) - 1)
            step = min(max(step, low + 1), high - 1)
            try:
                made = self.within_bytes(int(budgets[step]))
                error = self._error(made)
            except BudgetError:
                made, error = best, 2 * limit
            best, low, high = (made, low, step) if error <= limit else (best, step, high)
            if 0.93 * limit < error <= limit or high - low <= 1:
                break
            aim = foretold[step] * 0.97 * limit / max(error, 1e-6)
        if high == len(budgets) and (error := self._error(best)) > limit:
            raise BudgetError(f"cannot go down to an error of {limit}: rounding alone gives {error:.4f}; raise it")
        return best

    def _error(self, made: Asset) -> float:
        scores = self.simplifier.judge(as_read(made), back=False).scores()
        return max(scores.get(name, 0) for name in BOUNDED)

    def _textured(self, mesh: Asset, budget: int) -> Asset:
        """With images that fill the rest of the budget, or with the smallest if there is no room for any."""
        if not mesh.images:
            return mesh
        # Each image may add padding, and its texture an extension's name.
        room = budget - bare_size(mesh) - 60 * len(mesh.document.get("textures", [])) - 100
        try:
            made = self._with_webp(mesh, room)
        except TooFewBytesError as error:
            made = self._with_webp(mesh, error.needed)
        return _with_ktx2(mesh, made, room) if self._ktx2 else made

    def _with_webp(self, mesh: Asset, room: int) -> Asset:
        """The source's UVs are the mesh's too, so its own worth steers, and need not be carried over."""
        made = self._texturer(Limits(bytes=room, webp=not self._ktx2, quick=True))
        return with_images(mesh, {k: image for k, image in enumerate(made.images) if image is not mesh.images[k]})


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
