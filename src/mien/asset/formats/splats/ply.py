"""Splats in PLY files, with the properties that Kerbl et al.'s trainer writes."""

from itertools import count, takewhile
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from mien.arrays import Array
from mien.asset.formats.ply import stored_colours
from mien.asset.formats.ply_elements import encode_elements, read_elements, read_header, scalars
from mien.asset.formats.splats.checks import check_count, usable
from mien.asset.splats.harmonics import CONSTANT
from mien.asset.splats.model import Splats
from mien.errors import InputError
from mien.io.files import opened_file, read_bytes

_HEADER_BYTES = 1 << 16
_PACKED = "packed_position"  # marks PlayCanvas's compressed kind
_EDGE = 1e-7  # keeps logits finite


def ply_holds_splats(path: Path) -> bool:
    return bool({"rot_0", _PACKED} & _vertex_layout(path)[1])


def _vertex_layout(path: Path) -> tuple[int, set[str]]:
    """The number of vertices and the names of their properties, from the header alone."""
    with opened_file(path) as file:
        layout = read_header(file.read(_HEADER_BYTES)).layout
    return next(((rows, {p.name for p in columns}) for name, rows, columns in layout if name == "vertex"), (0, set()))


def read_ply(path: Path) -> Splats:
    rows, names = _vertex_layout(path)
    if _PACKED in names:
        raise InputError("is a compressed splat PLY; export it as a plain PLY or as SPZ")
    if "rot_0" not in names:
        raise InputError("holds a mesh or plain points, and no Gaussian splats")
    check_count(rows)
    vertex = read_elements(read_bytes(path))[0]["vertex"]

    def table(*wanted: str) -> Array:
        if (values := scalars(vertex, " ".join(wanted))) is None:
            raise InputError(f"its splats lack one of the properties {', '.join(wanted)}; export it again")
        return values

    higher = list(takewhile(names.__contains__, (f"f_rest_{k}" for k in count())))
    if len(higher) not in (0, 9, 24, 45, 72):
        raise InputError(f"has {len(higher)} f_rest properties, which fits no degree of harmonics; export it again")
    colours = None if "f_dc_0" in names else stored_colours(vertex, path)  # as nerfstudio's `--ply-color-mode rgb`
    harmonics = (table(*_numbered("f_dc", 3)) if colours is None else (colours - 0.5) / CONSTANT)[:, None]
    if higher:
        harmonics = np.hstack([harmonics, table(*higher).reshape(rows, 3, -1).transpose(0, 2, 1)])
    scales = np.zeros((rows, 3))
    logarithms = table(*_numbered("scale", 3 if "scale_2" in names else 2))  # surfels have two
    scales[:, : logarithms.shape[1]] = np.exp(logarithms.astype(float))
    rotations = np.roll(table(*_numbered("rot", 4)), -1, axis=1)
    return usable(path, table(*"xyz"), rotations, scales, expit(table("opacity")[:, 0].astype(float)), harmonics)


def encode_ply(splats: Splats, path: Path) -> dict[Path, bytes]:
    higher = splats.harmonics[:, 1:].transpose(0, 2, 1).reshape(len(splats), -1)
    blocks = [
        (["x", "y", "z"], splats.positions),
        (["nx", "ny", "nz"], np.zeros_like(splats.positions)),
        (_numbered("f_dc", 3), splats.harmonics[:, 0]),
        (_numbered("f_rest", higher.shape[1]), higher),
        (["opacity"], logit(np.clip(splats.opacities.astype(float), _EDGE, 1 - _EDGE))[:, None]),
        (_numbered("scale", 3), np.log(np.maximum(splats.scales, np.finfo(np.float32).tiny))),
        (_numbered("rot", 4), np.roll(splats.rotations, 1, axis=1)),
    ]
    vertex = {name: values[:, k].astype(np.float32) for names, values in blocks for k, name in enumerate(names)}
    return {path: encode_elements({"vertex": vertex}, [])}


def _numbered(name: str, number: int) -> list[str]:
    return [f"{name}_{k}" for k in range(number)]
