"""What is known of a set of landmarks in 3D, and its file."""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.files import PathLike, output_format, write_files
from mien.stored import check_version, stored_arrays

VERSION = 1
_ARRAYS = ("mean", "modes", "front", "up", "perspective")


@dataclass(frozen=True, eq=False)
class LiftModel:
    """Shapes are `mean` plus standard normal amounts of `modes`, in any pose. Lengths are in the mean's RMS radius."""

    names: tuple[str, ...]
    mean: Array  # (L, 3) centred
    modes: Array  # (K, L, 3)
    rest: float  # the standard deviation, in each coordinate, of what the modes leave out
    front: Array  # (3,) the usual direction of the picture's z; zero if shapes are seen from all round
    up: Array  # (3,) the same for its y, and shorter the more that varies
    perspective: Array  # (2,) the mean and standard deviation of one over the camera's distance along z
    training: dict[str, Any] = field(default_factory=dict)  # what `train_lift` used and measured
    bundled: bool = False  # a face that looks along +Z with +Y up, and is never seen from behind

    def encode(self) -> bytes:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays |= {"names": self.names, "rest": self.rest, "training": json.dumps(self.training)}
        np.savez_compressed(buffer := io.BytesIO(), kind="lift", version=VERSION, **arrays)
        return buffer.getvalue()

    def save(self, path: PathLike) -> None:
        output_format(path, (".npz",))
        write_files({Path(path): self.encode()})


def present(points: Array) -> Array:
    """(N, L) which of (N, L, D) points are not missing."""
    return np.asarray(np.isfinite(points).all(axis=2))


def load_lift_model(path: PathLike) -> LiftModel:
    with stored_arrays(path, otherwise="is not a model from `mien shape lift --train`") as file:
        if str(file["kind"]) != "lift":
            raise ValueError
        check_version(file["version"], VERSION)
        names, arrays = tuple(map(str, file["names"])), {name: file[name].astype(float) for name in _ARRAYS}
        shapes = (len(names), 3), (len(arrays["modes"]), len(names), 3), (3,), (3,), (2,)
        sound = all(a.shape == shape and np.isfinite(a).all() for a, shape in zip(arrays.values(), shapes, strict=True))
        if not (sound and 0 < float(file["rest"]) < np.inf):
            raise ValueError
        return LiftModel(
            names, rest=float(file["rest"]), training=json.loads(str(file["training"])), bundled=False, **arrays
        )
