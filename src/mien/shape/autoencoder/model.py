"""A trained autoencoder, and its file."""

import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about, needs_extra
from mien.io.files import PathLike
from mien.io.outputs.writing import write_files
from mien.io.stored import LARGEST, check_version, fits, require, stored_arrays
from mien.shape.autoencoder.frame import Frame
from mien.shape.autoencoder.hierarchy import DEPTH, LENGTH, MeshLevel

if TYPE_CHECKING:
    from mien.shape.autoencoder.network import Autoencoder

KIND, VERSION = "mien shape model", 1


@dataclass(frozen=True, eq=False)
class ShapeModel:
    """A mesh autoencoder with K latents. Only `encode` and `decode` need torch."""

    ids: list[str]
    latents: Array  # (N, K) of all the meshes that training was given
    pca_latents: Array  # (N, K) the same meshes' principal components, also fitted without the held-out ones
    held_out: Array  # (N,) which meshes were used neither for training nor for choosing the best epoch
    supervised: bool  # whether attributes entered training
    triangles: Array  # (T, 3)
    frame: Frame
    levels: list[MeshLevel]
    parameters: Array  # the weights of the spiral layers, as one vector
    file: Path | None = None
    people: Array | None = None  # (N,) a number for each mesh's person, if anyone has several meshes

    @property
    def mean(self) -> Array:
        """(V, 3) the mean shape, in millimetres."""
        return self.frame.mean

    def encode(self, points: Array) -> Array:
        """The (M, K) latents of (M, V, 3) shapes, which are in millimetres and aligned with `mean`."""
        points = _rows(points, self.mean.shape, "shapes")
        return self._network.latents_of(points)

    def decode(self, latents: Array) -> Array:
        """The (M, V, 3) shapes, in millimetres, that (M, K) latents describe."""
        latents = _rows(latents, self.latents.shape[1:], "latents")
        return self._network.shapes_of(latents)

    @cached_property
    def _network(self) -> "Autoencoder":
        with needs_extra("learn"):
            from mien.shape.autoencoder.network import restored
        with about(self.file):
            return restored(self.levels, self.frame, self.latents.shape[1], self.parameters)

    def to_bytes(self) -> bytes:
        names = "ids", "latents", "pca_latents", "held_out", "supervised", "triangles", "parameters"
        arrays = {"kind": KIND, "version": VERSION, **{name: getattr(self, name) for name in names}}
        arrays |= self.frame._asdict() | ({} if self.people is None else {"people": self.people})
        for depth, level in enumerate(self.levels):
            arrays |= {f"{name}{depth}": array for name, array in level._asdict().items()}
        np.savez(buffer := io.BytesIO(), **arrays)
        return buffer.getvalue()

    def save(self, path: PathLike) -> None:
        write_files({Path(path): self.to_bytes()})


def load_model(path: PathLike) -> ShapeModel:
    """Read the model that `train` wrote to `path`, whatever the ending of its name.

    Returns a `ShapeModel`. Raises `InputError` if the file is damaged, is no such model, or is from a later version.
    """
    with stored_arrays(path, otherwise="is no model of `mien shape train`; train it again") as stored:
        require(stored["kind"] == KIND)
        check_version(stored["version"], VERSION)
        model = ShapeModel(
            ids=[str(name) for name in stored["ids"]],
            latents=stored["latents"],
            pca_latents=stored["pca_latents"],
            held_out=stored["held_out"],
            supervised=bool(stored["supervised"]),
            triangles=stored["triangles"],
            frame=Frame(*(stored[name] for name in Frame._fields)),
            levels=[MeshLevel(*(stored[f"{name}{depth}"] for name in MeshLevel._fields)) for depth in range(DEPTH)],
            parameters=stored["parameters"],
            file=Path(path),
            people=stored.get("people"),
        )
        _check(model)
    return model


def _rows(given: Array, shape: tuple[int, ...], what: str) -> Array:
    rows = np.asarray(given, np.float32)
    if rows.shape[1:] != shape or not np.isfinite(rows).all():
        raise InputError(f"the {what} must be finite and of shape (M, {', '.join(map(str, shape))}), not {rows.shape}")
    return rows


def _check(model: ShapeModel) -> None:
    (people, latent), count, frame = model.latents.shape, len(model.mean), model.frame
    linear = (latent if len(frame.readers) else 0, 3 * count)
    require(
        people and latent and len(model.ids) == people and fits(model.held_out, (people,), "b"),
        model.people is None or _indexes(model.people, (people,), people),
        fits(frame.mean, (count, 3)) and fits(frame.unit, (count, 3)),
        fits(frame.spread, (count, 3), "f", 1 / LARGEST),
        fits(frame.readers, linear) and fits(frame.writers, linear),
        fits(model.latents, (people, latent)) and fits(model.pca_latents, (people, latent)),
        fits(model.parameters, (model.parameters.size,)),
        _indexes(model.triangles, (len(model.triangles), 3), count),
    )
    for spirals, kept, corners, weights in model.levels:
        require(_indexes(spirals, (count, LENGTH), count), _indexes(kept, (len(kept),), count))
        require(_indexes(corners, (count, 3), len(kept)), fits(weights, (count, 3)))
        count = len(kept)


def _indexes(array: Array, shape: tuple[int, ...], count: int) -> bool:
    return array.size > 0 and fits(array, shape, "iu", 0, count - 1)
