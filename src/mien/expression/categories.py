"""The 23 basic and compound categories (Du, Tao and Martinez 2014; EmotioNet's prototypes), and the "not face"."""

from collections.abc import Mapping

import numpy as np

NEUTRAL, NOT_FACE = "neutral", "not face"
NOT_FACE_UNITS = (4, 17, 24)  # the dimpler, 14, may stand for 24 (Benitez-Quiroz, Wilbur and Martinez 2016)
PROTOTYPICAL, STRAY = 0.9, 0.05  # the chance of a prototype's unit, and of one that is not listed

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
