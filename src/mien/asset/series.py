"""Many meshes of one topology, as one array."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mien.arrays import Array
from mien.asset.formats.dispatch import load
from mien.asset.pose import flatten
from mien.errors import InputError, MienError, about, collected_warnings
from mien.geometry.weld import distinct_rows
from mien.io.files import MAX_BYTES
from mien.runtime.batch import Progress, file_outcomes

_VOTERS = 5  # how many of the first files vote on the topology
_SHARED_EDGES = 0.6  # the share of edges that must match; quads split along the other diagonal keep two thirds


@dataclass(frozen=True, eq=False)
class Series:
    files: list[Path]  # those that were read
    points: Array  # (N, V, 3) float32 world coordinates; a seam's copies are one vertex
    triangles: Array  # (T, 3)
    failed: dict[Path, str]  # the error of each file that was not


class _Mesh(NamedTuple):
    file: Path
    positions: Array  # as loaded
    firsts: Array  # the first vertex at each distinct position
    triangles: Array  # over `firsts`


def read_series(
    files: Sequence[Path], *, jobs: int = 1, scheduler: str | None = None, progress: Progress | None = None
) -> Series:
    """Read meshes of one topology, the commonest among the first few files. Other files are listed in `failed`."""
    model = _commonest(files)
    if len(files) * model.firsts.size * 12 > MAX_BYTES:
        raise InputError(f"{len(files):,} meshes of {len(model.firsts):,} vertices are over the limit of 4 GiB")
    points = np.empty((len(files), len(model.firsts), 3), np.float32)
    read: list[Path] = []
    failed = {}
    work = partial(_points_like, model, _edges(model.triangles))
    for file, outcome in file_outcomes(work, files, jobs=jobs, scheduler=scheduler, progress=progress):
        if outcome.value is None:
            failed[file] = outcome.error
        else:
            points[len(read)] = outcome.value
            read.append(file)
    a, b, c = model.triangles.T
    return Series(read, points[: len(read)], model.triangles[(a != b) & (b != c) & (c != a)], failed)


def _welded(file: Path) -> _Mesh:
    with collected_warnings():  # a missing texture does not matter here
        surface = flatten(load(file))
    firsts, numbers = distinct_rows(surface.positions)
    return _Mesh(file, surface.positions, firsts, numbers[surface.triangles])


def _commonest(files: Sequence[Path]) -> _Mesh:
    meshes = []
    for file in files[:_VOTERS]:
        with suppress(MienError):
            meshes.append(_welded(file))
    counts = Counter(len(mesh.firsts) for mesh in meshes)
    return max(meshes or [_welded(files[0])], key=lambda mesh: counts[len(mesh.firsts)])


def _edges(triangles: Array) -> Array:
    """A number for each edge of each triangle, in rising order."""
    ends = triangles.astype(np.int64), np.roll(triangles, 1, axis=1)
    return np.sort(np.minimum(*ends) << 32 | np.maximum(*ends), axis=None)


def _points_like(model: _Mesh, edges: Array, file: Path) -> Array:
    mesh = _welded(file)
    with about(file):
        if len(mesh.firsts) == len(model.firsts):
            if np.array_equal(mesh.triangles, model.triangles) or (
                np.isin(_edges(mesh.triangles), edges).mean() > _SHARED_EDGES
            ):
                return mesh.positions[mesh.firsts].astype(np.float32)
        elif len(mesh.positions) == len(model.positions):  # two vertices may meet by chance, as on closed lips
            as_model = distinct_rows(model.positions)[1][mesh.firsts[mesh.triangles]]
            if np.isin(_edges(as_model), edges).mean() > _SHARED_EDGES:
                return mesh.positions[model.firsts].astype(np.float32)
        raise InputError(
            f"its {len(mesh.firsts):,} vertices are not joined as the {len(model.firsts):,} of {model.file.name} are; "
            "run `mien shape register` first"
        )
