"""One asset made ready for simplifying, to any number of budgets."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from mien.arrays import Array
from mien.asset import Asset
from mien.budget import costs
from mien.budget.attention import Attention
from mien.budget.exposure import figure
from mien.budget.judge import Judge
from mien.budget.motion import motion_channels
from mien.budget.problem import flat_pieces, named_pieces, state_problem
from mien.budget.rebuild import rebuild
from mien.budget.settings import Settings
from mien.budget.share import shared_out
from mien.budget.tuck import tuck
from mien.errors import BudgetError, InputError, warn
from mien.geometry.decimate import Decimated, Problem, StuckError, decimate
from mien.perception.spread import FLOOR

KIND = "simplification"


class Simplifier(Attention):
    """Spends triangles by the simplification map."""

    def __init__(self, asset: Asset, settings: Settings) -> None:
        super().__init__(asset.unshared(), settings, KIND)
        self._locked, self._fixed_borders = (named_pieces(self.asset, n) for n in (settings.lock, settings.lock_border))

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.surface, self.face, self.maps.values)

    @cached_property
    def _kept(self) -> Array:
        if (flat := flat_pieces(self.surface)).all():
            raise InputError("its triangles have no area; export it again")
        return self._locked | flat

    @cached_property
    def problem(self) -> Problem:
        kept = self._kept
        body = figure(self.local) if self.source == "facemap" else np.zeros(1)
        attended = costs.attention(self.saliency, self.seen, body, self.settings.strength)
        motion = motion_channels(self.asset, self.local, self.from_world, self.settings.seed)
        return state_problem(self.asset, self.local, attended, motion, kept, self._fixed_borders)

    def chain(self, counts: Sequence[int], *, quiet: bool = False) -> list[Asset]:
        """An asset for each count, in the order given; all come from one descent."""
        total, kept = self.asset.triangle_count, int(self._kept[self.surface.pieces].sum())
        wanted = sorted({count for count in counts if count < total}, reverse=True)
        if len(wanted) < len(set(counts)) and not quiet:
            warn(f"{self.asset.file or 'the asset'}: has only {total:,} triangles, so that budget leaves it as it is")
        try:
            if wanted and wanted[-1] < kept + (~self._kept).sum():
                raise StuckError(int((~self._kept).sum()))
            meshes = self._meshes([count - kept for count in wanted]) if wanted else ()
            made = {count: self._finish(mesh) for count, mesh in zip(wanted, meshes, strict=True)}
        except StuckError as error:
            raise BudgetError(
                f"cannot go down to {wanted[-1]:,} triangles: its parts, seams and locks need {error.count + kept:,} "
                "or more; raise the budget"
            ) from None
        return [made.get(count, self.asset) for count in counts]

    def _finish(self, mesh: Decimated) -> Asset:
        if not self.settings.symmetric and self.settings.method == "collapse":
            mesh = tuck(mesh, self.local, self.seen.at_rest, self.problem.locked)
        result = rebuild(self.asset, self.local, self.from_world, mesh, self.problem.locked)
        if self.settings.bake_normals:
            from mien.budget.bake import bake_normals

            return bake_normals(self.asset, result, ~self._kept)
        return result

    def _meshes(self, counts: list[int]) -> Iterator[Decimated]:
        if self.settings.method == "remesh":
            from mien.geometry.remesh import remesh

            return remesh(self.problem, self.saliency ** -(self.settings.strength / 2), counts)
        run = self._symmetric if self.settings.symmetric else decimate
        if self.settings.face_share is None:
            return run(self.problem, counts)
        on_face = (self.maps.values > 2 * FLOOR).astype(float)
        held = self.surface.triangles[self._kept[self.surface.pieces]]
        return (
            next(run(shared_out(self.problem, count, self.settings.face_share, on_face, held, run), [count]))
            for count in counts
        )

    def _symmetric(self, problem: Problem, targets: Iterable[int], *, polish: bool = True) -> Iterator[Decimated]:
        """The mirror is near the face's own or, without a face, near one of the file's axes."""
        from mien.geometry.decimate.symmetry import decimate_mirrored

        axes = self.from_world[:3, :3].T / np.linalg.norm(self.from_world[:3, 0])
        centre = (problem.positions.min(axis=0) + problem.positions.max(axis=0)) / 2
        guesses = [(np.eye(3)[0], 0.0)] if self.uses_face else [(axis, float(axis @ centre)) for axis in axes]
        return decimate_mirrored(problem, targets, guesses, polish=polish)
