"""The shapes of many people, aligned: from meshes, a table of landmarks, or photos."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import Delaunay

from mien.arrays import Array
from mien.asset.formats.dispatch import READERS
from mien.errors import InputError, about
from mien.face.photo_fit.fit import fit_photo
from mien.face.photo_fit.photos import ENDINGS
from mien.io.files import PathLike, as_paths, files_under
from mien.runtime.batch import Progress, file_outcomes
from mien.shape.data.landmark_tables import ENDINGS as TABLES
from mien.shape.data.landmark_tables import LandmarkTable, joined, read_landmark_table
from mien.shape.data.meshes import check_alignment, file_ids, read_meshes
from mien.shape.data.missing_points import completed
from mien.shape.data.procrustes import centroid_sizes, consensus, onto
from mien.shape.data.units import USUAL_EYES
from mien.shape.display.changes import Form

_EYE_CORNERS = [[33, 133], [362, 263]]  # among MediaPipe's points


@dataclass(frozen=True, eq=False)
class Cohort:
    ids: list[str]
    named: bool  # if not, the ids only number a table's rows from 1
    points: Array  # (N, V, 2 or 3)
    form: Form
    sizes: Array  # (N,) centroid sizes before the alignment
    failed: dict[str, str]  # the cause, for each id that is left out
    sources: list[Path]
    pixels: Array | None = None  # (N, 468, 3) for photos, the landmarks in each photo's pixels


def read_cohort(
    inputs: PathLike | Iterable[PathLike],
    *,
    align: str | None = None,
    units: str | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Cohort:
    """Read and align shapes. By default meshes keep their size, but landmarks do not: theirs depends on the camera."""
    check_alignment(align or "rigid")
    given = as_paths(inputs)
    if len(given) == 1 and not given[0].is_dir() and given[0].suffix.lower() not in (*READERS, *ENDINGS):
        with about(given[0]):
            return _of_table(read_landmark_table(given[0]), None, given, align or "similarity", units)
    files = files_under(given, (*READERS, *ENDINGS, *TABLES))
    if all(file.suffix.lower() not in (*READERS, *ENDINGS) for file in files):
        read = (outcome.value or outcome.error for _, outcome in file_outcomes(read_landmark_table, files))
        ids = file_ids([file.with_stem(file.stem.removesuffix(".landmarks")) for file in files])
        if len(set(ids)) < len(ids):
            ids = file_ids(files)
        return _of_table(*joined(dict(zip(ids, read, strict=True))), files, align or "similarity", units)
    files = [file for file in files if file.suffix.lower() not in TABLES]
    # Images beside meshes are their textures. Tables beside meshes or photos hold attributes, not shapes.
    if meshes := [file for file in files if file.suffix.lower() in READERS]:
        if odd := [file for file in given if not file.is_dir() and file.suffix.lower() not in READERS]:
            raise InputError(f"{odd[0]}: is not a mesh, and other inputs are; give one kind")
        found = read_meshes(
            meshes, align=align or "rigid", units=units, jobs=jobs, scheduler=scheduler, progress=progress
        )
        failed = {str(file): cause for file, cause in found.failed.items()}
        return Cohort(found.ids, True, found.points, Form("mm", found.triangles), found.sizes, failed, found.files)
    if align not in (None, "similarity"):
        raise InputError("photos do not tell a face's size or place, so --align must be similarity")
    return _of_photos(files, jobs, scheduler, progress)


def _of_table(
    table: LandmarkTable, causes: list[str] | None, files: list[Path], align: str, units: str | None
) -> Cohort:
    ids = table.ids or list(map(str, range(1, len(table.points) + 1)))
    known = np.isfinite(table.points[..., 0])
    usable = (known.mean(axis=1) >= 0.5) & (known.sum(axis=1) >= 3)
    usable[usable] = np.nanstd(table.points[usable], axis=1).any(axis=1)
    failed = {
        ids[row]: (causes and causes[row]) or "over half of its points are missing, or all lie at one place"
        for row in np.flatnonzero(~usable)
    }
    whole = table.points[usable & known.all(axis=1)]
    if len(whole) < 2:
        raise InputError("needs two or more shapes that have every point; drop the points that are often missing")
    scale = align == "similarity"
    mean = _level(consensus(whole, scale=scale), whole)
    points = completed(table.points[usable])
    # In pixel coordinates y points down. In tpsDig's files and in scans it points up.
    runs_up = files[0].suffix.lower() == ".tps" or (files[0].suffix.lower() == ".json" and whole.shape[2] == 3)
    form = Form(units or "units", names=table.names, y_down=not runs_up and np.median(whole[..., 1]) > 0)
    aligned = points if align == "none" else onto(points, mean, scale=scale)
    kept = [name for name, keep in zip(ids, usable, strict=True) if keep]
    return Cohort(kept, table.ids is not None, aligned, form, centroid_sizes(points), failed, files)


def _level(mean: Array, points: Array) -> Array:
    """The mean shape, turned as the shapes are on average."""
    return onto(mean[None], points.mean(axis=0), scale=False)[0]


def _photo_points(file: Path) -> Array:
    """(468, 3) in the photo's pixels, with depth away from the viewer."""
    fit = fit_photo(file)
    return fit.found.points * fit.found.scale


def _of_photos(files: list[Path], jobs: int, scheduler: str | None, progress: Progress | None) -> Cohort:
    found, failed = dict[Path, Array](), dict[str, str]()
    for file, outcome in file_outcomes(_photo_points, files, jobs=jobs, scheduler=scheduler, progress=progress):
        if outcome.value is None:
            failed[str(file)] = outcome.error
        else:
            found[file] = outcome.value
    if len(found) < 2:
        cause = "; {}: {}".format(*next(iter(failed.items()))) if failed else ""
        raise InputError(f"two or more faces are needed{cause}")
    pixels = np.array(list(found.values()))
    points = pixels * (1, -1, -1)
    mean = consensus(points, scale=True)
    right, left = mean[_EYE_CORNERS].mean(axis=1)
    across, up = (left - right) / np.linalg.norm(left - right), mean[10] - mean[152]  # from the chin to the forehead
    ahead = np.cross(across, up) / np.linalg.norm(np.cross(across, up))
    mean = (mean - (left + right) / 2) @ np.c_[across, np.cross(ahead, across), ahead]
    mean *= USUAL_EYES / np.linalg.norm(left - right)
    form = Form("mm", Delaunay(mean[:, :2]).simplices)
    aligned = onto(points, mean, scale=True)
    return Cohort(file_ids(list(found)), True, aligned, form, centroid_sizes(pixels), failed, list(found), pixels)
