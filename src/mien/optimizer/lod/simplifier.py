"""One asset made ready for simplifying, to any number of budgets."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, flatten
from mien.asset.order import in_cache_order
from mien.errors import BudgetError, InputError, NoFaceError, warn
from mien.face.landmarks.anatomy import Anatomy
from mien.face.landmarks.morph_expressions import Expressions, expressions_of
from mien.face.landmarks.points import Head
from mien.geometry.decimate import Decimated, Problem, StuckError, decimate
from mien.optimizer.importance import weights as costs
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.importance.motion import motion_channels
from mien.optimizer.lod.error_feedback import ErrorFeedback
from mien.optimizer.lod.face_share import shared_out
from mien.optimizer.lod.facets import faceted_pieces, with_facets
from mien.optimizer.lod.poke_through import PokeThroughSolver
from mien.optimizer.lod.posed_source import PosedSource
from mien.optimizer.lod.problem import flat_pieces, named_pieces, state_problem
from mien.optimizer.lod.rebuild import rebuild
from mien.optimizer.lod.repair import repaired
from mien.optimizer.metrics.asset_metric import AssetMetric
from mien.optimizer.settings import FEWEST_TRIANGLES, Settings
from mien.perception.facemap.saliency_map import FLOOR, Saliency

KIND = "simplification"


class Simplifier(Importance):
    """Spends triangles by the simplification map. `asset` is the `original` after any repairs."""

    def __init__(
        self, asset: Asset, settings: Settings, heads: tuple[Head, ...] | None = None, *, favour: float = 1,
        even_errors: bool = False,
    ) -> None:  # fmt: skip
        """`favour` multiplies what the face counts for. With `even_errors`, the worst region counts most instead."""
        self._favour, self._even_errors = favour, even_errors
        self.original = asset = asset.unshared().compressed(settings.compress)
        self._locked, self._fixed_borders = (named_pieces(asset, n) for n in (settings.lock, settings.lock_border))
        self._locked_parts = {part for (part, _), own in zip(asset.instances(), self._locked, strict=True) if own}
        super().__init__(repaired(asset, self._locked_parts), settings, KIND, heads)

    @cached_property
    def reference(self) -> Saliency:
        """The maps on the asset as it was given, which is what levels are judged against."""
        if self.asset is self.original:
            return self.maps
        return Saliency.of(Anatomy(self.original, flatten(self.original), self.anatomy.heads), self._table, KIND)

    @cached_property
    def judge(self) -> AssetMetric:
        return AssetMetric(self.reference)

    @cached_property
    def expressions(self) -> Expressions:
        """The baselines never look for the face, so theirs are the targets that move most."""
        return self.anatomy.expressions if self.uses_anatomy else expressions_of(self.asset, self.surface, ())

    @cached_property
    def _kept(self) -> Array:
        if (flat := flat_pieces(self.surface)).all():
            raise InputError("its triangles have no area; export it again")
        return self._locked | flat

    @cached_property
    def _faceted(self) -> Array:
        return faceted_pieces(self.asset, self.surface) & ~self._kept

    @cached_property
    def problem(self) -> Problem:
        kept = self._kept
        hands = np.zeros(len(self.surface.positions))
        for hand in self.anatomy.hands if self.source == "facemap" else ():
            hands[hand] = 1
        attended = costs.attention(self.saliency, self.seen, self.body, hands, self.zoom, self.settings.strength)
        motion = motion_channels(self.asset, self.local, self.from_world, self.settings.seed)
        return state_problem(self.asset, self.local, attended, motion, kept, self._fixed_borders)

    @cached_property
    def _stage(self) -> PosedSource:
        return PosedSource(self.anatomy, ~self._kept[self.surface.pieces])

    @cached_property
    def _tucker(self) -> PokeThroughSolver:
        return PokeThroughSolver(self._stage, self.seen.area, self.problem.weights, self.problem.locked)

    @cached_property
    def _review(self) -> ErrorFeedback | None:
        """The baselines and painted maps say by themselves where triangles go."""
        if self.source != "facemap" or not self.settings.strength:
            return None
        return ErrorFeedback(
            self._stage, self.saliency, self.settings.strength, level=self._even_errors, favour=self._favour
        )

    def prepare(self) -> None:
        """Draw the pictures of the source that every level needs. `chain` does so by itself if this is not called."""
        _ = self._review, self.uses_anatomy and self._tucker.views

    def chain(self, counts: Sequence[int], *, quiet: bool = False) -> list[Asset]:
        """An asset for each count, in the order given; all come from one descent."""
        total, kept = self.original.triangle_count, int(self._kept[self.surface.pieces].sum())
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
        return [made.get(count, self.original) for count in counts]

    @cached_property
    def fewest(self) -> int:
        """About the fewest triangles that it can have."""
        kept = int(self._kept[self.surface.pieces].sum())
        return min(kept + max(FEWEST_TRIANGLES, 4 * int((~self._kept).sum())), self.original.triangle_count)

    def drafts(self, counts: Sequence[int]) -> list[Asset]:
        """Quick levels for falling `counts`, by collapses alone. One that cannot be reached is the source."""
        kept, made = int(self._kept[self.surface.pieces].sum()), []
        with suppress(StuckError):
            for mesh in decimate(self.problem, [count - kept for count in counts], polish=False):
                level = rebuild(
                    self.asset, self.local, self.from_world, replace(mesh, matches=None), self.problem.locked
                )
                made.append(in_cache_order(with_facets(self.asset, level, self._faceted)))
        return made or [self.original]

    def _finish(self, mesh: Decimated) -> Asset:
        if self.uses_anatomy and not self.settings.symmetric and self.settings.method == "collapse":
            mesh = self._tucker(mesh)
        result = rebuild(self.asset, self.local, self.from_world, mesh, self.problem.locked)
        if self.settings.bake_normals:
            from mien.optimizer.lod.normal_baking import bake_normals

            result = bake_normals(self.original, result, ~self._kept)
        else:
            result = with_facets(self.asset, result, self._faceted)
        return in_cache_order(result, self._locked_parts)

    def _meshes(self, counts: list[int]) -> Iterator[Decimated]:
        if self.settings.method == "remesh":
            from mien.geometry.remesh import remesh

            return remesh(self.problem, self.saliency ** -(self.settings.strength / 2), counts)
        run = self._symmetric if self.settings.symmetric else decimate
        if self.settings.face_share is None:
            return (
                run(self.problem, counts)
                if self.settings.symmetric
                else decimate(self.problem, counts, review=self._review)
            )
        if not self.anatomy.heads:
            raise NoFaceError("no face or head found to give a share to; leave --face-share out, or give --landmarks")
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
        guesses = (
            [(np.eye(3)[0], 0.0)]
            if self.uses_anatomy and self.anatomy.heads
            else [(axis, float(axis @ centre)) for axis in axes]
        )
        return decimate_mirrored(problem, targets, guesses, polish=polish)
