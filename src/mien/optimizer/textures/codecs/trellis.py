"""Trellis quantisation for JPEG (after Ramchandran and Vetterli 1994).

It chooses the coefficients that minimise weighted squared error plus bits. The weights are already divided by λ, the
error that one bit must save, so both terms are in bits.
"""

import math

import numpy as np

from mien.arrays import Array
from mien.optimizer.textures.codecs.jpeg_file import SIXTEEN_ZEROS, bit_count
from mien.runtime.jit import kernel, whole

_BEAM = 6  # candidates that the DC search keeps; more can find a cheaper path, and take longer
_LARGEST = 1023  # the largest AC level that 8-bit JPEG can code


@kernel
def choose_ac(
    first: int, last: int, values: Array, weights: Array, shapes: Array, spectra: Array, steps: Array, bits: Array,
    chosen: Array,
) -> None:  # fmt: skip
    """Fill in the zeroed `chosen` (N, 64) for `values`, where block n's errors weigh `weights[n] * spectra[shapes[n]]`.

    `bits` (256,) is each symbol's length, and its first entry the cost of ending a block early.
    """
    places, levels, before = np.zeros(64, np.int64), np.zeros(64, np.int64), np.zeros(64, np.int64)
    costs, halves = np.zeros(64), steps / 2
    for n in range(first, last):
        count = 1  # costs are relative to dropping every coefficient
        for k in range(1, 64):
            size = abs(values[n, k])
            if size <= halves[k]:
                continue
            weight = weights[n] * spectra[shapes[n], k]
            if weight * size * size < 1.5:  # no symbol is that cheap
                continue
            level, costs[count] = min(int(size / steps[k] + 0.5), _LARGEST), math.inf
            for _ in range(2 if level > 1 else 1):  # the nearest level, and the nearest that needs one bit fewer
                length, error = bit_count(level), size - level * steps[k]
                own = weight * (error * error - size * size) + length
                for j in range(count):
                    zeros = k - places[j] - 1
                    cost = costs[j] + own + bits[16 * (zeros & 15) + length] + (zeros >> 4) * bits[SIXTEEN_ZEROS]
                    if cost < costs[count]:
                        costs[count], levels[count], before[count] = cost, level, j
                level = (1 << length - 1) - 1
            places[count] = k
            count += 1
        end, best = 0, 0.0
        for j in range(1, count):
            total = costs[j] + bits[0] * (places[j] < 63)
            if total < best:
                end, best = j, total
        while end:
            chosen[n, places[end]] = levels[end] if values[n, places[end]] > 0 else -levels[end]
            end = before[end]


@kernel
def choose_dc(values: Array, weights: Array, bits: Array) -> Array:
    """Choose integers near `values` by beam search. Each is coded as its difference from the one before."""
    count = len(values)
    levels, before = np.zeros((count + 1, _BEAM), np.int16), np.zeros((count + 1, _BEAM), np.uint8)
    costs, following, options = np.zeros(_BEAM), np.zeros(_BEAM), np.zeros(_BEAM + 4, np.int64)
    alive = 1
    for n in range(count):
        low, leader, kept = math.floor(values[n]), whole(levels[n, 0]), 0
        gap = round(values[n]) - leader
        short = (1 << max(bit_count(gap) - 1, 0)) - 1  # the longest move that needs one bit fewer
        options[0], options[1] = low, low + 1
        options[2], options[3] = leader + np.sign(gap) * short, leader + np.sign(gap)
        for j in range(alive):
            options[4 + j] = levels[n, j]
        for i in range(4 + alive):
            level, cost, parent, repeated = options[i], math.inf, 0, False
            for j in range(i):
                repeated |= options[j] == level
            if repeated or abs(level) > _LARGEST:
                continue
            for j in range(alive):
                length = bit_count(level - levels[n, j])
                if costs[j] + bits[length] + length < cost:
                    cost, parent = costs[j] + bits[length] + length, j
            cost += weights[n] * (values[n] - level) ** 2
            if kept == _BEAM and cost >= following[kept - 1]:
                continue
            kept = min(kept + 1, _BEAM)
            place = kept - 1
            while place and following[place - 1] > cost:
                following[place] = following[place - 1]
                levels[n + 1, place], before[n + 1, place] = levels[n + 1, place - 1], before[n + 1, place - 1]
                place -= 1
            following[place], levels[n + 1, place], before[n + 1, place] = cost, level, parent
        while following[kept - 1] > following[0] + 12:  # too far behind to win
            kept -= 1
        costs, following, alive = following, costs, kept
    chosen, place = np.empty(count, np.int16), 0
    for n in range(count, 0, -1):
        chosen[n - 1], place = levels[n, place], whole(before[n, place])
    return chosen
