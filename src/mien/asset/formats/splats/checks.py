"""The checks that all splat formats make when they read and write."""

from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset.model import check_finite
from mien.asset.splats.harmonics import MAX_DEGREE
from mien.asset.splats.model import Splats
from mien.errors import InputError, warn
from mien.geometry.measure import normalised

MAX_SPLATS = 16_000_000  # 4 GiB at degree 3
LARGEST = 1e15  # the kernels square these numbers in float32


def check_count(count: int) -> None:
    if count > MAX_SPLATS:
        raise InputError(f"has over {MAX_SPLATS:,} splats, which is the limit; split or reduce it")
    if count < 1:
        raise InputError("holds no splats; export it again")


def checked(positions: Array, rotations: Array, scales: Array, opacities: Array, harmonics: Array) -> Splats:
    """Validate a file's numbers and make them `Splats`. The quaternions are normalised."""
    check_count(len(positions))
    named = {"positions": positions, "rotations": rotations, "scales": scales, "opacities": opacities}
    for name, values in {**named, "colours": harmonics}.items():
        check_finite(values, f"splat {name}", LARGEST)
    if scales.min() < 0:
        raise InputError("has negative splat scales, perhaps logarithms; export it again with a newer tool")
    if opacities.min() < 0 or opacities.max() > 1:
        raise InputError("has splat opacities outside 0 to 1, perhaps logits; export it again with a newer tool")
    if not rotations.any(axis=1).all():
        raise InputError("has splat rotations of length zero; mend or export it again")
    if harmonics.shape[1] > (kept := (MAX_DEGREE + 1) ** 2):
        warn(f"harmonics above degree {MAX_DEGREE} are left out")
    arrays = positions, normalised(rotations.astype(float)), scales, opacities, harmonics[:, :kept]
    positions, rotations, scales, opacities, harmonics = (np.require(a, np.float32, ("C", "W")) for a in arrays)
    return Splats(positions, rotations, scales, opacities, harmonics)


def usable(path: Path, *arrays: Array) -> Splats:
    """As `checked`, but without the few splats that diverged in training, which viewers do not draw either."""
    check_count(count := len(arrays[0]))
    good = arrays[1].any(axis=1)
    for values in arrays:
        rows = values.reshape(count, -1)
        good &= (rows.min(axis=1) >= -LARGEST) & (rows.max(axis=1) <= LARGEST)
    if not 0 < (lost := count - good.sum()) <= count / 2:
        return checked(*arrays)
    warn(f"{path}: {lost:,} of {count:,} splats are left out, as their numbers are not finite or describe no shape")
    return checked(*(values[good] for values in arrays))


def as_bytes(values: Array, what: str | None = None) -> Array:
    """(N, ...) `values` rounded to 0 to 255. Those that do not fit give a warning about `what`."""
    beyond = ((values < -1) | (values > 256)).reshape(len(values), -1).any(axis=1).sum()
    if what and beyond:
        warn(f"{what} of {beyond:,} of {len(values):,} splats do not fit and are clipped; .ply and .glb keep them")
    return np.clip(np.rint(values), 0, 255).astype(np.uint8)
