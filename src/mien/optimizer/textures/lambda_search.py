"""Finds the Lagrange multiplier λ at which encoded files fill a budget of bytes.

λ is the weighted squared error that one bit must save. A higher λ gives smaller files with more error.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

# These bounds are far outside the useful range, so that they stand for "keep everything" and "keep nothing".
MIN_LAMBDA, MAX_LAMBDA = 1e-14, 1e6
# One step changes λ by at most this factor. Where the size hardly responds, an extrapolation would go much too far.
MAX_STEP = 30.0
TYPICAL_SLOPE = -0.5  # of log bytes against log λ: sizes fall about as the square root of λ
_FLATTEST_SLOPE = -1e-3  # a measured slope may be zero or positive, but the next step needs a negative one
_MAX_LOG_STEP = 50  # keeps `math.exp` from overflowing
_MAX_TRIES = 16  # each try encodes every image; stopping early leaves some of the budget unused


class Solution(NamedTuple):
    lambda_: float  # about the lowest at which the files fit, or where the search ended if they never did
    files: list[bytes]  # the largest that fit; empty if none did


class _Sample(NamedTuple):
    lambda_: float
    size: int


class Bracket:
    """The interval that holds the λ for a budget: files are too large at `low`, and fit at `high`."""

    def __init__(self) -> None:
        self.low = MIN_LAMBDA
        self.high = MAX_LAMBDA

    def narrow(self, lambda_: float, *, fits: bool) -> None:
        if fits:
            self.high = lambda_
        else:
            self.low = lambda_

    def is_within(self, factor: float) -> bool:
        return self.high < self.low * factor

    def inside(self, lambda_: float) -> float:
        """Return `lambda_` if it lies in the interval, and otherwise the interval's geometric middle."""
        return lambda_ if self.low < lambda_ < self.high else math.sqrt(self.low * self.high)


def total_bytes(files: Iterable[bytes]) -> int:
    return sum(map(len, files))


def limit_step(lambda_: float, last: float) -> float:
    """Clamp `lambda_` to within a factor `MAX_STEP` of `last`."""
    return min(max(lambda_, last / MAX_STEP), last * MAX_STEP)


def search_lambda(encode: Callable[[float], list[bytes]], budget: int, start: float, tolerance: float) -> Solution:
    """Search from λ = `start` for files that fit `budget` and leave at most the share `tolerance` of it unused.

    This is the secant method on the logarithms of λ and of the size, with bisection when a step leaves the bracket.
    """
    bracket = Bracket()
    best: list[bytes] = []
    previous: _Sample | None = None
    lambda_ = start
    for _ in range(_MAX_TRIES):
        files = encode(lambda_)
        sample = _Sample(lambda_, total_bytes(files))
        fits = sample.size <= budget
        bracket.narrow(lambda_, fits=fits)
        if fits:
            best = max(best, files, key=total_bytes)
        filled = fits and sample.size >= (1 - tolerance) * budget
        # Sizes change in jumps, so the bracket may close without any λ that fills the budget.
        if filled or bracket.is_within(1 + tolerance / 4):
            break
        lambda_ = bracket.inside(_secant_step(previous, sample, (1 - tolerance / 2) * budget))
        previous = sample
    return Solution(bracket.high if best else lambda_, best)


def _secant_step(previous: _Sample | None, last: _Sample, wanted: float) -> float:
    """Estimate the λ that gives `wanted` bytes."""
    slope = TYPICAL_SLOPE
    if previous:
        measured = math.log(last.size / previous.size) / math.log(last.lambda_ / previous.lambda_)
        slope = min(measured, _FLATTEST_SLOPE)
    step = math.log(wanted / last.size) / slope
    return limit_step(last.lambda_ * math.exp(min(step, _MAX_LOG_STEP)), last.lambda_)
