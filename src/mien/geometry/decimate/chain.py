"""Decimates a mesh to each of a list of triangle counts, in one run of collapse passes and refits."""

import copy
import itertools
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

# The constants below trade time against error. benchmarks/collapse.py times the passes, and
# benchmarks/whole_characters.py measures the error of the results.

# Refitting. On the way to a target, the mesh is refitted at each (multiple of the target, number of rounds). Early
# refits give the later collapses a better mesh to choose from, but each takes time.
STAGES = ((2.0, 2), (1.5, 2), (1.2, 2), (1.08, 2), (1.0, 10))
LARGE = 20_000  # above this target most errors are already under a pixel, so it gets less refitting and no trials
LARGE_STAGES = ((1.0, 4),)
SAMPLE_BUDGET = 300_000  # samples in a refit; its time grows with them, and its noise falls
FEWEST_SAMPLES, MOST_SAMPLES = 10, 30  # for each triangle; these limits override the budget

# Trials. Each one runs the collapses on a copy and has the result reviewed, so they are kept few and rough.
FIRST_TRIALS = 2  # for the first target that is reviewed
LATER_TRIALS = 1  # for each later one, which starts with corrected weights
TRIAL_FROM = 8  # trials start at this multiple of the target; a higher one is slower, but lets the weights change more
TRIAL_ROUNDS = 2  # of refitting
MOST_CORRECTED = 64  # all trials together change no weight by more than this factor, in case the reviews mislead

# The share of the edges that a pass tries. A large share needs fewer passes. A small one stays closer to the order of
# cost, which matters most near the target.
NEAR_SHARE, FAR_SHARE, FARTHEST_SHARE = 0.06, 0.35, 0.7
NEAR, LARGE_NEAR = 4, 1.5  # a mesh is near below this multiple of the target; the second is for a LARGE target
FAR, FAR_MARGIN = 5, 20_000  # a mesh is farthest above this multiple of the target plus so many triangles

# Parallel passes. They are faster, but they sort edges only roughly and cannot collapse those between two blocks.
IN_BLOCKS = 60_000  # with fewer triangles there are too few blocks to share among threads
BLOCKS_UNTIL = 1.1  # times the count that is wanted; serial passes do the rest, as they can stop at an exact count
BLOCK_SHIFT = 3163  # sites by which the blocks move in each pass; it is odd, so their boundaries do not repeat
BLOCKS_STALL = 10  # parallel passes end when one removes this many times fewer triangles than its share

# Forced passes may fold UVs and change the topology, so they are a last resort.
SERIAL_STALL = 30  # one follows a pass that removes this many times fewer triangles than its share
HOPELESS = 100  # give up if, at the present rate, more forced passes than this are still needed

# A closed mesh has two triangles for each vertex. Below this ratio, so many wedges are unused that dropping them
# saves more time than it takes.
COMPACT_BELOW = 1.4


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
    trust: Array  # (N,) the weight of an error at each point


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
    """Yield one mesh for each of the decreasing `targets`, with that many triangles or one or two fewer.

    The result is exactly the same on any number of threads. Without `polish`, edges collapse but the mesh is not
    refitted. Raises `StuckError` if a target is too low to keep every group and every locked vertex.

    `review` is called with trial results. It returns the error that is attributed to each vertex of the problem, and to
    each vertex of the trial. The weights are then corrected by those errors.
    """
    chain = _Chain(problem)
    trials = FIRST_TRIALS
    for target in targets:
        if review and target <= LARGE and target < chain.mesh.size():
            chain.tune_weights(target, review, trials)
            trials = LATER_TRIALS
        if polish:
            chain.collapse_and_refit(target)
        else:
            chain.collapse(target, target)
        if chain.mesh.size() > target:
            raise StuckError(chain.mesh.size())
        yield chain.result()


def collapse_towards(problem: Problem, target: int) -> Decimated:
    """Collapse edges down to `target` triangles, or to as few as the seams and locks allow. Nothing is refitted.

    Unlike in `decimate`, very cheap edges are not exempt from the checks against flips and changes of topology.
    """
    while True:
        chain = _Chain(problem, strict=True)
        chain.collapse(target, target)
        if chain.mesh.size() <= target:
            return chain.result()
        target = chain.mesh.size()


def bare_problem(positions: Array, triangles: Array) -> Problem:
    """A problem for a shape that is about 1 across, with no attributes and with equal weights everywhere."""
    zeros = np.zeros(len(positions), np.int32)
    values, weights = np.tile((0, 0, 1, 0, 0), (len(zeros), 1)), np.ones((len(zeros), 6))
    return Problem(positions, triangles, values, weights, zeros, zeros, zeros > 0, values[:, :0], 5, np.ones(1))


def coarsen(positions: Array, triangles: Array, count: int) -> tuple[Array, Array]:
    """Return the positions and triangles of a welded copy with at most about `count` triangles."""
    size = np.ptp(positions, axis=0).max()
    chain = _Chain(bare_problem(positions / size, triangles))
    chain.collapse(count, count)
    return chain.mesh.positions * size, chain.mesh.site[chain.mesh.triangles]


def _share_to_try(size: int, target: int) -> float:
    """The share of its edges that a pass tries on a mesh of `size` triangles."""
    if size < (LARGE_NEAR if target > LARGE else NEAR) * target:
        return NEAR_SHARE
    return FAR_SHARE if size < FAR * target + FAR_MARGIN else FARTHEST_SHARE


class _Chain:
    """The state of a decimation: the source, the current mesh, and the mapping between their wedges."""

    def __init__(self, problem: Problem, *, strict: bool = False) -> None:
        self._strict = strict
        self.source, self._vertices, self._wedges = weld(problem)
        self.mesh = Mesh(*(array.copy() for array in self.source))
        self._border_weight = problem.border_weight
        self._moves = problem.motion.size > 0
        self._became = np.arange(len(self.source.site), dtype=np.int32)  # each source wedge's current one, or -1
        self._origin = self._became.copy()  # each current wedge's own in the source
        self._onto = self._became.copy()  # merges since the last compaction
        self._reached = 0  # the highest key that the last pass collapsed
        self._corrected = np.ones(1)  # the factors that the trials have applied to the weights so far

    def collapse_and_refit(self, target: int) -> None:
        for multiple, rounds in LARGE_STAGES if target > LARGE else STAGES:
            before = self.mesh.size()
            self.collapse(int(target * multiple), target)
            if self.mesh.size() < before:
                self.refit(rounds)

    def collapse(self, count: int, target: int) -> None:
        """Collapse edges down to `count` triangles, or as far as possible, on the way to the final `target`."""
        self._collapse_in_blocks(count, target)
        self._collapse_serially(count, target)
        self._compact()

    def _collapse_in_blocks(self, count: int, target: int) -> None:
        """Run parallel passes while the mesh is large and they make good progress."""
        for number in itertools.count():
            size = self.mesh.size()
            if size <= max(IN_BLOCKS, BLOCKS_UNTIL * count):
                return
            share = _share_to_try(size, target)
            removed = self._run_pass(count, share, shift=BLOCK_SHIFT * number)
            if removed <= size * share / BLOCKS_STALL:
                return

    def _collapse_serially(self, count: int, target: int) -> None:
        """Run passes until `count` is reached. A pass that stalls is followed by a forced one."""
        forced = False
        while (size := self.mesh.size()) > count:
            share = _share_to_try(size, target)
            removed = self._run_pass(count, share, forced=forced)
            if forced and removed * HOPELESS < size - count:
                return
            forced = removed < max(1, size * share / SERIAL_STALL)

    def _run_pass(self, count: int, share: float, *, forced: bool = False, shift: int | None = None) -> int:
        """Run one `collapse_pass`, and return how many triangles it removed."""
        before = self.mesh.size()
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
        if len(self.mesh.triangles) < COMPACT_BELOW * len(self.mesh.site):
            self._compact()
        return before - self.mesh.size()

    def _compact(self) -> None:
        self.mesh, numbers = compacted(self.mesh)
        self._became = np.append(numbers[self._onto], np.int32(-1))[self._became]
        self._origin = self._origin[numbers >= 0]
        self._onto = np.arange(len(self.mesh.site), dtype=np.int32)

    @cached_property
    def _sharp(self) -> Array:
        return sharp_edges(self.source)

    def tune_weights(self, target: int, review: Reviewer, trials: int) -> None:
        """Collapse to where trials start, and correct the weights by so many `trials`."""
        self.collapse(TRIAL_FROM * target, target)
        for _ in range(trials):
            self._correct(target, review)

    def _correct(self, target: int, review: Reviewer) -> None:
        """Decimate a copy to `target`, and correct the weights by the errors that `review` finds in it."""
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
            self.source,
            self.mesh,
            self._became,
            int(np.clip(SAMPLE_BUDGET, FEWEST_SAMPLES * count, MOST_SAMPLES * count)),
        )

    def _matches(self) -> Matches:
        samples = self._samples()
        weights = locate(self.mesh, samples.points, samples.normals, samples.homes)
        alive = samples.homes >= 0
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
