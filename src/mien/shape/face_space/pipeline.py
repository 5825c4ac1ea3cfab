"""Builds a face space from files, and writes it."""

from collections.abc import Iterable

import numpy as np

from mien.errors import InputError
from mien.io.files import PathLike, as_paths
from mien.runtime.batch import Progress
from mien.shape.data.cohort import read_cohort
from mien.shape.data.output_folder import output_folder
from mien.shape.face_space.files import space_files, space_report
from mien.shape.face_space.modes import principal_modes
from mien.shape.face_space.space import FaceSpace
from mien.web.reports.outputs import Outputs

MOST_MODES = 200
_EXPLAINED = 0.95  # The share of the variance that is kept by default.


def space(
    inputs: PathLike | Iterable[PathLike], *, output: PathLike | None = None, modes: int | None = None,
    caricature: float | None = None, align: str = "similarity", units: str | None = None, jobs: int = 1,
    scheduler: str | None = None, report: PathLike | None = None, progress: Progress | None = None,
) -> FaceSpace:  # fmt: skip
    """Find the mean face, its principal modes, and how distinctive each face is.

    Parameters
    ----------
    inputs
        Meshes of one topology, photos, files of landmarks, or folders of one of these.
    output
        A folder for all the results, or a .csv file for only the table of faces. By default nothing is written.
    modes
        The number of modes to keep, up to 200. By default they hold 95% of the variance, but there is at most one for
        every three faces, because with as many modes as faces all would be equally distinctive.
    caricature
        Also write each face into the folder, this many times as far from the mean (-10 to 10). The default is none.
    align
        "similarity" (the default) removes each face's size, "rigid" keeps it, and "none" keeps the files' alignment.
    units
        The unit of the files: "mm", "cm", "dm", "m" or "in". By default it is inferred from the eye distance of meshes.
    jobs, scheduler
        The number of processes (default 1), or the address of a Dask cluster to use instead.
    report
        An HTML page to write. By default there is none.
    progress
        Called with the number of files read and the total.

    Returns
    -------
    FaceSpace
        The space. Its `rows` also list the inputs that failed.

    Raises
    ------
    InputError
        If an option is out of range, or fewer than two different faces can be read.
    OutputError
        If a file cannot be written, or would replace an input.
    """
    paths = as_paths(inputs)
    folder = output_folder(output, paths)
    outputs = Outputs(None if folder else output, report=report, inputs=paths)
    if caricature is not None and not (folder and abs(caricature) <= 10):
        raise InputError("--caricature needs a folder as -o, and a strength from -10 to 10")
    if modes is not None and not 1 <= modes <= MOST_MODES:
        raise InputError(f"modes is {modes}; it must be from 1 to {MOST_MODES}")
    cohort = read_cohort(paths, align=align, units=units, jobs=jobs, scheduler=scheduler, progress=progress)
    basis = principal_modes(cohort.points, modes or min(MOST_MODES, max(1, len(cohort.ids) // 3)))
    count = modes or int(np.searchsorted(np.cumsum(basis.spreads**2), _EXPLAINED * basis.variance)) + 1
    found = FaceSpace(cohort, basis.first(count))
    outputs.protect(cohort.sources)
    if folder:
        outputs.write_folder(folder, space_files(found, folder, caricature=caricature))
        found.written.append(folder)
    elif output:
        outputs.table(found.columns, found.rows)
    outputs.report(lambda: space_report(found))
    found.written.extend(outputs.write())
    return found
