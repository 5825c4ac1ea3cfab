"""The distortions that move vertices: noise and smoothing. Each gives a change for each level."""

from collections.abc import Sequence

from scipy import sparse

from mien.arrays import Array
from mien.geometry.measure import lengths, normalised, sum_at
from mien.geometry.noise import perlin
from mien.geometry.smooth import Membrane
from mien.geometry.weld import compact
from mien.study.stimuli.ball import LEAST_MOVE, Ball, facing_of
from mien.study.stimuli.change import Change
from mien.study.stimuli.head import MM, RADIUS
from mien.study.stimuli.patch import change_of, moved

NOISE = {1: 0.10, 2: 0.15}  # for each level, the amplitude as a share of the distance to the ball's boundary
CYCLES_PER_MM, OCTAVES = 2, 2
SMOOTHING = {1: 0.8, 2: 1.0}  # for each level, the share of the way to the biharmonic fill
HELD = 1e9  # the penalty weight that fixes a site in the biharmonic fill, which is solved in millimetres


def noise(ball: Ball, levels: Sequence[int], *, seed: int) -> list[Change]:
    along, sites = ball.patch.site_normals(ball.points), ball.patch.sites
    depth = RADIUS - lengths(ball.points - ball.patch.centre)
    field = perlin(ball.points * CYCLES_PER_MM / MM, octaves=OCTAVES, seed=seed) * depth * ball.inner
    changes = []
    for level in levels:
        points = ball.points + NOISE[level] * field[:, None] * along
        turn = (ball.patch.site_normals(points) - along)[sites] * facing_of(ball.normals, along[sites])
        changes.append(_change(ball, ball.inner, points, ball.normals + turn))
    return changes


def smooth(ball: Ball, levels: Sequence[int]) -> list[Change]:
    if not ball.free.any():
        return [Change() for _ in levels]
    used, numbers = compact(ball.corners, len(ball.points))
    held, local = ~ball.free[used], (ball.points[used] - ball.patch.centre) / MM
    membrane, everywhere = Membrane(local, numbers[ball.corners]), sparse.eye_array(len(used), format="csr")
    fill, sites = ball.points.copy(), ball.patch.sites
    fill[used[~held]] = ball.patch.centre + membrane.fit(everywhere, local, HELD * held)[~held] * MM
    facing = facing_of(ball.normals, ball.patch.site_normals(ball.points)[sites])
    # A file's normals seldom match its geometry exactly. The difference is interpolated too, or the ball's rim would
    # show.
    shaped, given = ball.patch.site_normals(fill), sum_at(sites[:, None], facing * ball.normals, len(fill))
    shaped[used] += membrane.fit(everywhere, (normalised(given) - shaped)[used], HELD * held, stretch=1, bend=0)
    way, turn = fill - ball.points, facing * normalised(shaped)[sites] - ball.normals
    shares = [SMOOTHING[level] for level in levels]
    return [_change(ball, ball.free, ball.points + share * way, ball.normals + share * turn) for share in shares]


def _change(ball: Ball, free: Array, points: Array, normals: Array) -> Change:
    if lengths(points - ball.points)[free].max(initial=0) < LEAST_MOVE:
        return Change()
    sites = ball.patch.sites
    return change_of(ball.head, moved(ball.head, ball.patch, free[sites], points[sites], normals))
