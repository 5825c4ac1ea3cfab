"""Shares a budget of bytes among images.

Every image pays the same price for a bit, in error saved: that is the best split (Everett 1963). At that price each
picks its size and form, and the price is then searched for the budget.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from mien.arrays import Array
from mien.budget.textures.canvas import Canvas, scaled
from mien.budget.textures.fit import Size
from mien.budget.textures.jpeg import Jpeg
from mien.budget.textures.png import Png
from mien.budget.textures.webp import Webp
from mien.errors import BudgetError
from mien.media import decode_image

SMALLEST_SIDE = 16
TEXELS_PER_BYTE = {"jpeg": 30, "webp": 30, "png": 3}  # where the search for a size starts
_RUNG = 2**0.5
_CHEAPEST, _DEAREST = 1e-14, 1e6
_LARGEST_WEBP = 16383


class Form(NamedTuple):
    rung: int  # how many steps down the ladder of sizes
    subsampled: bool = False


class Choice:
    """The ways to store one image, and the one that is taken for now."""

    def __init__(self, canvas: Canvas, whole: bytes | None, *, webp: bool, resize: bool = True) -> None:
        """`whole` is a file that holds the image without loss, if there is one. Nothing larger is returned."""
        self.canvas, self.whole = canvas, whole
        self.kind = "webp" if webp else "png" if canvas.has_alpha else "jpeg"
        self._sizes = _ladder(scaled(canvas.size, _LARGEST_WEBP) if webp else canvas.size)[: None if resize else 1]
        self.form: Form | None = Form(0)  # None takes `whole`
        self._pixels: dict[int, Array] = {}
        self._coders: dict[Form, Callable[[float], bytes]] = {}

    def aim_at(self, count: float) -> None:
        """Take the size that usually suits so many bytes."""
        misses = [abs(math.log(w * h / (TEXELS_PER_BYTE[self.kind] * max(count, 1)))) for w, h in self._sizes]
        self.form = self._forms(misses.index(min(misses)))[-1]

    def _forms(self, rung: int) -> list[Form]:
        width, height = self._sizes[rung]
        halved = self.kind == "jpeg" and self.canvas.role == "colour" and not (width % 16 or height % 16)
        return [Form(rung), Form(rung, subsampled=True)][: 1 + halved]

    def _encode(self, form: Form, price: float) -> bytes:
        if form not in self._coders:
            if form.rung not in self._pixels:
                self._pixels[form.rung] = self.canvas.resized(self._sizes[form.rung])
            given = self.canvas, self._pixels[form.rung]
            coder = {"png": Png, "webp": Webp}.get(self.kind)
            self._coders[form] = coder(*given) if coder else Jpeg(*given, subsampled=form.subsampled)
        return self._coders[form](price)

    def _at_most_whole(self, data: bytes) -> bytes:
        return self.whole if self.whole and len(self.whole) <= len(data) else data

    def encode(self, price: float) -> bytes:
        return self.whole or b"" if self.form is None else self._at_most_whole(self._encode(self.form, price))

    def smallest(self) -> bytes:
        return self._at_most_whole(self._encode(Form(len(self._sizes) - 1), _DEAREST))

    def choose(self, price: float) -> None:
        """Walk the ladder to the form that costs least in error and bits together."""
        costs: dict[Form | None, float] = {None: 8 * price * len(self.whole) if self.whole else math.inf}

        def cost(form: Form | None) -> float:
            if form is not None and form not in costs:
                data = self._encode(form, price)
                costs[form] = self.canvas.error(decode_image(data)) + 8 * price * len(data)
            return costs[form]

        best = self.form or Form(0)
        for step in (1, -1):
            while 0 <= best.rung + step < len(self._sizes):
                if cost(other := self._forms(best.rung + step)[-best.subsampled]) >= cost(best):
                    break
                best = other
        self.form = min([*self._forms(best.rung), None], key=cost)
        self._coders = {form: coder for form, coder in self._coders.items() if form == self.form}


def _ladder(size: Size) -> list[Size]:
    """`size`, then ever smaller ones in whole blocks."""
    sizes, side = [size], max(size) / _RUNG
    while side > SMALLEST_SIDE / _RUNG:
        width, height = (
            min(own, max(16, 16 * round(new / 16))) for own, new in zip(size, scaled(size, side), strict=True)
        )
        sizes, side = [*sizes, (width, height)], side / _RUNG
    return list(dict.fromkeys(sizes))


def allot(choices: Sequence[Choice], budget: int, reserved: int = 0) -> list[bytes]:
    """A file for each choice. With the `reserved` bytes, they take at most `budget`."""
    least = [choice.smallest() for choice in choices]
    if (needed := reserved + sum(map(len, least))) > budget:
        raise BudgetError(f"cannot go down to {budget:,} bytes: its textures need {needed:,} or more; raise the budget")
    budget -= reserved
    shares = [math.sqrt(choice.canvas.value.mean()) for choice in choices]
    for choice, share in zip(choices, shares, strict=True):
        choice.aim_at(budget * share / sum(shares))
    price, files = _search(choices, budget, 10 * sum(share**2 for share in shares) / budget**1.5, 0.15)
    for choice, file in zip(choices, files or least, strict=True):
        choice.canvas.mask_by(decode_image(file))
    for _ in range(3):
        price, files = _search(choices, budget, price, 0.1)
        if _rechosen(choices, price) < 0.1 and files:
            break
    return _search(choices, budget, price, 0.005)[1] or files or least


def _rechosen(choices: Sequence[Choice], price: float) -> float:
    """Let each image choose again. Returns the most rungs that one moved."""
    before = [choice.form for choice in choices]
    for choice in choices:
        choice.choose(price)
    return float(before != [choice.form for choice in choices])


def _search(choices: Sequence[Choice], budget: int, price: float, slack: float) -> tuple[float, list[bytes]]:
    """About the lowest price at which the files fit, and those; none if no price will do."""
    low, high, best, slope, last = _CHEAPEST, _DEAREST, [], -0.5, None
    for _ in range(16):
        files = [choice.encode(price) for choice in choices]
        total = sum(map(len, files))
        if total <= budget:
            high, best = price, files if total > sum(map(len, best)) else best
        else:
            low = price
        if (1 - slack) * budget <= total <= budget or high < low * (1 + slack / 4):
            break
        if last:
            slope = min(max(math.log(total / last[1]) / math.log(price / last[0]), -2), -0.02)
        last = price, total
        price *= (
            ((1 - slack / 2) * budget / total) ** (1 / slope) if slope < -0.02 else 100 ** (1 if total > budget else -1)
        )
        price = price if low < price < high else math.sqrt(low * high)
    return high if best else price, best
