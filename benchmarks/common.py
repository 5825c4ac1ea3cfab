"""What the benchmarks share: their inputs, and how they print."""

import os
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from mien.asset.build import mesh_asset
from mien.errors import MienWarning

DATA = Path(os.environ.get("MIEN_DATA", Path(__file__).parents[2] / "shared" / "data"))
SCANS = (DATA / "heads" / "head1.obj", DATA / "heads" / "perry-smith.glb")

warnings.simplefilter("ignore", MienWarning)


def ict_heads(count, seed):
    """Random ICT identities in millimetres, each with its 68 landmarks."""
    model, random = np.load(DATA / "ict" / "ict.npz"), np.random.default_rng(seed)
    modes = model["identity"].astype(np.float32)
    for _ in range(count):
        vertices = 10 * (model["vertices"] + np.tensordot(random.standard_normal(len(modes), np.float32), modes, 1))
        yield mesh_asset(vertices, model["faces"]), vertices[model["landmarks68"]]


def log_interpolate(x, xs, ys):
    """Log against log, with the end segments continued."""
    order = np.argsort(xs)
    xs, ys = np.log(np.asarray(xs)[order]), np.log(np.asarray(ys)[order])
    i = np.clip(np.searchsorted(xs, np.log(x)), 1, len(xs) - 1)
    return float(np.exp(ys[i - 1] + (np.log(x) - xs[i - 1]) * (ys[i] - ys[i - 1]) / (xs[i] - xs[i - 1])))


def run_mien(*words):
    subprocess.run([sys.executable, "-m", "mien", *map(str, words)], check=True, capture_output=True)


def seconds(work, *arguments, repeats=5, **options):
    """The median wall time of a call."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work(*arguments, **options)
        times.append(time.perf_counter() - start)
    return np.median(times)


def table(*header):
    """Print a Markdown table's head, and return a function that prints its rows."""

    def row(*cells):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)

    print()
    row(*header)
    row(*["---"] * len(header))
    return row
