"""What describes each head: a table of sliders, or a folder of meshes with one topology."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.errors import InputError, about
from mien.io.files import PathLike, files_in
from mien.io.tables.cells import key_of
from mien.io.tables.reading import read_table

ID_COLUMNS = ("id", "head", "face_id", "name")
MOST_FEATURES, MODES = 2000, 30
# The most vertices of a mesh that are used, and the most meshes that the modes are fitted to.
_VERTICES, _EXAMPLES = 2000, 1000


@dataclass(frozen=True, eq=False)
class Features:
    ids: list[str]
    names: tuple[str, ...]  # of the columns; for meshes, one name that gives their number of vertices
    values: Array  # (N, D)

    @property
    def of_meshes(self) -> bool:
        return len(self.names) != self.values.shape[1]


def read_features(path: PathLike) -> Features:
    """A folder that holds `heads.csv` stands for that table."""
    path = Path(path, "heads.csv") if Path(path, "heads.csv").is_file() else Path(path)
    with about(path):
        features = _meshes(path) if path.is_dir() else _table(path)
        if repeated := [name for name, count in Counter(features.ids).items() if count > 1 or not name]:
            raise InputError(f"the id {repeated[0][:40]!r} is empty or given twice; each head needs its own")
    return features


def _table(path: Path) -> Features:
    table = read_table(path, having=ID_COLUMNS)
    naming = table.among(ID_COLUMNS) or ""
    names = tuple(table.numeric(name for name in table.names if name not in ("", naming)))
    if not 0 < len(names) <= MOST_FEATURES:
        raise InputError(f"needs a row for each head, with its id and 1 to {MOST_FEATURES:,} columns of numbers")
    return Features(list(table.column(naming)), names, table.matrix(names))


def _meshes(folder: Path) -> Features:
    from mien.asset import flatten, load
    from mien.asset.formats.dispatch import READERS

    files = files_in(folder, READERS, deep=False)
    rows, count = [], 0
    if not files:
        raise InputError("holds neither heads.csv nor meshes")
    for file in files:
        points = flatten(load(file)).positions
        count = count or len(points)
        if len(points) != count:
            with about(file):
                raise InputError(f"has {len(points):,} vertices and {files[0].name} has {count:,}; use one topology")
        rows.append((points - points.mean(axis=0))[:: count // _VERTICES + 1].astype(np.float32).ravel())
    return Features([file.stem for file in files], (f"meshes of {count} vertices",), np.array(rows))


@dataclass(frozen=True, eq=False)
class Scaler:
    """From features to the numbers that the models see. It is fitted without any ratings."""

    names: tuple[str, ...]
    mean: Array  # (D,)
    factors: Array  # (D,) for a table; (D, M) for meshes

    @classmethod
    def of(cls, features: Features) -> "Scaler":
        values, mean = features.values, features.values.mean(axis=0)
        if not np.ptp(values, axis=0).any():
            raise InputError("all the heads have the same features")
        if features.of_meshes:
            sample = values[:: len(values) // _EXAMPLES + 1]
            _, sizes, modes = np.linalg.svd(sample - mean, full_matrices=False)
            sizes = sizes[sizes > 1e-4 * sizes[0]][:MODES] / np.sqrt(len(sample))
            return cls(features.names, mean, modes[: len(sizes)].T / np.sqrt(sizes * np.median(sizes)))  # half whitened
        # A column that varies more counts for more, but never so much that its unit could drown the others.
        spread = values.std(axis=0) * (np.ptp(values, axis=0) > 0)
        return cls(
            features.names,
            mean,
            np.clip(spread / np.median(spread[spread > 0]), 0.5, 2) / np.where(spread > 0, spread, np.inf),
        )

    def __call__(self, features: Features) -> Array:
        places = {key_of(name): at for at, name in enumerate(features.names)}
        if missing := [name for name in self.names if key_of(name) not in places]:
            raise InputError(f"the model was trained on {missing[0]!r}, which these features lack")
        if features.of_meshes:
            return ((features.values - self.mean) @ self.factors).astype(float)
        return (features.values[:, [places[key_of(name)] for name in self.names]] - self.mean) * self.factors
