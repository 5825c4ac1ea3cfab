"""Finds a blink, a smile and an open mouth among a rig's morph targets, by what each does to the face.

Every target is rendered from the front and compared with the face at rest. The choice does not use their names.
"""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset import Asset, Surface
from mien.asset.rig import target_offsets
from mien.face.landmarks.points import HEAD_CENTRE, HEAD_WIDTH, Face
from mien.geometry.measure import interpolate, lengths, transform
from mien.geometry.weld import compact
from mien.render import Camera, Fragments, Scene, orbit

Expressions = dict[str, dict[str, float]]

# Lengths are in eye distances.
CAMERA = Camera(np.array([0, -0.6, 0]), orbit(), 2.4, (96, 96))
BEHIND = 0.02  # a point is hidden if the surface in its pixel is this much nearer
EYE, MOUTH, CORNER = 0.3, 0.45, 0.12  # the radii of the regions that are measured
LEAST = {"blink": 0.004, "smile": 0.015, "jaw open": 0.015}  # the lowest score that counts as each expression
ELSEWHERE = 2.0  # the penalty on a target that also moves other features
LIPS, MOUTH_CORNERS = [13, 14], [61, 291]  # in MediaPipe's order; the subject's right comes first


class Effect(NamedTuple):
    """What one target does. Pairs are for the subject's right and left."""

    closes: Array  # (2,) how far lids come down over each eye, on average
    lifts: Array  # (2,) how far each corner of the mouth goes up and out
    opens: float  # the share of the mouth region that shows surface which was hidden at rest
    at_eyes: float  # the mean length of the motion around the eyes
    at_mouth: float  # and around the mouth
    shows: bool  # whether it moves anything that is visible at rest
    pieces: set[int]  # the pieces that it moves


def expressions_of(asset: Asset, surface: Surface, faces: Sequence[Face]) -> Expressions:
    """Morph weights for a "blink", a "smile" and a "jaw open". If none is found, the targets that move most."""
    if not any(part.targets for part in asset.parts):
        return {}
    found: Expressions = {}
    for face in faces:
        for expression, names in _chosen(_effects(asset, surface, face)).items():
            found[expression] = found.get(expression, {}) | dict.fromkeys(names, 1.0)
    return found or _strongest(asset, surface)


def _strongest(asset: Asset, surface: Surface) -> Expressions:
    """The three targets that move the most, each by its own name."""
    moves = {name: lengths(own).sum() for name, own in target_offsets(asset, np.arange(len(surface.positions)))}
    return {name: {name: 1.0} for name in sorted(moves, key=lambda name: -moves[name])[:3] if moves[name] > 0}


def _effects(asset: Asset, surface: Surface, face: Face) -> dict[str, Effect]:
    local = surface.matte().moved(face.from_world)
    on_head: Array = lengths(local.positions - HEAD_CENTRE) < HEAD_WIDTH / 2
    local = local.only(np.flatnonzero(on_head[local.triangles].any(axis=1)))
    used, numbers = compact(local.triangles, len(local.positions))
    head, marks = local.of_vertices(used, numbers), CAMERA.project(transform(face.from_world, face.dense))[:, :2]
    rest, eyes = Scene(head).fragments(CAMERA), CAMERA.project(np.array([(-0.5, 0, 0), (0.5, 0, 0)]))[:, :2]
    at_eyes, mouth = [_disc(eye, EYE) for eye in eyes], _disc(marks[LIPS].mean(axis=0), MOUTH)
    at_corners, effects = [_disc(corner, CORNER) for corner in marks[MOUTH_CORNERS]], {}
    for name, offsets in target_offsets(asset, used):
        offsets = offsets @ face.from_world[:3, :3].T
        if not offsets.any():
            continue
        moved = replace(head, positions=head.positions + offsets)
        posed = Scene(moved).fragments(CAMERA)
        leaves, arrives = rest.blend(offsets, head.triangles), posed.blend(offsets, head.triangles)
        falls = np.maximum(-arrives[..., 1], 0) * _hidden(rest, moved, posed)
        new = _hidden(posed, head, rest) | (rest.covered & ~posed.covered)
        outward = [leaves[disc].mean(axis=0) * (side, 1, 0) for disc, side in zip(at_corners, (-1, 1), strict=True)]
        lifts = [own[1] + 0.3 * own[0] + min(other[0], 0) for own, other in (outward, outward[::-1])]
        motion = np.linalg.norm(leaves, axis=2)
        effects[name] = Effect(
            np.array([falls[disc].mean() for disc in at_eyes]), np.array(lifts), new[mouth].mean(),
            motion[at_eyes[0] | at_eyes[1]].mean(), motion[mouth].mean(), motion.max() > BEHIND / 2,
            set(head.vertex_pieces()[offsets.any(axis=1)]),
        )  # fmt: skip
    return effects


def _disc(centre: Array, radius: float) -> Array:
    y, x = np.indices(CAMERA.size) + 0.5
    x0, y0 = np.clip(centre, 0, CAMERA.size)
    return np.hypot(x - x0, y - y0) < radius / CAMERA.pixel


def _hidden(seen: Fragments, other: Surface, there: Fragments) -> Array:
    """(H, W) whether the point that a pixel shows is hidden in another pose, whose picture is `there`."""
    corners, hidden = other.triangles[seen.triangle[seen.covered]], seen.covered
    x, y, depth = CAMERA.project(interpolate(other.positions, corners, seen.weights[hidden])).T
    column, line = (np.clip(values, 0, CAMERA.size[0] - 1).astype(int) for values in (x, y))
    hidden[hidden.copy()] = there.depth[line, column] < depth - BEHIND
    return hidden


def _chosen(effects: dict[str, Effect]) -> dict[str, list[str]]:
    names, rows = list(effects), list(effects.values())
    scores = {
        "blink": [row.closes - 0.1 * ELSEWHERE * row.at_mouth for row in rows],
        "smile": [row.lifts - ELSEWHERE * row.at_eyes - 0.1 * row.opens for row in rows],
        "jaw open": [np.full(2, row.opens - 5 * ELSEWHERE * row.at_eyes) for row in rows],
    }
    chosen = {}
    for expression, table in scores.items():
        if rows and (best := np.max(table, axis=0)).min() > LEAST[expression]:
            both = np.min(table / best, axis=1)  # one target for both sides, or else one for each
            numbers = [both.argmax()] if both.max() > 0.8 else np.argmax(table, axis=0)[::-1]
            chosen[expression] = [names[number] for number in numbers]
    if jaw := chosen.get("jaw open"):
        others = [name for name, row in effects.items() if not (row.shows or row.pieces & effects[jaw[0]].pieces)]
        jaw += _companions(jaw[0], others)
    return chosen


def _companions(name: str, unseen: list[str]) -> list[str]:
    """Find the teeth's own target, if any: of the targets that move only hidden parts, the one named like the jaw's."""
    stems = {other.rpartition(".")[2].lower(): other for other in unseen}
    return [stems[stem] for stem in get_close_matches(name.rpartition(".")[2].lower(), stems, 1, 0.8)]
