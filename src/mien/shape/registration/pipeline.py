"""Brings scans of any topology into dense correspondence."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from mien.asset import flatten, load
from mien.asset.formats.build import mesh_asset
from mien.asset.formats.dispatch import READERS, encode
from mien.errors import InputError, about, warn
from mien.io.files import PathLike, files_under
from mien.io.outputs.folder import OutputFolder, output_folder
from mien.io.outputs.journal import file_stamp, recipe_of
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
    rows: list[Row] = []
    with output_folder(folder) as owned:
        for file, row in zip(files, _rows(owned, worker, list(tasks.values()), resume, jobs, scheduler), strict=True):
            written = None if row["error"] else str(folder / tasks[file].output)
            rows.append(dict.fromkeys(COLUMNS) | row | {"file": str(file), "output": written})
            if progress:
                progress(len(rows), len(files))
        owned.write({TABLE: encode_csv(COLUMNS, rows)})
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

    def __call__(self, task: Task) -> tuple[Row, dict[str, bytes]]:
        """The scan's row, and the files of its result by name."""
        asset = load(task.scan)
        with about(task.scan):
            fit = fit_scan(flatten(asset), region=self.region, units=self.units, landmarks=task.landmarks)
        files = encode(mesh_asset(fit.points, fit.triangles), task.output)
        row = {
            "distance_mm": round(fit.distance, 4),
            "coverage": round(fit.coverage, 4),
            "folds": fit.folds,
            "unit_mm": float(f"{fit.unit:.6g}"),
        }
        return row, {path.as_posix(): data for path, data in files.items()}


def _rows(
    folder: OutputFolder, worker: _Worker, tasks: list[Task], resume: bool, jobs: int, scheduler: str | None
) -> Iterator[Row]:
    """Write each scan's result, and yield its row. With `resume`, a result is kept if its inputs are unchanged."""
    folder.check([TABLE, *(task.output for task in tasks)])
    recipes = {t: recipe_of(repr(worker), file_stamp(t.scan), t.landmarks and file_stamp(t.landmarks)) for t in tasks}
    due = dict.fromkeys(task for task in tasks if not (resume and folder.has(task.output, recipes[task])))
    outcomes = in_order(worker, due, jobs=jobs, scheduler=scheduler, bundle=1)
    for task in tasks:
        if task not in due:
            yield {**(folder.ours[task.output].facts or {}), "error": ""}
            continue
        outcome = next(outcomes)
        for message in outcome.warnings:
            warn(message)
        row, files = outcome.value or ({}, {})
        folder.write(files, recipes[task], facts=row)
        yield row | {"error": outcome.error.removeprefix(f"{task.scan}: ")}


def _warn_of_strays(folder: Path, rows: list[Row]) -> None:
    with suppress(InputError):  # there are no meshes at all
        ours = {row["output"] for row in rows}
        if strays := [file for file in files_under(folder, READERS) if str(file) not in ours]:
            warn(
                f"{folder}: {len(strays):,} of its meshes, such as {strays[0].name}, are not from this run; "
                "move those that the other shape commands should not read"
            )
