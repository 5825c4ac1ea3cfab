"""Brings scans of any topology into dense correspondence."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mien.asset import flatten, load
from mien.asset.formats.build import mesh_asset
from mien.asset.formats.dispatch import READERS, encode
from mien.errors import InputError, about, warn
from mien.io.files import PathLike, files_under
from mien.io.journal import Journal
from mien.io.outputs.writing import check_free, write_files
from mien.io.tables import encode_csv
from mien.runtime.batch import Row, in_order
from mien.shape.data.units import unit_of
from mien.shape.registration.fitting import fit_scan
from mien.shape.registration.tasks import Task, scan_files, tasks_of
from mien.shape.registration.template import REGIONS
from mien.web.reports.outputs import Outputs

COLUMNS = ("file", "output", "distance_mm", "coverage", "folds", "unit_mm", "error")
FORMATS = ("ply", "obj", "glb")
TABLE = "registration.csv"


def register(
    assets: PathLike | Iterable[PathLike], output: PathLike, *, region: str = "face", format: str = "ply",
    units: str | None = None, landmarks: PathLike | None = None, jobs: int = 1, scheduler: str | None = None,
    resume: bool = False, report: PathLike | None = None, progress: Callable[[int, int], None] | None = None,
) -> list[Row]:  # fmt: skip
    """Fit one template mesh to each scan, so that each vertex is the same point of every face.

    Each result lies on its scan, in the coordinates of the scan's file.

    Parameters
    ----------
    assets
        Scans, or folders of them.
    output
        The folder that gets the meshes and `registration.csv`.
    region
        "face" (the default), or "head", which adds the ears, skull and neck.
    format
        The format of the meshes: "ply" (the default), "obj" or "glb".
    units
        The unit of the files: "mm", "cm", "dm", "m" or "in". By default it is inferred from the eye distance of meshes.
    landmarks
        A file of landmarks for one scan, or a folder of `NAME.json` files. By default the faces are detected.
    jobs, scheduler
        The number of processes (default 1), or the address of a Dask cluster to use instead.
    resume
        Keep the results of an earlier run, where nothing has changed. The default is False.
    report
        An HTML page to write. By default there is none.
    progress
        Called with the number of scans done and the total.

    Returns
    -------
    list of dict
        A row of `registration.csv` for each scan. A scan that fails has its cause in `error`, and stops no other.

    Raises
    ------
    InputError
        If there are no scans, or an option has an unknown value.
    OutputError
        If a file cannot be written, or would replace an input.
    """
    folder = Path(output)
    worker = _Worker(_choice("region", region, REGIONS), units and unit_of(1, units))
    ending = "." + _choice("format", format.removeprefix("."), FORMATS)
    files = scan_files(assets, folder)
    tasks = tasks_of(files, folder, ending, landmarks)
    outputs = Outputs(report=report, inputs=files)
    check_free(folder / TABLE, files)
    journal = _ScanJournal(folder / TABLE, worker, tasks, resume=resume)
    rows: list[Row] = []
    for row in journal.rows(files, lambda left: _rows(worker, [tasks[file] for file in left], jobs, scheduler)):
        file = files[len(rows)]
        written = None if row["error"] else str(folder / tasks[file].output.relative_to(folder.absolute()))
        rows.append(dict.fromkeys(COLUMNS) | row | {"file": str(file), "output": written})
        if progress:
            progress(len(rows), len(files))
    write_files({folder / TABLE: encode_csv(COLUMNS, rows)})
    _warn_of_strays(folder, rows)
    if report:
        from mien.shape.registration.report import report_page

        outputs.report(lambda: report_page(rows, COLUMNS, worker.region, jobs=jobs, scheduler=scheduler))
        outputs.write()
    return rows


def _choice(what: str, given: str, allowed: tuple[str, ...]) -> str:
    if given.lower() not in allowed:
        raise InputError(f"there is no {what} {given!r}; use one of {', '.join(allowed)}")
    return given.lower()


@dataclass(frozen=True)
class _Worker:
    region: str
    units: str | None

    def __call__(self, task: Task) -> Row:
        asset = load(task.scan)
        with about(task.scan):
            fit = fit_scan(flatten(asset), region=self.region, units=self.units, landmarks=task.landmarks)
        write_files(encode(mesh_asset(fit.points, fit.triangles), task.output), inputs=asset.sources)
        return {
            "distance_mm": round(fit.distance, 4),
            "coverage": round(fit.coverage, 4),
            "folds": fit.folds,
            "unit_mm": float(f"{fit.unit:.6g}"),
        }


class _ScanJournal(Journal):
    """A journal that keeps a row only while its scan, its landmarks and its result are all unchanged."""

    def __init__(self, table: Path, worker: _Worker, tasks: dict[Path, Task], *, resume: bool) -> None:
        super().__init__(table, repr(worker), resume=resume)
        self._tasks = tasks

    def _stamp(self, file: Path) -> str:
        stamps = list(map(super()._stamp, filter(None, self._tasks[file])))
        return hashlib.sha256("".join(stamps).encode()).hexdigest()[:24] if all(stamps) else ""


def _rows(worker: _Worker, tasks: list[Task], jobs: int, scheduler: str | None) -> Iterator[Row]:
    for task, outcome in zip(tasks, in_order(worker, tasks, jobs=jobs, scheduler=scheduler, bundle=1), strict=True):
        for message in outcome.warnings:
            warn(message)
        yield (outcome.value or {}) | {"error": outcome.error.removeprefix(f"{task.scan}: ")}


def _warn_of_strays(folder: Path, rows: list[Row]) -> None:
    with suppress(InputError):  # there are no meshes at all
        ours = {row["output"] for row in rows}
        if strays := [file for file in files_under(folder, READERS) if str(file) not in ours]:
            warn(
                f"{folder}: {len(strays):,} of its meshes, such as {strays[0].name}, are not from this run; "
                "move those that the other shape commands should not read"
            )
