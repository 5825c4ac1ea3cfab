"""Textures on a budget, against Pillow's JPEG and Lanczos. Errors are weighted by the blur map.

python benchmarks/textures.py [bytes] [size]
"""

import io
import sys
from bisect import bisect_right
from dataclasses import replace
from functools import cache

import numpy as np
from common import SCANS, log_interpolate, table
from PIL import Image

import mien
from mien.asset import flatten
from mien.io.images import encode_image
from mien.optimizer.metrics.head_metric import HeadMetric

BUDGETS = (9_000, 22_000)
SIDES = (128, 160, 192, 256, 320, 384, 448, 512, 640, 768, 1024)
HALVES = ((181, 256, 128), (362, 512, 256))  # ours; Lanczos with twice the texels; and with half


class Head:
    def __init__(self, name, asset):
        maps = mien.saliency(asset, kind="blur")
        self.name, self.asset, self.face = name, asset, maps.face
        self._judge = HeadMetric(maps.surface, maps.face, maps.values)
        self.lanczos, self.best_jpeg = cache(self._lanczos), cache(self._best_jpeg)

    def errors(self, made, back=True):
        """`face`, `front` and `back` of an asset, or of an image in the place of this one's."""
        verdict = self._judge(
            flatten(replace(self.asset, images=(made,)) if isinstance(made, bytes) else made), back=back
        )
        return np.array([verdict.face, verdict.front, verdict.back])

    def ours(self, **options):
        return mien.texture(self.asset, landmarks=self.face, **options)

    def _lanczos(self, side):
        return np.array(Image.open(io.BytesIO(self.asset.images[0])).resize((side, side), Image.Resampling.LANCZOS))

    def _best_jpeg(self, budget):
        """The lowest `face` error over sizes and chroma subsamplings, each at the highest quality that fits."""
        files = []
        for side in SIDES:
            for subsampling in (0, 2):

                def encoded(quality, pixels=self.lanczos(side), subsampling=subsampling):  # noqa: B008
                    options = {"quality": quality, "subsampling": subsampling, "optimize": True}
                    return min((encode_image(pixels, "JPEG", progressive=p, **options) for p in (False, True)), key=len)

                quality = bisect_right(range(1, 101), budget, key=lambda quality: len(encoded(quality)))
                if quality >= 25 and len(data := encoded(quality)) > budget / 2:  # the rest are far behind
                    files.append((self.errors(data, back=False)[0], data, f"{side}², q{quality}"))
        return min(files)


def shown(errors):
    return " / ".join(f"{error:.4f}" for error in errors)


def times(ratios):
    return " / ".join(f"{ratio:.2f}" for ratio in ratios)


def matching_bytes(head, budget, error):
    """What the best Pillow JPEG needs for that `face` error, by doubling and then log against log."""
    budgets = [budget]
    while head.best_jpeg(budgets[-1])[0] > error or len(budgets) < 2:
        budgets.append(2 * budgets[-1])
    return log_interpolate(error, [head.best_jpeg(count)[0] for count in budgets[-2:]], budgets[-2:])


def by_bytes(heads):
    row = table("Head", "Bytes", "Ours", "Best JPEG", "Ours ÷ JPEG", "`face` ÷ uniform's", "JPEG's bytes to match")
    for head in heads:
        for budget in BUDGETS:
            ours, (_, data, how) = head.errors(head.ours(bytes=budget)), head.best_jpeg(budget)
            theirs, uniform = head.errors(data), head.errors(head.ours(bytes=budget, saliency="uniform"))
            match = matching_bytes(head, budget, ours[0])
            cells = shown(ours), f"{shown(theirs)} ({how})", times(ours / theirs), f"{ours[0] / uniform[0]:.2f}"
            row(head.name, f"{budget:,}", *cells, f"{round(match, -2):,.0f} ({match / budget:.1f}×)")


def by_size(heads):
    row = table(
        "Head", "Size", "Ours", "`face` ÷ Lanczos's at twice the texels", "`front` / `back` ÷ Lanczos's at half",
        "The same, with ours at half too",
    )  # fmt: skip
    for head in heads:
        for side, twice, half in HALVES:
            ours, small = (head.errors(head.ours(size=size)) for size in (side, half))
            finer, coarser = (head.errors(encode_image(head.lanczos(size))) for size in (twice, half))
            cells = f"{ours[0] / finer[0]:.2f}", times((ours / coarser)[1:]), times((small / coarser)[1:])
            row(head.name, f"{side}²", shown(ours), *cells)


if __name__ == "__main__":
    both = [Head("perry-smith", mien.load(SCANS[1])), Head("bundled", mien.demo_head())]
    for name in sys.argv[1:] or ("size", "bytes"):
        {"size": by_size, "bytes": by_bytes}[name](both)
