"""The Gaussian model of a set of 3D landmarks, and its file."""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from mien.arrays import Array
from mien.io.files import PathLike, output_format
from mien.io.outputs.writing import write_files
from mien.io.stored import LARGEST, check_version, fits, require, stored_arrays
from mien.shape.data.people import sentence_of

VERSION = 1
_ARRAYS = ("mean", "modes", "front", "up", "perspective")


@dataclass(frozen=True, eq=False)
class LiftModel:
    """A Gaussian model of L landmarks in 3D.

    A shape is `mean` plus standard normal amounts of `modes`, in any pose. The unit of length is the RMS radius of the
    mean.
    """

    names: tuple[str, ...]
    mean: Array  # (L, 3) centred
    modes: Array  # (K, L, 3)
    rest: float  # the standard deviation, in each coordinate, of what the modes leave out
    front: Array  # (3,) the usual direction of the picture's z; zero if shapes are seen from all round
    up: Array  # (3,) the same for its y axis; the more that varies, the shorter this is
    perspective: Array  # (2,) the mean and standard deviation of one over the camera's distance along z
    training: dict[str, Any] = field(default_factory=dict)  # what `train_lift` used and measured
    bundled: bool = False  # if so, it is a face that looks along +Z with +Y up, and is never seen from behind

    def summary(self) -> str:
        """What `train_lift` measured, for a model that it made."""
        return (
            "Learned {points} points from {shapes:,} shapes. Held-out depth RMSE in {folds} folds: {depth_rmse:.4f} of "
            "a shape's size, and {depth_rmse_turned:.4f} when turned by up to 45°."
        ).format_map(self.training) + (f" {sentence_of(self.training)}" if "people" in self.training else "")

    def encode(self) -> bytes:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        arrays |= {"names": self.names, "rest": self.rest, "training": json.dumps(self.training)}
        np.savez_compressed(buffer := io.BytesIO(), kind="lift", version=VERSION, **arrays)
        return buffer.getvalue()

    def save(self, path: PathLike) -> None:
        output_format(path, (".npz",))
        write_files({Path(path): self.encode()})


def load_lift_model(path: PathLike) -> LiftModel:
    with stored_arrays(path, otherwise="is not a model from `mien shape lift --train`") as file:
        require(str(file["kind"]) == "lift")
        check_version(file["version"], VERSION)
        count, training = len(file["names"]), json.loads(str(file["training"]))
        shapes = (count, 3), (len(file["modes"]), count, 3), (3,), (3,), (2,)
        require(
            *(fits(file[name], shape, "fi") for name, shape in zip(_ARRAYS, shapes, strict=True)),
            fits(file["names"], (count,), "U") and fits(file["rest"], (), "f", 1 / LARGEST),
            isinstance(training, dict),
        )
        arrays: dict[str, Any] = {name: file[name].astype(float) for name in _ARRAYS}
        return LiftModel(tuple(file["names"].tolist()), rest=float(file["rest"]), training=training, **arrays)
