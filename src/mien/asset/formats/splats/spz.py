"""Splats in Niantic's SPZ files. Versions 1 to 4 are read. Version 2 is written, as every reader takes it."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from mien.arrays import Array
from mien.asset.formats.splats.checks import as_bytes, usable
from mien.asset.formats.splats.spz_container import Header, pack, unpack
from mien.asset.splats.axes import SPZ, mapped, to_gltf
from mien.asset.splats.model import Splats
from mien.errors import InputError, OutputError, warn
from mien.io.files import read_bytes

SMALLEST, LARGEST = np.exp(-10), np.exp(255 / 16 - 10)  # the range of scales that SPZ holds
TOLERANCE = 1e-3  # how far rounding may move or thicken a splat, as a share of the splats' extent
_COLOUR_SCALE = 0.15
_FRACTION_BITS = range(23, 3, -1)  # what Niantic's writer allows, the finest first
_ANTIALIASED = 1
_AXES_EXTENSION = 0xADBE0003
_AXES = (SPZ, *(side + rest for rest in ("DB", "UB", "DF", "UF", "FD", "FU", "BD", "BU") for side in "LR"))
_AMBIGUOUS_AXES = ("LFU", "RFU", "LBD", "RBD")  # Niantic's library does not store these as their names say
_REMEDY = "or write .ply or .glb"


def read_spz(path: Path) -> Splats:
    """Read splats, and convert them to SPZ's usual axes if the file names others."""
    header, (positions, opacities, colours, scales, rotations, higher), extensions = unpack(read_bytes(path))
    if header.flags & _ANTIALIASED:
        warn(f"{path}: its splats were trained with anti-aliasing; small ones are drawn more solid here")
    constant = (colours / np.float32(255) - 0.5) / _COLOUR_SCALE
    splats = usable(
        path,
        positions.view("<f2").astype(float) if header.version == 1 else _integers(positions) / 2**header.fraction_bits,
        _first_three(rotations) if header.version < 3 else _smallest_three(rotations),
        np.exp(scales / 16 - 10),
        opacities[:, 0] / 255,
        np.hstack([constant, higher / np.float32(128) - 1]).reshape(header.splats, -1, 3),
    )
    axes = int.from_bytes(extensions.get(_AXES_EXTENSION, b"")[:4], "little")
    if axes >= len(_AXES) or _AXES[axes] in _AMBIGUOUS_AXES:
        raise InputError(f"names axes that cannot be read for certain (number {axes}); save it with the default, {SPZ}")
    return mapped(splats, to_gltf(SPZ).T @ to_gltf(_AXES[axes]))


def _integers(table: Array) -> Array:
    """(N, 3) signed numbers from three bytes each."""
    return np.pad(table.reshape(-1, 3, 3), ((0, 0), (0, 0), (1, 0))).view("<i4")[..., 0] >> 8


def _first_three(table: Array) -> Array:
    parts = table / 127.5 - 1
    return np.c_[parts, _remainder(parts)]


def _smallest_three(table: Array) -> Array:
    """Two bits name the largest component; each of the others has a sign and nine bits."""
    words = table.view("<u4").astype(np.int64)
    fields = words >> np.array([20, 10, 0])
    parts = (fields & 511) / 511 * np.sqrt(0.5) * np.where(fields & 512, -1, 1)
    largest = np.arange(4) == words >> 30
    quaternions = np.empty((len(table), 4))
    quaternions[largest], quaternions[~largest] = _remainder(parts), parts.ravel()
    return quaternions


def _remainder(parts: Array) -> Array:
    return np.sqrt(np.maximum(1 - (parts**2).sum(axis=1), 0))


def encode_spz(splats: Splats, path: Path) -> dict[Path, bytes]:
    positions = splats.positions.astype(float)
    tolerance = TOLERANCE * (np.ptp(positions, axis=0).max() + 2 * splats.scales.max())
    _check_scales(splats.scales, tolerance)
    bits = _fraction_bits(positions, tolerance)
    tables = [
        np.rint(positions * 2**bits).astype("<i4", order="C")[..., None].view(np.uint8)[..., :3],
        as_bytes(255 * splats.opacities),
        as_bytes(255 * (_COLOUR_SCALE * splats.harmonics[:, 0] + 0.5), f"{path}: the colours"),
        as_bytes(16 * (np.log(np.maximum(splats.scales, SMALLEST)) + 10)),
        as_bytes(127.5 * (_least_turned(splats.rotations)[:, :3] + 1)),
        as_bytes(128 * (splats.harmonics[:, 1:] + 1), f"{path}: the harmonics"),
    ]
    return {path: pack(Header(2, len(splats), splats.degree, bits), tables)}


def _check_scales(scales: Array, tolerance: float) -> None:
    if scales.max() > LARGEST * np.exp(1 / 32):
        raise OutputError(
            f"SPZ holds scales up to {LARGEST:.0f} and these splats reach {scales.max():.3g}; "
            f"scale the asset down to metres, {_REMEDY}"
        )
    if SMALLEST - scales.min() > tolerance:
        raise OutputError(
            f"SPZ holds scales down to {SMALLEST:.2g}, too coarse for splats this small; "
            f"scale the asset up to metres, {_REMEDY}"
        )


def _fraction_bits(positions: Array, tolerance: float) -> int:
    reach = np.abs(positions).max()
    bits = next((bits for bits in _FRACTION_BITS if np.rint(reach * 2**bits) < 2**23), None)
    if bits is None or 2.0 ** -(bits + 1) > tolerance:
        raise OutputError(
            f"SPZ's 24-bit positions cannot hold splats that lie {reach:.3g} from the origin; "
            f"centre the asset and scale it to metres, {_REMEDY}"
        )
    return bits


def _least_turned(rotations: Array) -> Array:
    """Quaternions of the same ellipsoids with w ≥ ½.

    Version 2 stores x, y and z, from which a small w comes back badly. Half a turn about one of its own
    axes leaves an ellipsoid as it is, and swaps that component with w.
    """
    half_turns = Rotation.from_quat(np.eye(4)[np.abs(rotations).argmax(axis=1)])
    return (Rotation.from_quat(rotations) * half_turns).as_quat(canonical=True)
