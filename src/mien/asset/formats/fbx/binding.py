"""Access to ufbx that keeps every one of its objects alive; `read.py` says why."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, needs_package

with needs_package("ufbx==0.0.5", "reading FBX"):
    import ufbx

__all__ = ["bake", "open_scene", "table", "ufbx", "vector"]

# glTF has no geometry transforms and one way to inherit scale; helper nodes stand in for the others.
_OPTIONS = {
    "target_axes": ufbx.axes_right_handed_y_up,
    "target_unit_meters": 1.0,
    "geometry_transform_handling": ufbx.GeometryTransformHandling.HELPER_NODES,
    "inherit_mode_handling": ufbx.InheritModeHandling.HELPER_NODES,
    "index_error_handling": ufbx.IndexErrorHandling.ABORT_LOADING,
    "file_format": ufbx.FileFormat.FBX,
    "use_blender_pbr_material": True,
    "clean_skin_weights": True,
    "node_depth_limit": 1000,
}
_ALIVE: list[Any] = []


class _Held:
    def __init__(self, raw: Any) -> None:
        self.raw = raw

    def __getattr__(self, name: str) -> Any:
        return _hold(getattr(self.raw, name))

    def __getitem__(self, index: int) -> Any:
        return _hold(self.raw[index])

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __len__(self) -> int:
        return len(self.raw)

    def __bool__(self) -> bool:
        return True


def _hold(value: Any) -> Any:
    if value is None or isinstance(value, (int, float, str, bytes, tuple)):
        return value
    _ALIVE.append(value)
    return _Held(value)


def open_scene(data: bytes) -> Any:
    """The scene in metres with +Y up. Nothing but `data` is read."""
    try:
        return _hold(ufbx.load_memory(data, **_OPTIONS))
    except ufbx.UfbxError as error:
        raise InputError(f"is cut short or not FBX ({error}); export it again") from error


def bake(scene: Any, stack: Any) -> Any:
    """Bake an animation stack to linear keys that start at time zero."""
    return _hold(ufbx.bake_anim(scene.raw, stack.anim.raw, trim_start_time=True))


def vector(element: Any, name: str, default: float) -> Array:
    """A property's three numbers, from the element or else from the file's template."""
    found = _hold(element.props.raw.find_prop(name))
    return np.array(found.value_vec4[:3] if found else [default] * 3, float)


def table(items: Any, width: int = 0, dtype: type = int) -> Array:
    """One of ufbx's lists of numbers as an array: (N,) of `dtype`, or (N, width) floats."""
    if not width:
        return np.fromiter(items.raw, dtype, len(items))
    return np.fromiter(chain.from_iterable(items.raw), float, len(items) * width).reshape(-1, width)
