"""Meshes in correspondence, made comparable: in millimetres, aligned, and facing +Z with +Y up."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mien.arrays import Array
from mien.asset import flatten
from mien.asset.formats.build import mesh_asset
from mien.asset.formats.dispatch import READERS
from mien.asset.series import read_series
from mien.errors import InputError, NoFaceError, warn
from mien.face.landmarks.detection import face_of
from mien.geometry.measure import transform
from mien.io.files import PathLike, files_under
from mien.shape.data.procrustes import centroid_sizes, consensus, onto
from mien.shape.data.units import UNITS, USUAL_EYES, unit_of

ALIGNMENTS = ("rigid", "similarity", "none")
_EYES_PER_SIZE = 0.7  # A head's usual eye distance over its centroid size. It is used if no face is found.


@dataclass(frozen=True, eq=False)
class Meshes:
    ids: list[str]  # the files' names without their endings
    files: list[Path]
    points: Array  # (N, V, 3) float32
    triangles: Array  # (T, 3)
    sizes: Array  # (N,) centroid sizes in millimetres, before any scaling by the alignment
    failed: dict[Path, str]  # files that are left out, with the cause


def read_meshes(
    inputs: PathLike | Iterable[PathLike],
    *,
    align: str = "rigid",
    units: str | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Meshes:
    """Read and align meshes of one topology.

    `rigid` keeps each head's size, `similarity` removes it, and `none` keeps the files' own alignment.
    """
    check_alignment(align)
    unit_of(1, units)
    series = read_series(files_under(inputs, READERS), jobs=jobs, scheduler=scheduler, progress=progress)
    if len(series.files) < 2:
        cause = "; {}: {}".format(*next(iter(series.failed.items()))) if series.failed else ""
        raise InputError(f"two or more meshes of one topology are needed{cause}")
    sizes = centroid_sizes(series.points)
    if not sizes.all():
        raise InputError(f"{series.files[sizes.argmin()]}: all its vertices lie at one point")
    usual = np.argsort(sizes)[len(sizes) // 2]
    frame, eyes = _frame(series.points[usual], series.triangles, sizes[usual])
    factors = _factors(eyes * sizes / sizes[usual], units, series.files, scaled=align == "similarity")
    points = series.points
    if align == "none":
        for shape, factor in zip(points, factors, strict=True):
            shape[:] = transform(frame, shape * (factor / factors[usual])) * factors[usual]
    else:
        points *= factors[:, None, None].astype(np.float32)
        mean = consensus(points[:: len(points) // 500 + 1], scale=align == "similarity")
        upright = transform(frame, points[usual] / factors[usual]) * factors[usual]
        points = onto(points, onto(mean[None], upright, scale=False)[0], scale=align == "similarity")
    return Meshes(file_ids(series.files), series.files, points, series.triangles, sizes * factors, series.failed)


def check_alignment(align: str) -> None:
    if align not in ALIGNMENTS:
        raise InputError(f"there is no alignment {align!r}; use one of {', '.join(ALIGNMENTS)}")


def file_ids(files: list[Path]) -> list[str]:
    """Names without endings, with as many of the folders above as it takes to tell the files apart."""
    for depth in range(1, max((len(file.parts) for file in files), default=0) + 1):
        if len(set(ids := ["/".join(file.with_suffix("").parts[-depth:]) for file in files])) == len(ids):
            return ids
    return [file.name for file in files] if len({file.name for file in files}) == len(files) else list(map(str, files))


def _frame(points: Array, triangles: Array, size: float) -> tuple[Array, float]:
    """The rigid transform from the file's coordinates to the face's, and the distance between the eyes."""
    try:
        face = face_of(flatten(mesh_asset(points, triangles)))
    except NoFaceError:
        warn("no face was found on these meshes, so their axes are kept and their unit is inferred from their size")
        return np.eye(4), _EYES_PER_SIZE * size
    return face.from_world * face.eye_distance, face.eye_distance


def _factors(eyes: Array, units: str | None, files: list[Path], *, scaled: bool) -> Array:
    """(N,) the millimetres in each file's unit. Files of about the usual size all have the same."""
    usual = float(np.sort(eyes)[len(eyes) // 2])
    if (unit := unit_of(usual, units)) is None:
        warn(f"the meshes are in no common unit, so millimetres assume {USUAL_EYES:.0f} between the eyes; see --units")
    factors = np.full(len(eyes), UNITS[unit] if unit else USUAL_EYES / usual)
    for odd in np.flatnonzero(np.abs(np.log(eyes / usual)) > np.log(1.8)):
        if not (own := unit_of(eyes[odd])) and not scaled:
            raise InputError(
                f"{files[odd]}: is {eyes[odd] / usual:.3g} times the size of the others, which no unit explains; "
                "rescale it, or use --align similarity"
            )
        factors[odd] = UNITS[own] if own else USUAL_EYES / eyes[odd]
    return factors
