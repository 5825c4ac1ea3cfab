"""Seeding by saliency against uniform seeding, with the same training: `splat_seeding.py [cpu|cuda] [JOBS]`."""

import sys
from functools import partial

import numpy as np
from common import SCANS, log_interpolate, table

import mien
from mien.runtime.batch import run_batch

COUNTS = (1000, 2000, 4000, 8000, 16_000)
HEADS = {"perry-smith": partial(mien.load, SCANS[1]), "bundled": mien.demo_head}


def errors(device, case):
    name, saliency, count = case
    asset = HEADS[name]()
    splats = mien.splat(asset, count=count, saliency=saliency, device=device)
    return mien.compare(asset, splats, kind="blur").results[0]


def main(device="cpu", jobs=1):
    ours = COUNTS
    counts = {"facemap": ours, "uniform": [2 * count for count in ours]}
    cases = [(name, saliency, count) for name in HEADS for saliency in counts for count in counts[saliency]]
    found = {}
    for index, outcome in run_batch(partial(errors, device), cases, jobs=int(jobs)):
        assert not outcome.error, outcome.error
        found[cases[index]] = outcome.value
    row = table("Head", "Splats", "`face`", "Uniform at twice the count", "Saving", "`front` ratio", "`back` ratio")
    for name in HEADS:
        curve = [found[name, "uniform", count]["face"] for count in counts["uniform"]]
        for count, theirs in zip(ours, curve, strict=True):
            own, same = found[name, "facemap", count], found.get((name, "uniform", count))
            saving = log_interpolate(own["face"], curve, counts["uniform"]) / count
            shown = f"{saving:.1f}" if own["face"] >= np.min(curve) else f"over {counts['uniform'][-1] // count}"
            ratios = [f"{own[side] / same[side]:.2f}" if same else "" for side in ("front", "back")]
            row(name, f"{count:,}", f"{own['face']:.4f}", f"{theirs:.4f}", shown, *ratios)


if __name__ == "__main__":
    main(*sys.argv[1:])
