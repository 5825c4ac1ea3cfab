"""Lifted shapes, and the files that hold them."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import Delaunay

from mien.arrays import Array
from mien.asset import Asset, encode
from mien.asset.formats.build import mesh_asset
from mien.asset.formats.dispatch import WRITERS
from mien.errors import OutputError, about
from mien.face.landmarks.landmark_file import VERSION
from mien.io.files import PathLike, output_format
from mien.io.outputs.writing import write_files
from mien.shape.data.landmark_tables import LandmarkTable, encode_landmark_table
from mien.shape.lifting.model import LiftModel

TABLES = {".csv": ",", ".tsv": "\t"}
ENDINGS = (*TABLES, ".json", *WRITERS)


@dataclass(frozen=True, eq=False)
class Lifted(LandmarkTable):
    """N shapes of L landmarks, with their recovered depth.

    `points` is (N, L, 3). It keeps the input's x and y. z has the same unit, and a mean of zero. With a bundled model z
    grows towards the camera, and with a trained one as it did in its table. A shape that failed is all NaN.
    """

    errors: list[str]  # empty for a shape that was lifted
    misfit: Array  # (N,) how far the given points lie from the fitted shape, as a share of its size
    mirrored: Array  # (N,) whether the input's y was opposite to the model's, which is up in a bundled model
    model: LiftModel
    sources: tuple[Path, ...] = ()
    written: list[Path] = field(default_factory=list)  # the paths that the call wrote

    @property
    def labels(self) -> list[str]:
        """The ids, or else the shapes' numbers from 1."""
        return self.ids or [str(at + 1) for at in range(len(self.points))]

    def rows(self) -> list[dict[str, Any]]:
        return [
            {"id": label, "misfit": round(float(misfit), 5) if np.isfinite(misfit) else None, "error": error}
            for label, misfit, error in zip(self.labels, self.misfit, self.errors, strict=True)
        ]

    def summary(self) -> str:
        depth = "z grows towards the camera" if self.model.bundled else "z runs as in the model's table"
        return f"Lifted {self.errors.count(''):,} of {len(self.errors):,} shapes of {len(self.names)} points; {depth}."

    def landmarks(self, at: int = 0) -> dict[str, list[float]] | None:
        return None if self.errors[at] else dict(zip(self.names, self.points[at].tolist(), strict=True))

    def asset(self, at: int = 0) -> Asset:
        """A surface through one shape's points, in the model's handedness."""
        points = self.points[at] * (1, -1 if self.mirrored[at] else 1, 1)
        triangles = surface_of(self.model)
        inside_out = np.linalg.det((points - points.mean(axis=0))[triangles]).sum() < 0
        return mesh_asset(points, triangles[:, ::-1] if inside_out else triangles)

    def files(self, path: Path) -> dict[Path, bytes]:
        if (ending := output_format(path, ENDINGS)) in TABLES:
            rows = self.rows()
            more = {name: [row[name] for row in rows] for name in ("misfit", "error")}
            return {path: encode_landmark_table(self, more=more, separator=TABLES[ending])}
        with about(path):
            if len(self.points) > 1:
                raise OutputError(f"holds one face, and there are {len(self.points):,}; end the name in .csv")
            if self.errors[0]:
                raise OutputError(f"is not written, as the shape failed: {self.errors[0]}")
        if ending == ".json":
            return {path: (json.dumps({"version": VERSION, "landmarks": self.landmarks()}) + "\n").encode()}
        return encode(self.asset(), path)

    def save(self, path: PathLike) -> None:
        """Write a table to `path`. A single face may also be written as JSON or as a mesh."""
        write_files(self.files(Path(path)), inputs=self.sources)


def surface_of(model: LiftModel) -> Array:
    """(T, 3) a triangulation of the mean's points. They are projected from behind, so that the sides unfold."""
    mean, front = model.mean, model.front
    if not front.any():
        front = np.linalg.svd(mean, full_matrices=False)[2][2]
    plane = np.linalg.svd(front[None])[2][1:]
    flat, height = mean @ plane.T, mean @ front
    height = height * np.sign(-(height * (flat**2).sum(axis=1)).sum() or 1)
    height = height - height.min() + 0.3
    return Delaunay(flat / (height + np.hypot(np.linalg.norm(flat, axis=1), height))[:, None]).simplices
