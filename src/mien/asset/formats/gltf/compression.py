"""Meshopt and Draco compression, undone on reading."""

import numpy as np

from mien.arrays import Array
from mien.asset.model import Json
from mien.errors import InputError

MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
DRACO = "KHR_draco_mesh_compression"
DAMAGED = "its {} data cannot be decoded; the file is damaged"


def decode_meshopt(data: memoryview, settings: Json) -> memoryview:
    """A buffer view's plain content."""
    import meshopt

    try:
        rows = meshopt.decode_gltf_buffer(
            bytes(data), settings["count"], settings["byteStride"], settings["mode"], settings.get("filter")
        )
    except (ValueError, RuntimeError) as error:
        raise InputError(DAMAGED.format("meshopt")) from error
    return memoryview(rows.tobytes())


def decode_draco(data: memoryview, settings: Json) -> tuple[Array, dict[str, Array]]:
    """A primitive's triangles, and the attributes that were compressed with them, as stored."""
    import DracoPy

    try:
        mesh = DracoPy.decode(bytes(data))
        found = {
            name: mesh.get_attribute_by_unique_id(number)["data"] for name, number in settings["attributes"].items()
        }
        return np.array(mesh.faces), {name: np.array(values).reshape(len(values), -1) for name, values in found.items()}
    except Exception as error:  # DracoPy raises plain exceptions of several kinds
        raise InputError(DAMAGED.format("Draco")) from error
