"""The .splat files of Kevin Kwok's viewer: 32 bytes a splat, no header, one colour from all sides."""

from pathlib import Path

import numpy as np

from mien.asset.formats.splats.checks import as_bytes, check_count, usable
from mien.asset.splats.harmonics import CONSTANT
from mien.asset.splats.model import Splats
from mien.errors import InputError, warn
from mien.io.files import read_bytes

RECORD = np.dtype([("position", "<f4", 3), ("scale", "<f4", 3), ("rgb", "u1", 3), ("alpha", "u1"), ("wxyz", "u1", 4)])


def read_splat(path: Path) -> Splats:
    data = read_bytes(path)
    if len(data) % RECORD.itemsize:
        raise InputError(
            f"is not a whole number of {RECORD.itemsize}-byte splats; it is cut short or another kind of file"
        )
    check_count(len(data) // RECORD.itemsize)
    rows = np.frombuffer(data, RECORD)
    rotations = np.roll(rows["wxyz"], -1, axis=1) / 128 - 1
    if abs(np.median(np.linalg.norm(rotations, axis=1)) - 1) > 0.05:  # the format has no signature to go by
        raise InputError("its rotations are not unit quaternions; it is damaged or another kind of file")
    harmonics = (rows["rgb"][:, None] / 255 - 0.5) / CONSTANT
    return usable(path, rows["position"], rotations, rows["scale"], rows["alpha"] / 255, harmonics)


def encode_splat(splats: Splats, path: Path) -> dict[Path, bytes]:
    """Encode the largest and most opaque splats first, because viewers draw while they load."""
    if splats.harmonics[:, 1:].any():
        warn(f"{path}: this format keeps one colour for all directions; .ply, .spz and .glb keep the harmonics")
    rows = np.empty(len(splats), RECORD)
    rows["position"], rows["scale"] = splats.positions, splats.scales
    rows["rgb"] = as_bytes(255 * (0.5 + CONSTANT * splats.harmonics[:, 0]), f"{path}: the colours")
    rows["alpha"] = as_bytes(255 * splats.opacities)
    rows["wxyz"] = as_bytes(128 * np.roll(splats.rotations, 1, axis=1) + 128)
    weights = splats.scales.prod(axis=1, dtype=float) * splats.opacities
    return {path: rows[np.argsort(-weights, kind="stable")].tobytes()}
