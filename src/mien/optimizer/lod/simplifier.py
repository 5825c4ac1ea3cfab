"""Simplifies one asset to any number of triangle counts, and computes only once what those levels share."""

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
from mien.optimizer.importance.asset_importance import Importance
from mien.optimizer.importance.motion import motion_channels
from mien.optimizer.importance.weights import error_weights
from mien.optimizer.lod.error_feedback import ErrorFeedback
from mien.optimizer.lod.face_share import with_face_share
from mien.optimizer.lod.facets import faceted_pieces, with_facets
from mien.optimizer.lod.poke_through import PokeThroughSolver
from mien.optimizer.lod.posed_source import PosedSource
from mien.optimizer.lod.problem import build_problem, flat_pieces, named_pieces
from mien.optimizer.lod.rebuild import rebuild
from mien.optimizer.lod.repair import repaired
from mien.optimizer.metrics.asset_metric import AssetMetric
from mien.optimizer.settings import FEWEST_TRIANGLES, Settings
from mien.perception.facemap.saliency_map import FLOOR, Saliency

KIND = "simplification"


class Simplifier(Importance):
    """Allocates triangles by the saliency map for simplification. `asset` is the `original` after any repairs."""

    def __init__(
        self, asset: Asset, settings: Settings, heads: tuple[Head, ...] | None = None, *, face_weight: float = 1,
        even_errors: bool = False,
    ) -> None:  # fmt: skip
        """`face_weight` scales the face's errors. With `even_errors`, the worst region counts most instead."""
        self._face_weight, self._even_errors = face_weight, even_errors
        self.original = asset = asset.unshared().compressed(settings.compress)
        self._locked, self._fixed_borders = (named_pieces(asset, n) for n in (settings.lock, settings.lock_border))
        self._locked_parts = {part for (part, _), own in zip(asset.instances(), self._locked, strict=True) if own}
        super().__init__(repaired(asset, self._locked_parts), settings, KIND, heads)

    @cached_property
    def reference(self) -> Saliency:
        """The saliency maps on the asset before any repairs, which is what levels are compared with."""
        if self.asset is self.original:
            return self.maps
        return Saliency.of(Anatomy(self.original, flatten(self.original), self.anatomy.heads), self._table, KIND)

    @cached_property
    def metric(self) -> AssetMetric:
        return AssetMetric(self.reference)

    @cached_property
    def expressions(self) -> Expressions:
        """The expressions to check. The baselines never search for the face, so they use the targets that move most."""
        return self.anatomy.expressions if self.uses_anatomy else expressions_of(self.asset, self.surface, ())

    @cached_property
    def _kept(self) -> Array:
        """Marks the pieces that are not simplified, because they are locked or have no area."""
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
        for hand in self.anatomy.hands if self.uses_anatomy else ():
            hands[hand] = 1
        weights = error_weights(self.saliency, self.seen, self.body, hands, self.zoom, self.settings.strength)
        motion = motion_channels(self.asset, self.local, self.from_world, self.settings.seed)
        return build_problem(self.asset, self.local, weights, motion, kept, self._fixed_borders)

    @cached_property
    def _posed(self) -> PosedSource:
        return PosedSource(self.anatomy, ~self._kept[self.surface.pieces])

    @cached_property
    def _poke_through(self) -> PokeThroughSolver:
        return PokeThroughSolver(self._posed, self.seen.area, self.problem.weights, self.problem.locked)

    @cached_property
    def _feedback(self) -> ErrorFeedback | None:
        """None for the baselines and for painted maps, which it would overrule."""
        if self.source != "facemap" or not self.settings.strength:
            return None
        return ErrorFeedback(
            self._posed,
            self.saliency,
            self.settings.strength,
            even_errors=self._even_errors,
            face_weight=self._face_weight,
        )

    def prepare(self) -> None:
        """Draw the pictures of the source that every level needs. `chain` does so by itself if this is not called."""
        _ = self._feedback, self.uses_anatomy and self._poke_through.views

    def chain(self, counts: Sequence[int], *, quiet: bool = False) -> list[Asset]:
        """Make an asset for each count, in the order given. All of them are made in one simplification pass."""
        total = self.original.triangle_count
        kept = int(self._kept[self.surface.pieces].sum())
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
        """Make quick levels for decreasing `counts`, by edge collapses alone.

        The list ends before the first count that cannot be reached. If that is the first one, it holds the source.
        """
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
            mesh = self._poke_through(mesh)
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
                else decimate(self.problem, counts, review=self._feedback)
            )
        if not self.anatomy.heads:
            raise NoFaceError("no face or head found to give a share to; leave --face-share out, or give --landmarks")
        on_face = (self.maps.values > 2 * FLOOR).astype(float)
        held = self.surface.triangles[self._kept[self.surface.pieces]]
        return (
            next(run(with_face_share(self.problem, count, self.settings.face_share, on_face, held, run), [count]))
            for count in counts
        )

    def _symmetric(self, problem: Problem, targets: Iterable[int], *, polish: bool = True) -> Iterator[Decimated]:
        """Decimate symmetrically. The mirror plane is sought near the face's, or else across one of the file's axes."""
        from mien.geometry.decimate.symmetry import decimate_mirrored

        axes = self.from_world[:3, :3].T / np.linalg.norm(self.from_world[:3, 0])
        centre = (problem.positions.min(axis=0) + problem.positions.max(axis=0)) / 2
        guesses = (
            [(np.eye(3)[0], 0.0)]
            if self.uses_anatomy and self.anatomy.heads
            else [(axis, float(axis @ centre)) for axis in axes]
        )
        return decimate_mirrored(problem, targets, guesses, polish=polish)
