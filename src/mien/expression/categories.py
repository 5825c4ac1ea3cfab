"""The 23 basic and compound categories (Du, Tao and Martinez 2014; EmotioNet's prototypes), and the "not face"."""

from functools import cache

import numpy as np

from mien.arrays import Array

NEUTRAL, NOT_FACE = "neutral", "not face"
NOT_FACE_UNITS = (4, 17, 24)  # the dimpler, 14, may replace 24 (Benitez-Quiroz, Wilbur and Martinez 2016)
PROTOTYPICAL, STRAY = 0.9, 0.05  # the probability of a unit that is in a prototype, and of one that is not listed

# The prototype's units, and the percentage of people who add each variant.
CATEGORIES: dict[str, tuple[tuple[int, ...], dict[int, int]]] = {
    NEUTRAL: ((), {}),
    "happy": ((12, 25), {6: 51}),
    "sad": ((4, 15), {1: 60, 6: 50, 11: 26, 17: 67}),
    "fearful": ((1, 4, 20, 25), {2: 57, 5: 63, 26: 33}),
    "angry": ((4, 7, 24), {10: 26, 17: 52, 23: 29}),
    "surprised": ((1, 2, 25, 26), {5: 66}),
    "disgusted": ((9, 10, 17), {4: 31, 24: 26}),
    "happily surprised": ((1, 2, 12, 25), {5: 64, 26: 67}),
    "happily disgusted": ((10, 12, 25), {4: 32, 6: 61, 9: 59}),
    "sadly fearful": ((1, 4, 15, 25), {2: 46, 5: 24, 6: 34}),
    "sadly angry": ((4, 7, 15), {6: 26, 11: 20, 17: 50}),
    "sadly surprised": ((1, 4, 25, 26), {2: 27, 6: 31}),
    "sadly disgusted": ((4, 10), {1: 49, 6: 61, 9: 20, 11: 35, 15: 54, 17: 47, 25: 43}),
    "fearfully angry": ((4, 20, 25), {5: 40, 7: 39, 10: 30, 11: 33}),
    "fearfully surprised": ((1, 2, 5, 20, 25), {4: 47, 10: 35, 11: 22, 26: 51}),
    "fearfully disgusted": ((1, 4, 10, 20, 25), {2: 64, 5: 50, 6: 26, 9: 28, 15: 33}),
    "angrily surprised": ((4, 25, 26), {5: 35, 7: 50, 10: 34}),
    "angrily disgusted": ((4, 10, 17), {7: 60, 9: 57, 24: 36}),
    "disgustedly surprised": ((1, 2, 5, 10), {4: 45, 9: 37, 17: 66, 24: 33}),
    "appalled": ((4, 9, 10), {6: 25, 17: 67, 24: 36}),
    "hatred": ((4, 7, 10), {9: 27, 17: 63, 24: 37}),
    "awed": ((1, 2, 5, 25), {4: 21, 20: 62, 26: 56}),
    "happily sad": ((4, 6, 12, 25), {}),
    "happily fearful": ((1, 2, 12, 25, 26), {}),
}
_LIP_LIFTERS = (9, 10)  # these lift the upper lip, and may part the lips without AU25's own muscles


@cache
def _expected(units: tuple[int, ...]) -> Array:
    """(2, C, U) each unit's probability in each category: for the bare prototype, and with its variants."""
    table = np.full((2, len(CATEGORIES), len(units)), STRAY)
    for k, (name, (core, variants)) in enumerate(CATEGORIES.items()):
        bare = dict.fromkeys(core, PROTOTYPICAL)
        if 25 not in core and set(core) & set(_LIP_LIFTERS):
            bare[25] = 0.6
        varied = {unit: percent / 100 for unit, percent in variants.items()} | bare
        varied |= {25: 0.5} if name == "happy" else {}  # many smiles keep the lips closed
        table[:, k] = [[chances.get(unit, STRAY) for unit in units] for chances in (bare, varied)]
    return table


def category_chances(units: tuple[int, ...], chances: Array) -> Array:
    """(N, C) probabilities of the `CATEGORIES`, from (N, U) probabilities of `units`. Other units are ignored."""
    expected, seen = _expected(units), chances[:, None, None]
    likelihoods = (seen * expected + (1 - seen) * (1 - expected)).prod(axis=3).sum(axis=1)
    return likelihoods / likelihoods.sum(axis=1, keepdims=True)


def not_face_chances(units: tuple[int, ...], chances: Array) -> Array:
    """(N,) the lowest probability among its parts: lowered brows, a raised chin, and pressed lips or dimples."""
    brows, chin, lips, dimples = (
        chances[:, units.index(u)] if u in units else 0 * chances[:, 0] for u in (*NOT_FACE_UNITS, 14)
    )
    return np.min([brows, chin, np.maximum(lips, dimples)], axis=0)
