"""FLAME (Li, Bolkart, Black, Li and Romero, "Learning a model of facial shape and expression from 4D scans", 2017)."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np

from mien.arrays import Array
from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.asset.model import check_finite, check_triangle_count
from mien.errors import InputError
from mien.face.model.importers.archives import read_arrays
from mien.face.model.importers.source import Source
from mien.face.model.linear import Shapes

JOINTS, JAW = 5, 2  # the head, the neck, the jaw and the eyes
JAW_OPEN = 0.35  # radians at weight 1
IDENTITY_COMPONENTS = {400: 300, 150: 100, 20: 10}  # by total count: the full model, and two common subsets

_LARGEST = 1e9  # products of three such numbers still fit in float32
_KEYS = ("v_template", "f", "shapedirs", "posedirs", "weights", "J_regressor", "J")


def read_flame(path: Path) -> Source:
    """Read a FLAME model. The vertices keep their order in the file."""
    arrays = read_arrays(path, _KEYS)
    vertices = _field(arrays, "v_template", -1, 3).astype(float)
    triangles = _field(arrays, "f", -1, 3).astype(np.int64)
    check_triangle_count(len(triangles))
    surface = flatten(mesh_asset(vertices, triangles))
    jaw = _jaw_open(arrays, vertices)
    components = np.moveaxis(_field(arrays, "shapedirs", len(vertices), 3, -1), 2, 0).astype(np.float32, order="C")
    if len(components) not in IDENTITY_COMPONENTS:
        raise InputError(f"has {len(components)} components, but FLAME has 300 of identity and 100 of expression")
    identity_modes, expression_modes = np.split(components, [IDENTITY_COMPONENTS[len(components)]])
    identity = Shapes(tuple(f"identity{k:03}" for k in range(len(identity_modes))), identity_modes, signed=True)
    names = (*(f"expression{k:03}" for k in range(len(expression_modes))), "jawOpen")
    expression = Shapes(names, np.concatenate([expression_modes, jaw[None]], dtype=np.float32), signed=True)
    return Source(surface, ("",), vertices, surface.triangles, identity, expression)


def _field(arrays: Mapping[str, Array], name: str, *shape: int) -> Array:
    """One of the arrays, with its shape and values checked. A size of -1 stands for any size except zero."""
    if name not in arrays:
        raise InputError(f"has no {name!r}, so it is not a FLAME model; give one such as generic_model.pkl")
    found = arrays[name].shape
    if len(found) != len(shape) or 0 in found or any(n not in (-1, m) for n, m in zip(shape, found, strict=True)):
        wanted = ", ".join("N" if n < 0 else str(n) for n in shape)
        raise InputError(f"its {name!r} has the shape {found}, and that of a FLAME model would be ({wanted})")
    check_finite(arrays[name], f"{name!r} values", _LARGEST)
    return arrays[name]


def _jaw_open(arrays: Mapping[str, Array], vertices: Array) -> Array:
    """(V, 3) what turning the jaw does to the mean head: the pose corrective, then the skinning."""
    count = len(vertices)
    share = _field(arrays, "weights", count, JOINTS)[:, [JAW]]
    if "J" in arrays and "J_regressor" not in arrays:
        joints = _field(arrays, "J", JOINTS, 3)
    else:
        joints = _field(arrays, "J_regressor", JOINTS, count) @ vertices
    turn = cv2.Rodrigues(np.array([JAW_OPEN, 0, 0]))[0] - np.eye(3)
    correctives = _field(arrays, "posedirs", count, 3, 9 * (JOINTS - 1))
    corrective = correctives[..., 9 * (JAW - 1) : 9 * JAW] @ turn.ravel()
    return corrective + share * ((vertices + corrective - joints[JAW]) @ turn.T)
