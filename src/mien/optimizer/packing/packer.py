"""Searches for the triangle count, precision and textures that fit one GLB to a budget of bytes or of error."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from mien.asset import Asset, encode, load
from mien.asset.formats.dispatch import AssetLike
from mien.asset.formats.gltf.write import file_of
from mien.asset.order import in_cache_order
from mien.errors import BudgetError, about
from mien.face.landmarks.detection import LandmarksLike
from mien.io.files import PathLike, total_bytes
from mien.optimizer.lod.simplifier import Simplifier
from mien.optimizer.lod.surface_distance import SurfaceDistance, warn_of_fault
from mien.optimizer.packing.ktx2 import encoder
from mien.optimizer.packing.precision import GRADES, at_grade
from mien.optimizer.packing.rate_control import RateModel, as_read, bare_size
from mien.optimizer.packing.textures import PackedTextures
from mien.optimizer.settings import Settings, check_bytes, check_fractions
from mien.optimizer.writing import OnWritten, add_report, write_outputs
from mien.runtime.blas import one_thread
from mien.runtime.jit import together
from mien.web.reports.outputs import Outputs

# The search ends when a file fills this share of its budget, or after TRIES files. Raising either wastes fewer bytes
# and takes longer.
FILLED = 0.97
TRIES = 5
# How much more the face counts than in a LOD. It is set to about the weight that `RateModel` gives the face, and
# trades the body's error against the face's in benchmarks/small_files.py.
FACE_WEIGHT = 6.0


def pack(
    asset: AssetLike, *, bytes: int | None = None, max_error: float | None = None, ktx2: bool = False,
    lock: Sequence[str] = (), saliency: PathLike = "facemap", strength: float = 1, table: PathLike | None = None,
    landmarks: LandmarksLike = None, seed: int = 0, output: PathLike | None = None, report: PathLike | None = None,
    on_written: OnWritten | None = None,
) -> Asset:  # fmt: skip
    """Make the asset that looks best in a compressed GLB of a given size.

    Give either `bytes` or `max_error`.

    Parameters
    ----------
    asset : Asset or path
        The source, which is not changed.
    bytes : int, optional
        The most bytes for the whole file.
    max_error : float, optional
        A bound on the `face`, `hands` and `body` errors (mean FLIP, from 0 to 1). The file is about the smallest that
        stays under it.
    ktx2 : bool, default False
        Write GPU textures in place of JPEG or WebP. This needs the program `ktx` or `basisu`.
    lock : sequence of str, default ()
        Names of nodes, meshes or materials that are not simplified.
    saliency, strength, table, landmarks
        Where viewers look, and how much that counts, as for `lod`. By default FaceMap's map is used at strength 1.
    seed : int, default 0
        Seeds the random projection of a rig's motion.
    output : path, optional
        A .glb or .vrm file to write the result to.
    report : path, optional
        An .html file for a page that shows the result beside its source.
    on_written : callable, optional
        Is called with a `Written` once the files are written.

    Returns
    -------
    Asset
        The result, which `save` writes within the budget. If it has lost its shape, there is a `MienWarning`.

    Raises
    ------
    MienError
        If the budget cannot be met, an input or an option cannot be used, or a file cannot be written.
    """
    if (bytes is None) == (max_error is None):
        raise BudgetError("give one budget: --bytes or --max-error")
    check_bytes(bytes)
    check_fractions([] if max_error is None else [max_error], "an error")
    if ktx2:
        encoder()  # fails before any work if there is no such program
    settings = Settings(
        saliency=saliency, strength=strength, table=table, landmarks=landmarks, lock=lock, seed=seed, compress="meshopt"
    )
    outputs = Outputs(output, endings=(".glb", ".vrm"), report=report, inputs=settings.files)
    source = load(asset)
    outputs.protect(source.sources)
    with about(source.file), one_thread():
        embedded = replace(source, shares_images=False)
        simplifier = Simplifier(embedded, settings, face_weight=FACE_WEIGHT, even_errors=bytes is None)
        packer = Packer(simplifier, ktx2=ktx2)
        made = packer.within_bytes(bytes) if bytes is not None else packer.within_error(max_error or 0)
        warn_of_fault(source, SurfaceDistance(simplifier).fault(made))
    if output:
        outputs.files |= encode(made, output)
    summary = {
        "file": str(output or ""),
        "bytes": sum(map(len, outputs.files.values())),
        "triangles": made.triangle_count,
        "texture_bytes": sum(map(len, made.images)),
        "source_bytes": total_bytes(source.sources),
    }
    if report:
        from mien.optimizer.compare import compare

        add_report(outputs, compare(source, made, landmarks=landmarks, table=table))
    write_outputs(outputs, summary, on_written)
    return made


class Packer:
    """Runs the search of `pack` on one asset, and keeps the levels that it has made."""

    def __init__(self, simplifier: Simplifier, *, ktx2: bool) -> None:
        self.simplifier, self._ktx2 = simplifier, ktx2
        self._source = simplifier.original
        self._levels: dict[int, Asset] = {}

    @cached_property
    def _rates(self) -> RateModel:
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
        """Start from the rate model's split of the bytes, and correct the triangle count by each file's size."""
        total = self._source.triangle_count
        may_fit = not self._ktx2 and sum(map(len, self._source.images)) + 4 * total <= budget  # 4 bytes a triangle
        if may_fit and len(file_of(whole := self._mesh(total, 0))) <= budget:
            return whole
        count, grade, bare, _ = self._rates.split(budget)
        fitting: list[Asset] = []
        low, high = self._rates.fewest - 1, total + 1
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
            change = (self._rates.sizes(counts) / self._rates.sizes(np.array(float(count))) - 1) * bare_size(mesh)
            count = int(counts[np.abs(size + change - (1 + FILLED) / 2 * budget).argmin()])
        if fitting:
            return max(fitting, key=lambda own: own.triangle_count)
        least = self._textured(self._mesh(self._rates.fewest, len(GRADES) - 1), budget)
        if (size := len(file_of(least))) > budget:
            raise BudgetError(f"cannot go down to {budget:,} bytes: it needs {size:,} or more; raise the budget")
        return least

    def within_error(self, limit: float) -> Asset:
        """Pick a budget by the rate model's predicted errors, and correct it by each result's measured error."""
        best = self._mesh(self._source.triangle_count, 0)
        best = self._textured(best, 1 << 40) if self._ktx2 else best
        smallest = self._rates.sizes(np.array(self._rates.fewest * 2.0)) + 2000
        budgets = np.geomspace(smallest, len(file_of(best)), 60)
        aim = limit
        predicted = [self._rates.split(budget).error for budget in budgets]
        low, high = -1, len(budgets)
        for _ in range(TRIES):
            step = next((k for k, error in enumerate(predicted) if error <= aim), len(budgets) - 1)
            step = min(max(step, low + 1), high - 1)
            try:
                made = self.within_bytes(int(budgets[step]))
                error = self._error(made)
            except BudgetError:
                made, error = best, 2 * limit
            best, low, high = (made, low, step) if error <= limit else (best, step, high)
            if 0.93 * limit < error <= limit or high - low <= 1:
                break
            aim = predicted[step] * 0.97 * limit / max(error, 1e-6)
        if high == len(budgets) and (error := self._error(best)) > limit:
            raise BudgetError(f"cannot go down to an error of {limit}: rounding alone gives {error:.4f}; raise it")
        return best

    def _error(self, made: Asset) -> float:
        return self.simplifier.metric(as_read(made), back=False).worst()

    def _room(self, budget: float, bare: float) -> int:
        """Return the bytes left for images, less a reserve for each texture's padding and extension name."""
        return int(budget - bare) - 60 * len(self._source.document.get("textures", [])) - 100

    def _textured(self, mesh: Asset, budget: int) -> Asset:
        return self._textures.on(mesh, self._room(budget, bare_size(mesh))) if mesh.images else mesh
