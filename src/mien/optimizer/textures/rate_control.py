"""Shares a budget of bytes among images.

Every image pays the same price for a bit, in error saved: that is the best split (Everett 1963). At that price each
picks its size and form, and the price is then searched for the budget.
"""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

from mien.arrays import Array
from mien.errors import BudgetError
from mien.io.images import decode_image
from mien.optimizer.textures.codecs.jpeg import Jpeg
from mien.optimizer.textures.codecs.png import Png
from mien.optimizer.textures.codecs.webp import Webp
from mien.optimizer.textures.codecs.weighted_image import WeightedImage, scaled
from mien.optimizer.textures.resampling import Size
from mien.runtime.jit import side_by_side, threads

SMALLEST_SIDE = 16
TEXELS_PER_BYTE, PNG_TEXELS_PER_BYTE = 30, 3  # where the search for a size starts
UNSEEN = 0.01  # the price of a bit, in squared levels at a place of mean worth, below which loss does not show
_QUICK, _FEW = 520**2, 3  # texels and images, up to which more forms are tried
_AGREED = 0.35  # prices whose logarithms are this close call for the same forms
_ROUNDS, _TRIES, _LONGEST_MOVE = 8, 16, 30.0
_NEAR_ENOUGH = 1.4  # sizes are chosen once more if their bytes miss the budget by this factor
_RUNG = 2**0.5
_CHEAPEST, _DEAREST = 1e-14, 1e6
_LARGEST_WEBP = 16383


class Encoding(NamedTuple):
    rung: int  # how many steps down the ladder of sizes
    codec: str  # "jpeg", "subsampled jpeg", "webp" or "png"


Forms = tuple[Encoding | None, ...]


class ImageEncoder:
    """The ways to store one image, and the one that is taken for now."""

    def __init__(self, canvas: WeightedImage, whole: bytes, *, webp: bool, jpeg: bool = False) -> None:
        """`whole` is a file that holds the image without loss. Nothing larger is returned.

        With both `webp` and `jpeg`, an opaque image takes whichever does better.
        """
        self.canvas, self.whole = canvas, whole
        self._codecs = ["webp"] if webp else ["png"] if canvas.has_alpha else []
        if not canvas.has_alpha and (jpeg or not webp):
            self._codecs += ["jpeg", "subsampled jpeg"] if canvas.role == "colour" else ["jpeg"]
        self._sizes = _ladder(scaled(canvas.size, _LARGEST_WEBP) if webp else canvas.size)
        self.form: Encoding | None = self._forms(0)[0]  # None takes `whole`
        self.rivals: list[Encoding] = []  # the next best, where those are quick to try
        self.drafts = False  # encode quickly, at the cost of some bytes
        self._pixels: dict[int, Array] = {}
        self._coders: dict[Encoding, Callable[[float], bytes]] = {}

    def aim_at(self, count: float) -> None:
        """Take the size that usually suits so many bytes."""
        texels = max(count, 1) * (PNG_TEXELS_PER_BYTE if "png" in self._codecs else TEXELS_PER_BYTE)
        misses = [abs(math.log(width * height / texels)) for width, height in self._sizes]
        self.form = self._forms(misses.index(min(misses)))[-1]

    def _forms(self, rung: int) -> list[Encoding]:
        width, height = self._sizes[rung]
        whole_blocks = not (width % 16 or height % 16)
        return [Encoding(rung, codec) for codec in self._codecs if whole_blocks or codec != "subsampled jpeg"]

    def _encode(self, form: Encoding, price: float) -> bytes:
        if form not in self._coders:
            if form.rung not in self._pixels:
                self._pixels[form.rung] = self.canvas.resized(self._sizes[form.rung])
            given = self.canvas, self._pixels[form.rung]
            if form.codec.endswith("jpeg"):
                self._coders[form] = Jpeg(*given, subsampled=form.codec != "jpeg")
            else:
                self._coders[form] = Png(*given) if form.codec == "png" else Webp(*given)
        coder = self._coders[form]
        return coder(price, draft=self.drafts) if isinstance(coder, Webp) else coder(price)

    def mask_by(self, attempt: bytes) -> None:
        """Weigh errors less where a first attempt has many."""
        self.canvas.mask_by(decode_image(attempt))
        self._coders = {form: coder for form, coder in self._coders.items() if not isinstance(coder, Webp)}

    def _at_most_whole(self, data: bytes) -> bytes:
        return min(self.whole, data, key=len)

    def encode(self, price: float) -> bytes:
        return self.whole if self.form is None else self._at_most_whole(self._encode(self.form, price))

    def smallest(self) -> bytes:
        return self._at_most_whole(self._encode(self._forms(len(self._sizes) - 1)[0], _DEAREST))

    def ample(self, most: int) -> bytes:
        """At its own size, with a loss that does not show, or else in the `most` bytes."""
        self._sizes, self.form = self._sizes[:1], self._forms(0)[0]
        price = UNSEEN * float(self.canvas.value.mean()) / math.prod(self.canvas.size)
        data = self.encode(price)
        return data if len(data) <= most else next(iter(_search([self], most, price, 0.03)[1]), data)

    def error(self, data: bytes) -> float:
        return 0.0 if data is self.whole else self.canvas.error(decode_image(data))

    def _costs_at(self, price: float) -> Callable[[Encoding | None], tuple[float, int]]:
        """For a form: its error and the price of its bits together, and its bytes."""

        @cache
        def cost(form: Encoding | None) -> tuple[float, int]:
            data = self.whole if form is None else self._encode(form, price)
            return self.error(data) + 8 * price * len(data), len(data)

        return cost

    def _take(self, form: Encoding | None) -> None:
        self.form, self._coders = form, {own: coder for own, coder in self._coders.items() if own == form}

    def _at_rung(self, form: Encoding, rung: int) -> Encoding:
        """With the same codec if that size allows it."""
        return Encoding(rung, form.codec if Encoding(rung, form.codec) in self._forms(rung) else "jpeg")

    def choose(self, price: float, *, thorough: bool) -> int:
        """Walk the ladder to the form that costs least in error and bits together. Returns its bytes."""
        cost, best = self._costs_at(price), self.form or self._forms(0)[0]
        with ThreadPoolExecutor(threads()) as pool:
            while True:
                near = list(dict.fromkeys([best, *self._neighbours(best, thorough)]))
                list(pool.map(cost, {form.rung: form for form in near}.values()))  # resizing takes the longest
                if (better := min(near, key=cost)) == best:
                    break
                best = better
        self._take(min(best, None, key=cost))
        if thorough:
            quick = [form for form in near if form != self.form and math.prod(self._sizes[form.rung]) <= 4 * _QUICK]
            self.rivals = sorted(quick, key=cost)[:2]
        return cost(self.form)[1]

    def choose_quickly(self, price: float, ways: Sequence[int]) -> int:
        """As `choose`, with fewer trials. `ways` has 1 to try smaller sizes, −1 for larger, and 0 for other codecs."""
        cost, first = self._costs_at(price), self.form or self._forms(0)[-1]
        best = first
        for way in ways:
            if not way:
                best = min(self._forms(best.rung), key=cost)
            elif best.rung == first.rung:
                while 0 <= best.rung + way < len(self._sizes):
                    if cost(step := self._at_rung(best, best.rung + way)) >= cost(best):
                        break
                    best = step
        self._take(min(best, None, key=cost))
        return cost(self.form)[1]

    def _neighbours(self, form: Encoding, thorough: bool) -> list[Encoding]:
        """Cost is bumpy, as halving a size aligns its texels. So where trying is quick, more forms count as near."""
        quick = thorough and math.prod(self._sizes[form.rung]) <= _QUICK
        rungs = range(max(form.rung - 1 - quick, 0), min(form.rung + 2 + quick, len(self._sizes)))
        if quick:
            return [other for rung in rungs for other in self._forms(rung)]
        return [*self._forms(form.rung), *(self._at_rung(form, rung) for rung in rungs)]


def _ladder(size: Size) -> list[Size]:
    """`size`, then ever smaller ones in whole blocks."""
    sizes, side = [size], max(size) / _RUNG
    while side > SMALLEST_SIDE / _RUNG:
        width, height = (
            min(own, max(16, 16 * round(new / 16))) for own, new in zip(size, scaled(size, side), strict=True)
        )
        sizes, side = [*sizes, (width, height)], side / _RUNG
    return list(dict.fromkeys(sizes))


def allocate_bytes(choices: Sequence[ImageEncoder], budget: int, *, reserved: int = 0) -> list[bytes]:
    """A file for each choice. With the `reserved` bytes they take at most `budget`."""
    least = [choice.smallest() for choice in choices]
    if (needed := reserved + sum(map(len, least))) > budget:
        raise BudgetError(f"cannot go down to {budget:,} bytes: its textures need {needed:,} or more; raise the budget")
    budget -= reserved
    guess = _aim(choices, budget)
    price, files = _search(choices, budget, guess, 0.15)
    for choice, file in zip(choices, files or least, strict=True):
        choice.mask_by(file)
    return _search(choices, budget, _settle(choices, budget, _near(price, guess)), 0.005)[1] or least


class QuickAllocation:
    """As `allocate_bytes`, in two steps, for a budget that is at first known only roughly. It tries fewer sizes."""

    def __init__(self, choices: Sequence[ImageEncoder], budget: int) -> None:
        """Choose each image's size for about `budget` bytes."""
        self._choices, self.least = choices, [choice.smallest() for choice in choices]
        self.budget = max(budget, sum(map(len, self.least)), 1)
        for choice in choices:
            choice.drafts = True
        self._price = _aim(choices, self.budget)
        attempts = side_by_side(partial(ImageEncoder.encode, price=self._price), choices)
        side_by_side(lambda pair: pair[0].mask_by(pair[1]), zip(choices, attempts, strict=True))
        self._correct_price(sum(map(len, attempts)))
        excess = self._choose((1, -1, 0))
        if not 1 / _NEAR_ENOUGH < excess < _NEAR_ENOUGH:
            self._choose((1 if excess > 1 else -1,))
        for choice in choices:
            choice.drafts = False

    def _choose(self, ways: Sequence[int]) -> float:
        """Choose forms at the price, and correct that. Returns their bytes over the budget."""
        sizes = side_by_side(partial(ImageEncoder.choose_quickly, price=self._price, ways=ways), self._choices)
        return self._correct_price(sum(sizes))

    def _correct_price(self, size: int) -> float:
        excess = size / self.budget
        self._price = _near(self._price * excess**2, self._price)  # bytes fall about as the price's root
        return excess

    def files(self, budget: int) -> list[bytes]:
        """Files of those sizes that fill `budget`, or the smallest of all if no such files fit."""
        if budget < sum(map(len, self.least)):
            return self.least
        return _search(self._choices, budget, self._price * (self.budget / budget) ** 2, 0.03)[1] or self.least


def _aim(choices: Sequence[ImageEncoder], budget: int) -> float:
    """Give each image the size that usually suits its share of the budget. Returns a first guess at the price."""
    shares = [math.sqrt(choice.canvas.value.mean()) for choice in choices]
    for choice, share in zip(choices, shares, strict=True):
        choice.aim_at(budget * share / sum(shares))
    return 10 * sum(share**2 for share in shares) / budget**1.5


def _settle(choices: Sequence[ImageEncoder], budget: int, price: float) -> float:
    """Leave the choices with the best forms that are found, and return about their price.

    At the price that one set of forms calls for, another may seem better that is not at its own. So each is tried.
    """
    tried: dict[Forms, tuple[float, float]] = {}

    def attempt(forms: Forms) -> tuple[float, float]:
        """Take these forms. Returns their error within the budget, and the price that they call for."""
        for choice, form in zip(choices, forms, strict=True):
            choice.form = form
        if forms not in tried:
            found, files = _search(choices, budget, price, 0.02)
            errors = (choice.error(file) for choice, file in zip(choices, files, strict=True))
            tried[forms] = sum(errors) if files else math.inf, found
        return tried[forms]

    low, high, chosen_at = _CHEAPEST, _DEAREST, math.inf
    for _ in range(_ROUNDS):
        _, called = attempt(tuple(choice.form for choice in choices))
        if abs(math.log(called) - math.log(chosen_at)) < _AGREED or high < 2 * low:
            break
        price = _near(called, price)  # forms that cannot meet the budget, or fill it, call for an extreme one
        price = chosen_at = price if low < price < high else math.sqrt(low * high)
        total = sum(choice.choose(price, thorough=len(choices) <= _FEW) for choice in choices)
        low, high = (price, high) if total > budget else (low, price)
    best = min(tried, key=tried.__getitem__)
    for k, choice in enumerate(choices):
        best = min([best, *((*best[:k], rival, *best[k + 1 :]) for rival in choice.rivals)], key=attempt)
    return attempt(best)[1]


def _near(price: float, last: float) -> float:
    return min(max(price, last / _LONGEST_MOVE), last * _LONGEST_MOVE)


def _search(choices: Sequence[ImageEncoder], budget: int, price: float, slack: float) -> tuple[float, list[bytes]]:
    """About the lowest price at which the files fit, and those; none if no price will do."""
    low, high, slope = _CHEAPEST, _DEAREST, -0.5  # the slope is of log bytes against log price
    best: list[bytes] = []
    last: tuple[float, int] | None = None
    for _ in range(_TRIES):
        files = side_by_side(partial(ImageEncoder.encode, price=price), choices)
        if (total := sum(map(len, files))) > budget:
            low = price
        else:
            high, best = price, max(best, files, key=lambda some: sum(map(len, some)))
        if (1 - slack) * budget <= total <= budget or high < low * (1 + slack / 4):
            break
        if last:
            slope = min(math.log(total / last[1]) / math.log(price / last[0]), -1e-3)
        last, move = (price, total), math.log((1 - slack / 2) * budget / total) / slope
        price = _near(price * math.exp(min(move, 50)), price)
        price = price if low < price < high else math.sqrt(low * high)
    return high if best else price, best
