"""Rate control: divides a budget of bytes among images.

The total error is least when every image is encoded with the same Lagrange multiplier λ, the error that one bit must
save (Everett 1963). At a given λ each image chooses its own size and codec. λ is then searched to fill the budget.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from mien.errors import BudgetError
from mien.optimizer.textures.image_encoder import LARGER, OTHER_CODECS, SMALLER, SMALLEST_SIDE, Encoding, ImageEncoder
from mien.optimizer.textures.lambda_search import Bracket, Solution, limit_step, search_lambda, total_bytes
from mien.runtime.jit import side_by_side

__all__ = ["SMALLEST_SIDE", "ImageEncoder", "QuickAllocation", "allocate_bytes"]

# The constants below trade time against error. They affect benchmarks/textures.py, and those of `QuickAllocation`
# affect benchmarks/small_files.py.

# The share of the budget that each search for λ may leave unused. A tighter tolerance needs more encodings.
_FIRST_TOLERANCE = 0.15  # these files only show where the errors are, for masking
_COMPARING_TOLERANCE = 0.02  # unused bytes add error, which could decide a comparison of two sets of encodings
_FINAL_TOLERANCE = 0.005  # these files are the result
_QUICK_TOLERANCE = 0.03  # the result of `QuickAllocation`, which favours speed

_MAX_ROUNDS = 8  # of choosing encodings and searching λ in turn; this ends the rounds if the two never agree
_SAME_LOG_LAMBDA = 0.35  # values of λ whose logarithms are this close are taken to choose the same encodings
_NARROW_BRACKET = 2  # the rounds also end when λ is known to within this factor
_THOROUGH_IMAGES = 3  # with more images the thorough search is too slow, since each runner-up encodes them all again
_CHOOSE_AGAIN = 1.4  # `QuickAllocation` chooses sizes a second time if their bytes miss the budget by this factor

Encodings = tuple[Encoding | None, ...]  # one for each image


def allocate_bytes(encoders: Sequence[ImageEncoder], budget: int, *, reserved: int = 0) -> list[bytes]:
    """Return a file for each encoder. Together with the `reserved` bytes, they take at most `budget` bytes.

    Raises `BudgetError` if even the smallest files do not fit.
    """
    smallest = [encoder.smallest() for encoder in encoders]
    needed = reserved + total_bytes(smallest)
    if needed > budget:
        raise BudgetError(f"cannot go down to {budget:,} bytes: its textures need {needed:,} or more; raise the budget")
    budget -= reserved
    guess = _first_guess(encoders, budget)
    first = _search(encoders, budget, guess, _FIRST_TOLERANCE)
    for encoder, file in zip(encoders, first.files or smallest, strict=True):
        encoder.mask_by(file)
    lambda_ = _EncodingSearch(encoders, budget, limit_step(first.lambda_, guess)).run()
    return _search(encoders, budget, lambda_, _FINAL_TOLERANCE).files or smallest


class _Outcome(NamedTuple):
    """What a set of encodings gives when it fills the budget."""

    error: float  # infinite if it cannot fit
    lambda_: float


class _EncodingSearch:
    """Finds the size and codec of every image.

    The best encodings depend on λ, and the λ that fills the budget depends on the encodings. So the two are chosen in
    turn. A set of encodings may look better at another set's λ and be worse at its own, so sets are compared only by
    their error when they fill the budget.
    """

    def __init__(self, encoders: Sequence[ImageEncoder], budget: int, start: float) -> None:
        self._encoders = encoders
        self._budget = budget
        self._lambda = start  # where the next search for λ starts
        self._tried: dict[Encodings, _Outcome] = {}

    def run(self) -> float:
        """Leave the encoders set to the best encodings that were found, and return the λ for those."""
        self._alternate()
        best = min(self._tried, key=self._tried.__getitem__)
        for k, encoder in enumerate(self._encoders):
            variants = [(*best[:k], other, *best[k + 1 :]) for other in encoder.runners_up]
            best = min([best, *variants], key=self._try)
        return self._try(best).lambda_

    def _alternate(self) -> None:
        """Search λ for the encodings, and choose encodings for that λ, until the two agree."""
        thorough = len(self._encoders) <= _THOROUGH_IMAGES
        bracket = Bracket()
        chosen_at = math.inf
        for _ in range(_MAX_ROUNDS):
            needed = self._try(tuple(encoder.encoding for encoder in self._encoders)).lambda_
            agreed = abs(math.log(needed) - math.log(chosen_at)) < _SAME_LOG_LAMBDA
            if agreed or bracket.is_within(_NARROW_BRACKET):
                return
            # Encodings that cannot fit the budget, or cannot fill it, need an extreme λ. So the step is limited.
            chosen_at = self._lambda = bracket.inside(limit_step(needed, self._lambda))
            size = sum(encoder.choose(chosen_at, thorough=thorough) for encoder in self._encoders)
            bracket.narrow(chosen_at, fits=size <= self._budget)

    def _try(self, encodings: Encodings) -> _Outcome:
        """Set the encoders to these encodings, and return their outcome."""
        for encoder, encoding in zip(self._encoders, encodings, strict=True):
            encoder.encoding = encoding
        if encodings not in self._tried:
            lambda_, files = _search(self._encoders, self._budget, self._lambda, _COMPARING_TOLERANCE)
            error = sum(map(ImageEncoder.error, self._encoders, files)) if files else math.inf
            self._tried[encodings] = _Outcome(error, lambda_)
        return self._tried[encodings]


class QuickAllocation:
    """A faster `allocate_bytes` that tries fewer sizes, for a budget that is at first known only roughly.

    The constructor chooses each image's size for about `budget` bytes. `files` then fills the exact budget.
    """

    def __init__(self, encoders: Sequence[ImageEncoder], budget: int) -> None:
        self._encoders = encoders
        self.smallest = [encoder.smallest() for encoder in encoders]
        self.budget = max(budget, total_bytes(self.smallest), 1)
        for encoder in encoders:
            encoder.drafts = True
        self._lambda = _first_guess(encoders, self.budget)
        attempts = _encode_all(encoders, self._lambda)
        side_by_side(lambda pair: pair[0].mask_by(pair[1]), zip(encoders, attempts, strict=True))
        self._correct_lambda(total_bytes(attempts))
        ratio = self._choose((SMALLER, LARGER, OTHER_CODECS))
        if not 1 / _CHOOSE_AGAIN < ratio < _CHOOSE_AGAIN:
            self._choose((SMALLER if ratio > 1 else LARGER,))
        for encoder in encoders:
            encoder.drafts = False

    def _choose(self, moves: Sequence[int]) -> float:
        """Choose encodings at the current λ, and correct λ. Returns the ratio of their bytes to the budget."""
        sizes = side_by_side(partial(ImageEncoder.choose_quickly, lambda_=self._lambda, moves=moves), self._encoders)
        return self._correct_lambda(sum(sizes))

    def _correct_lambda(self, size: int) -> float:
        ratio = size / self.budget
        self._lambda = limit_step(self._lambda * ratio**2, self._lambda)  # sizes fall about as the square root of λ
        return ratio

    def files(self, budget: int) -> list[bytes]:
        """Return files of the chosen sizes that fill `budget`, or the smallest possible files if those do not fit."""
        if budget < total_bytes(self.smallest):
            return self.smallest
        start = self._lambda * (self.budget / budget) ** 2
        return _search(self._encoders, budget, start, _QUICK_TOLERANCE).files or self.smallest


def _first_guess(encoders: Sequence[ImageEncoder], budget: int) -> float:
    """Give each image the size that usually suits its share of the budget, and return a λ to start from."""
    shares = [math.sqrt(encoder.image.value.mean()) for encoder in encoders]
    for encoder, share in zip(encoders, shares, strict=True):
        encoder.guess_size(budget * share / sum(shares))
    # A rule of thumb: λ grows with the total importance, and falls with the budget. The searches correct it.
    return 10 * sum(share**2 for share in shares) / budget**1.5


def _encode_all(encoders: Sequence[ImageEncoder], lambda_: float) -> list[bytes]:
    return side_by_side(partial(ImageEncoder.encode, lambda_=lambda_), encoders)


def _search(encoders: Sequence[ImageEncoder], budget: int, start: float, tolerance: float) -> Solution:
    return search_lambda(partial(_encode_all, encoders), budget, start, tolerance)
