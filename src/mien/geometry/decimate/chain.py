"""Takes a mesh down through a list of triangle counts."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.geometry.decimate.collapse import collapse_pass
from mien.geometry.decimate.correction import corrections
from mien.geometry.decimate.lines import draw_lines, sharp_edges
from mien.geometry.decimate.locate import locate, some_triangle
from mien.geometry.decimate.mesh import Mesh, Problem, compacted, weld
from mien.geometry.decimate.refit import refit
from mien.geometry.decimate.samples import Samples, draw_samples
from mien.geometry.measure import nearest_corner, sum_at
from mien.geometry.weld import distinct_rows

# On the way to a target the mesh is refitted at these multiples of it, for this many rounds.
STAGES = ((2.0, 2), (1.5, 2), (1.2, 2), (1.08, 2), (1.0, 10))
LARGE, LARGE_STAGES = 20_000, ((1.0, 4),)  # errors at such a target are mostly under a pixel already
SAMPLES, FEWEST_SAMPLES, SAMPLE_BUDGET = 30, 10, 300_000  # to a triangle, and in all
FIRST_TRIALS, LATER_TRIALS = 2, 1  # for the first target that is reviewed, and for each that inherits its weights
TRIAL_FROM, TRIAL_ROUNDS = 8, 2  # a trial starts at this multiple of the target, and is refitted for so many rounds
MOST_CORRECTED = 64  # all trials together change no weight by more than this factor
HOPELESS = 100  # forced passes that would still be needed
IN_BLOCKS = 60_000  # triangles above which a pass runs in blocks
FARTHEST, FAR, NEAR = 0.7, 0.35, 0.06  # the share of edges tried in a pass, by distance from the target


class StuckError(Exception):
    """No edge can collapse any more."""

    def __init__(self, count: int) -> None:
        super().__init__(f"stuck at {count} triangles")
        self.count = count


class Matches(NamedTuple):
    """Points on the problem's mesh, each with the point on the result that stands for it."""

    source_corners: Array  # (N, 3)
    source_weights: Array  # (N, 3)
    corners: Array  # (N, 3)
    weights: Array  # (N, 3)
    trust: Array  # (N,) what a miss there costs


@dataclass(frozen=True, eq=False)
class Decimated:
    positions: Array  # (V, 3); equal on both sides of a seam
    triangles: Array  # (T, 3)
    values: Array  # (V, C)
    groups: Array  # (V,)
    sites: Array  # (V,) vertices with one number are one point, and must move as one
    corners: Array  # (V, 3) the problem's vertices around the point that each vertex stands for,
    weights: Array  # (V, 3) and its barycentric weights: for carrying any other attribute over
    matches: Matches | None = None  # for a mesh that moves

    def nearest(self) -> Array:
        """(V,) the problem's vertex that is closest to each one's point."""
        return nearest_corner(self.corners, self.weights)

    def leaders(self, *, by_group: bool = False) -> Array:
        """(V,) for each vertex, the one at its site that lies most exactly on a vertex of the problem."""
        keys = distinct_rows(self.sites, self.groups)[1] if by_group else self.sites
        order = np.lexsort((-self.weights.max(axis=1), keys))
        return order[np.searchsorted(keys[order], keys)]


Reviewer = Callable[[Decimated], tuple[Array, Array]]


def decimate(
    problem: Problem, targets: Iterable[int], *, polish: bool = True, review: Reviewer | None = None
) -> Iterator[Decimated]:
    """One mesh for each of the falling `targets`, with that many triangles or one or two fewer.

    The result repeats exactly, on any number of threads. Raises `StuckError` below the fewest
    triangles that keep every group and lock. Without `polish`, edges only collapse.

    `review` is shown trial results. It returns the error that each vertex of the problem, and each of the trial, is
    to blame for, and the weights are corrected by that.
    """
    chain, trials = _Chain(problem), FIRST_TRIALS
    for target in targets:
        if review and target <= LARGE and target < chain.mesh.size():
            chain.collapse(TRIAL_FROM * target, target)
            for _ in range(trials):
                chain.correct(target, review)
            trials = LATER_TRIALS
        stages = LARGE_STAGES if target > LARGE else STAGES
        for multiple, rounds in stages if polish else ((1, 0),):
            before = chain.mesh.size()
            chain.collapse(int(target * multiple), target)
            if rounds and (chain.mesh.size() < before):
                chain.refit(rounds)
        if chain.mesh.size() > target:
            raise StuckError(chain.mesh.size())
        yield chain.result()


def collapse_towards(problem: Problem, target: int) -> Decimated:
    """By collapses alone, to `target` triangles or as few as its seams and locks allow. Rules have no price."""
    while True:
        chain = _Chain(problem, strict=True)
        chain.collapse(target, target)
        if chain.mesh.size() <= target:
            return chain.result()
        target = chain.mesh.size()


def bare_problem(positions: Array, triangles: Array) -> Problem:
    """For a shape alone, about 1 across: no attribute counts, and every place weighs the same."""
    zeros = np.zeros(len(positions), np.int32)
    values, weights = np.tile((0, 0, 1, 0, 0), (len(zeros), 1)), np.ones((len(zeros), 6))
    return Problem(positions, triangles, values, weights, zeros, zeros, zeros > 0, values[:, :0], 5, np.ones(1))


def coarsen(positions: Array, triangles: Array, count: int) -> tuple[Array, Array]:
    """A welded copy of the bare shape with about `count` triangles at most."""
    size = np.ptp(positions, axis=0).max()
    chain = _Chain(bare_problem(positions / size, triangles))
    chain.collapse(count, count)
    return chain.mesh.positions * size, chain.mesh.site[chain.mesh.triangles]


class _Chain:
    """The source, the current mesh, and the wedge that each of the source's became."""

    def __init__(self, problem: Problem, *, strict: bool = False) -> None:
        self._strict = strict
        self.source, self._vertices, self._wedges = weld(problem)
        self.mesh = Mesh(*(array.copy() for array in self.source))
        self._border_weight, self._moves = problem.border_weight, problem.motion.size > 0
        self._became = np.arange(len(self.source.site), dtype=np.int32)
        self._reached, self._corrected = 0, np.ones(1)  # the last pass's highest key, and the trials' factors
        self._origin = self._became.copy()  # each current wedge's own in the source
        self._onto = self._became.copy()  # merges since the last compaction

    def collapse(self, count: int, target: int) -> None:
        forced, blocked, passes = False, True, 0
        while (before := self.mesh.size()) > count:
            near = before < (1.5 if target > LARGE else 4) * target
            share = NEAR if near else FAR if before < 5 * target + 20_000 else FARTHEST
            blocked &= before > max(IN_BLOCKS, 1.1 * count)
            shift, passes = 3163 * passes if blocked else None, passes + 1
            self.mesh, onto, self._reached = collapse_pass(
                self.mesh,
                count,
                share=share,
                border_weight=self._border_weight,
                forced=forced,
                shift=shift,
                reached=0 if self._strict else self._reached,
            )
            self._onto = onto[self._onto]
            removed = before - self.mesh.size()
            if forced and removed * HOPELESS < before - count:
                break
            forced = not blocked and removed < max(1, before * share / 30)
            blocked &= removed > before * share / 10
            if len(self.mesh.triangles) < 1.4 * len(self.mesh.site):
                self._compact()
        self._compact()

    def _compact(self) -> None:
        self.mesh, numbers = compacted(self.mesh)
        self._became = np.append(numbers[self._onto], np.int32(-1))[self._became]
        self._origin = self._origin[numbers >= 0]
        self._onto = np.arange(len(self.mesh.site), dtype=np.int32)

    @cached_property
    def _sharp(self) -> Array:
        return sharp_edges(self.source)

    def correct(self, target: int, review: Reviewer) -> None:
        """Try the rest of the way to `target` on a copy, and correct the weights by its review."""
        trial = copy.copy(self)
        trial.mesh = Mesh(*(array.copy() for array in self.mesh))
        trial.collapse(target, target)
        trial.refit(TRIAL_ROUNDS)
        of_vertices, of_trial = review(trial.result(matched=False))
        of_source = np.bincount(self._wedges, of_vertices, len(self._became))
        wanted = self._corrected * corrections(self.source, trial.mesh, trial._became, of_source, of_trial)
        factors = np.clip(wanted, 1 / MOST_CORRECTED, MOST_CORRECTED) / self._corrected
        self._corrected = self._corrected * factors
        self.source.weights[:] *= factors[:, None]
        sums = sum_at(
            self._became[:, None] + 1, np.c_[factors * self.source.mass, self.source.mass], len(self.mesh.site) + 1
        )
        self.mesh.weights[:] *= sums[1:, :1] / sums[1:, 1:]

    def refit(self, rounds: int) -> None:
        refit(self.mesh, self._samples(), draw_lines(self.source, self._sharp, self._became), rounds)

    def _samples(self) -> Samples:
        count = len(self.mesh.triangles)
        return draw_samples(
            self.source, self.mesh, self._became, int(np.clip(SAMPLE_BUDGET, FEWEST_SAMPLES * count, SAMPLES * count))
        )

    def _matches(self) -> Matches:
        samples = self._samples()
        weights, alive = locate(self.mesh, samples.points, samples.normals, samples.homes), samples.homes >= 0
        columns = (
            self._vertices[samples.wedges],
            samples.at,
            self.mesh.triangles[samples.homes],
            weights,
            samples.weights[:, 0],
        )
        return Matches(*(column[alive] for column in columns))

    def result(self, *, matched: bool = True) -> Decimated:
        mesh = self.mesh
        positions = mesh.positions[mesh.site]
        starts = some_triangle(self.source, self._origin)
        homes = starts.copy()
        weights = locate(self.source, positions, mesh.outward[mesh.site], homes)
        own = self.source.positions[self.source.site[self._origin]]
        unmoved = (own == positions).all(axis=1)
        homes[unmoved] = starts[unmoved]
        weights[unmoved] = self.source.triangles[homes[unmoved]] == self._origin[unmoved, None]
        corners = self._vertices[self.source.triangles[homes]]
        return Decimated(
            positions,
            mesh.triangles.copy(),
            mesh.values.copy(),
            mesh.group.copy(),
            mesh.site.copy(),
            corners,
            weights,
            self._matches() if self._moves and matched else None,
        )
