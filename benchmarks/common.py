"""What the benchmarks share: their inputs, and how they print."""

import os
import time
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from mien.asset.formats.build import mesh_asset
from mien.errors import MienWarning
from mien.geometry.measure import normalised
from mien.geometry.weld import distinct_rows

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


def subdivided(asset):
    """Four triangles for each, with the new vertices raised onto the curve that the normals imply."""
    return replace(asset, parts=tuple(map(_subdivided, asset.parts)))


def _subdivided(part):
    pairs = np.sort(np.stack([part.triangles, np.roll(part.triangles, -1, axis=1)], axis=-1).reshape(-1, 2), axis=1)
    firsts, edges = distinct_rows(pairs)
    a, b = pairs[firsts].T

    def finer(arrays):
        return {name: np.vstack([values, (values[a] + values[b]) / 2]) for name, values in arrays.items()}

    attributes, count = finer(part.attributes), len(part.positions)
    normals, along = part.attributes["NORMAL"], part.positions[b] - part.positions[a]
    rise = [np.einsum("ij,ij->i", along, normals[end])[:, None] * normals[end] for end in (a, b)]
    attributes["POSITION"][count:] += (rise[1] - rise[0]) / 8
    attributes["NORMAL"][count:] = normalised(attributes["NORMAL"][count:])
    corners = np.c_[part.triangles, edges.reshape(-1, 3) + count]
    triangles = corners[:, [0, 3, 5, 1, 4, 3, 2, 5, 4, 3, 4, 5]].reshape(-1, 3).astype(np.int32)
    return replace(part, triangles=triangles, attributes=attributes, targets=tuple(map(finer, part.targets)))


def log_interpolate(x, xs, ys):
    """Log against log, with the end segments continued."""
    order = np.argsort(xs)
    xs, ys = np.log(np.asarray(xs)[order]), np.log(np.asarray(ys)[order])
    i = np.clip(np.searchsorted(xs, np.log(x)), 1, len(xs) - 1)
    return float(np.exp(ys[i - 1] + (np.log(x) - xs[i - 1]) * (ys[i] - ys[i - 1]) / (xs[i] - xs[i - 1])))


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
