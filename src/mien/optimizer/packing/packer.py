"""`pack`: one compressed GLB within a number of bytes, or within an error."""

from dataclasses import replace
from functools import cached_property, partial
from numbers import Integral

import numpy as np

from mien.asset import Asset, load
from mien.asset.formats.dispatch import AssetLike
from mien.asset.formats.gltf.write import file_of
from mien.asset.order import in_cache_order
from mien.errors import BudgetError, about, warn
from mien.face.landmarks.detection import LandmarksLike
from mien.io.files import PathLike
from mien.optimizer.lod.simplifier import Simplifier
from mien.optimizer.lod.surface_distance import SurfaceDistance
from mien.optimizer.packing.ktx2 import encoder
from mien.optimizer.packing.precision import GRADES, at_grade
from mien.optimizer.packing.rate_control import RateModel, as_read, bare_size
from mien.optimizer.packing.textures import PackedTextures
from mien.optimizer.settings import Settings, check_fractions
from mien.runtime.blas import one_thread
from mien.runtime.jit import together

FILLED = 0.97  # of the budget
TRIES = 5
FAVOUR = 6.0  # how much more the face counts than in a LOD, about as in the trade


def pack(
    asset: AssetLike, *, bytes: int | None = None, max_error: float | None = None, ktx2: bool = False,
    saliency: PathLike = "facemap", strength: float = 1, table: PathLike | None = None, landmarks: LandmarksLike = None,
    lock: tuple[str, ...] | list[str] = (), seed: int = 0,
) -> Asset:  # fmt: skip
    """The asset that looks best in a GLB of at most so many `bytes`, as `save` writes it.

    With `max_error` in their place, about the smallest whose `face`, `hands` and `body` stay under that. Textures
    become JPEG or WebP, or with `ktx2` GPU textures. Raises `BudgetError` if the bytes are too few.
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
    with about(asset.file), one_thread():
        asset, steering = replace(asset, shares_images=False), replace(steering, compress="meshopt")
        packer = Packer(Simplifier(asset, steering, favour=FAVOUR, even_errors=bytes is None), ktx2=ktx2)
        result = packer.within_bytes(bytes) if bytes is not None else packer.within_error(max_error or 0)
        if fault := SurfaceDistance(packer.simplifier).fault(result):
            warn(f"{asset.file or 'the asset'}: {fault}")
        return result


class Packer:
    def __init__(self, simplifier: Simplifier, *, ktx2: bool) -> None:
        self.simplifier, self._ktx2 = simplifier, ktx2
        self._source, self._levels = self.simplifier.original, dict[int, Asset]()

    @cached_property
    def _trade(self) -> RateModel:
        return RateModel(self.simplifier)

    @cached_property
    def _textures(self) -> PackedTextures:
        return PackedTextures(self.simplifier, ktx2=self._ktx2)

    def _mesh(self, count: int, grade: int) -> Asset:
        if count not in self._levels:
            (level,) = self.simplifier.chain([count], quiet=True)
            self._levels[count] = in_cache_order(level) if level is self._source else level
        return at_grade(self._levels[count], grade, self.simplifier.reference)

    def within_bytes(self, budget: int) -> Asset:
        total = self._source.triangle_count
        may_fit = not self._ktx2 and sum(map(len, self._source.images)) + 4 * total <= budget  # as bytes a triangle
        if may_fit and len(file_of(whole := self._mesh(total, 0))) <= budget:
            return whole
        count, grade, bare, _ = self._trade.split(budget)
        fitting, low, high = list[Asset](), self._trade.fewest - 1, total + 1
        # Neither the mesh nor the textures keep every core busy alone.
        together(partial(self._mesh, count, grade), partial(self._textures.choose_sizes, self._room(budget, bare)))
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
        return self.simplifier.judge(as_read(made), back=False).worst()

    def _room(self, budget: float, bare: float) -> int:
        """The bytes left for images. Each may add padding, and its texture an extension's name."""
        return int(budget - bare) - 60 * len(self._source.document.get("textures", [])) - 100

    def _textured(self, mesh: Asset, budget: int) -> Asset:
        return self._textures.on(mesh, self._room(budget, bare_size(mesh))) if mesh.images else mesh
