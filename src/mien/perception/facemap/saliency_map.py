"""Saliency maps: the table's values spread over an asset (Jiang et al. 2024, section 6).

They are interpolated on the fitted head model, which is one connected surface whatever the asset is made
of, and transferred to every part by closest point.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse

from mien.arrays import Array
from mien.asset import Asset, Surface
from mien.errors import InputError, NoFaceError, about
from mien.face.landmarks.anatomy import Anatomy
from mien.face.landmarks.mesh_fitting import template_of
from mien.face.landmarks.points import HEAD_CENTRE, Face, Head
from mien.face.model.bundled import head_model
from mien.geometry.closest import TriangleTree
from mien.geometry.measure import lengths, smoothstep, transform
from mien.geometry.smooth import point_matrix
from mien.io.files import PathLike
from mien.perception.facemap.table import read_jod_table

FLOOR = 0.05  # JODs, away from the face
FADE = (0.4, 1.2)  # eye distances from the head over which a part, such as a hand, falls to the floor
FRONT, AROUND = 0.5, 0.25  # shares of the table's mean, on a head whose face was not found
_PIN = 1e6  # a weight so high that the interpolation passes through the table's values


class FaceField:
    """The maps around one face, which can be sampled at any point."""

    def __init__(self, face: Face, table: Mapping[str, Array]) -> None:
        template = template_of(head_model())
        self._from_world = face.from_world
        self._tree = TriangleTree(transform(face.from_world, face.fitted[template.used]), template.shell)
        marks = self._tree.closest(transform(face.from_world, face.points))
        _, y, z = template.mean[template.used].T
        away = np.flatnonzero((z < -2.0) | (y < -2.6) | (y > 1.95))[:, None]  # the back, the neck's base, the crown
        points = sparse.vstack([point_matrix(*marks[1:3], len(y)), point_matrix(away, np.ones(away.shape), len(y))])
        values = np.vstack([np.stack(list(table.values()), axis=1), np.full((len(away), len(table)), FLOOR)])
        self._values = template.membrane.fit(points.tocsr(), values, np.full(len(values), _PIN))

    def at(self, points: Array) -> Array:
        """(N, kinds) JODs at points in world coordinates."""
        local = transform(self._from_world, points)
        near = np.linalg.norm(local - np.array(HEAD_CENTRE), axis=1) < 4
        found = self._tree.closest(local[near])
        values = np.full((len(points), self._values.shape[1]), FLOOR)
        values[near] += smoothstep(*FADE[::-1], found.distance)[:, None] * np.maximum(
            found.blend(self._values) - FLOOR, 0
        )
        return values


class HeadField:
    """The maps around a head without a human face, such as a helmet or a muzzle. They are higher towards its front."""

    def __init__(self, head: Head, table: Mapping[str, Array]) -> None:
        self._from_world, self._means = head.from_world, np.array([column.mean() for column in table.values()])

    def at(self, points: Array) -> Array:
        offsets = transform(self._from_world, points) - HEAD_CENTRE
        shares = smoothstep(3.0, 2.0, lengths(offsets)) * (AROUND + (FRONT - AROUND) * smoothstep(0, 1, offsets[:, 2]))
        return np.maximum(shares[:, None] * self._means, FLOOR)


class Field:
    """The maps around all of an asset's heads, which can be sampled at any point."""

    def __init__(self, heads: Sequence[Head], table: Mapping[str, Array]) -> None:
        self.kinds = tuple(table)
        self._fields = [FaceField(head, table) if isinstance(head, Face) else HeadField(head, table) for head in heads]

    def at(self, points: Array) -> dict[str, Array]:
        """(N,) JODs for each kind, at points in world coordinates."""
        values = np.full((len(points), len(self.kinds)), FLOOR)
        for field in self._fields:
            values = np.maximum(values, field.at(points))
        return dict(zip(self.kinds, values.T, strict=True))


@dataclass(frozen=True, eq=False)
class Saliency:
    """How visible a distortion is at each vertex of an asset, in JOD (just-objectionable differences).

    Attributes
    ----------
    values : (V,) float
        The map of the chosen `kind`, for the vertices of each drawn part in order.
    maps : mapping of str to (V,) float
        The maps of all the kinds in the table.
    kind : str
        The kind of distortion that was chosen.
    peak : float
        The table's highest value of that kind. It is white in a saved image.
    asset : Asset
        The asset that the maps belong to.
    face : Face
        Its first face.
    files : tuple of Path
        The files that were written for `output`.
    """

    anatomy: Anatomy
    field: Field
    maps: Mapping[str, Array]
    kind: str
    peak: float
    files: tuple[Path, ...] = ()

    @classmethod
    def of(cls, anatomy: Anatomy, table: Mapping[str, Array], kind: str) -> "Saliency":
        field = Field(anatomy.heads, table)
        return cls(anatomy, field, field.at(anatomy.surface.positions), kind, peak_of(table[kind]))

    @property
    def asset(self) -> Asset:
        return self.anatomy.asset

    @property
    def surface(self) -> Surface:
        """The vertices that the maps follow: each drawn part's, in order."""
        return self.anatomy.surface

    @property
    def face(self) -> Face:
        """The first face."""
        if not self.anatomy.faces:
            raise NoFaceError("no face found")
        return self.anatomy.faces[0]

    @property
    def values(self) -> Array:
        return self.maps[self.kind]


def peak_of(values: Array) -> float:
    return float(max(values.max(), FLOOR))


def table_for(kind: str, table: PathLike | None) -> dict[str, Array]:
    """Read a table of JODs, and check that it has a column for `kind`."""
    columns = read_jod_table(table)
    if kind not in columns:
        with about(table):
            raise InputError(f"there is no map of kind {kind!r}; choose from {', '.join(columns)}")
    return columns
