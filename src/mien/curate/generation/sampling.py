"""Draws sliders that follow a prior and give heads that look different from each other.

This is best-candidate sampling (Mitchell 1991): each head is the candidate that is farthest from the earlier heads. By
itself that would always pick the most unusual one, so the candidates for one head are all about equally far from the
average.
"""

import numpy as np

from mien.arrays import Array
from mien.face.landmarks.mesh_fitting import template_of
from mien.face.model.linear import HeadModel, Prior
from mien.runtime.blas import one_thread

CANDIDATES = 8  # The candidates for each head. More give more varied heads, and take longer.
BLOCK = 128  # Heads are drawn in blocks of this size, so that a longer run begins with the heads of a shorter one.
# Each block draws DRAWN samples and keeps the SMOOTH that strain the skin least. The least extreme of those become the
# candidates. Keeping fewer avoids more flaws, but narrows the prior.
DRAWN, SMOOTH = 1500, 1150
MEMORY = 10_000  # earlier heads that a new one keeps away from
AXES = 32  # The principal axes of visible shape in which distances are measured.
SHORTEST = 0.001  # For its strain, a shorter edge counts as this many metres.
DECIMALS = 4


def without_placement(offsets: Array, points: Array, weights: Array) -> Array:
    """(K, 3N) weighted (K, N, 3) `offsets` of `points`, without the part that only shifts, turns or scales them."""
    shifts = [np.broadcast_to(axis, points.shape) for axis in np.eye(3)]
    moves, roots = np.array([*shifts, *np.cross(shifts, points), points]), np.sqrt(weights / weights.sum())[:, None]
    basis = np.linalg.qr((moves * roots).reshape(len(moves), -1).T)[0]
    rows = (offsets * roots).reshape(len(offsets), -1)
    return rows - rows @ basis @ basis.T


def visible_axes(model: HeadModel, prior: Prior) -> Array:
    """(K, AXES) from sliders to coordinates whose distances are RMS metres over the skin, the face counting most."""
    template = template_of(model)
    rows = without_placement(model.identity.offsets[:, template.used], model.vertices[template.used], template.trust)
    varied = prior.factor.T @ rows
    variances, axes = (values[..., ::-1][..., :AXES] for values in np.linalg.eigh(varied @ varied.T))
    return rows @ varied.T @ axes / np.sqrt(np.maximum(variances, 1e-18))


def strain_form(model: HeadModel) -> Array:
    """(K, K) the quadratic form of how far sliders stretch and turn the skin's edges, relative to their lengths.

    Pinched noses and lids that miss their eyes occur where several sliders push one small patch the same way.
    """
    starts, ends = model.shell.ravel(), np.roll(model.shell, 1, axis=1).ravel()
    starts, ends = starts[starts < ends], ends[starts < ends]
    sizes = np.linalg.norm(model.vertices[starts] - model.vertices[ends], axis=1, keepdims=True)
    changes = model.identity.offsets[:, starts] - model.identity.offsets[:, ends]
    rows = (changes / np.maximum(sizes, SHORTEST).astype(changes.dtype)).reshape(len(changes), -1)
    return rows @ rows.T


def draw_sliders(model: HeadModel, prior: Prior, count: int, *, spread: float = 1, seed: int = 0) -> Array:
    """(count, K) sliders, rounded as they are written. `spread` scales their distances from the prior's mean."""
    with one_thread():  # Threaded sums differ in their last bits, which could change the chosen heads.
        axes, strain = visible_axes(model, prior), strain_form(model)
        offsets, places = np.zeros((count, len(axes))), np.zeros((count, axes.shape[1]), np.float32)
        for first in range(0, count, BLOCK):
            groups = _candidates(prior, axes, strain, np.random.default_rng([seed, first]))
            seen = (groups @ axes).astype(np.float32)
            clearance = _nearest_squared(seen.reshape(BLOCK * CANDIDATES, -1), places[max(0, first - MEMORY) : first])
            clearance = clearance.reshape(BLOCK, CANDIDATES)
            for at in range(min(BLOCK, count - first)):
                best = clearance[at].argmax()
                offsets[first + at], places[first + at] = groups[at, best], seen[at, best]
                clearance = np.minimum(clearance, ((seen - seen[at, best]) ** 2).sum(axis=-1))
    return (prior.mean + spread * offsets).round(DECIMALS) + 0.0  # without negative zeros


def _candidates(prior: Prior, axes: Array, strain: Array, random: np.random.Generator) -> Array:
    """(BLOCK, CANDIDATES, K) offsets from the mean. Those of a group are about equally unusual to look at."""
    drawn = random.standard_normal((DRAWN, prior.factor.shape[1])) @ prior.factor.T
    drawn = drawn[np.argsort((drawn @ strain * drawn).sum(axis=1), kind="stable")[:SMOOTH]]
    extremes = np.abs(drawn / np.maximum(np.linalg.norm(prior.factor, axis=1), 1e-9)).max(axis=1)
    kept = drawn[np.argsort(extremes, kind="stable")[: BLOCK * CANDIDATES]]
    ranked = kept[np.argsort(np.linalg.norm(kept @ axes, axis=1), kind="stable")]
    return ranked.reshape(BLOCK, CANDIDATES, -1)[random.permutation(BLOCK)]


def _nearest_squared(points: Array, others: Array) -> Array:
    """(N,) squared distances to the nearest of `others`."""
    partial = points @ (-2 * others.T)
    partial += (others**2).sum(axis=1)
    return partial.min(axis=1, initial=np.inf) + (points**2).sum(axis=1)
